"""The flags of gpuwhy inspect."""

import sys
from pathlib import Path

from click import argument, command, option

from gpuwhy.cli.flags.common import PATH, flag, reported


@command()
@argument("file", metavar="BINARY", type=PATH)
@option("--arch", metavar="sm_NN", help="Read this architecture, and not each kernel's newest.")
@option("--kernel", metavar="REGEX", help="Read these kernels only.")
@option("--exclude", metavar="REGEX", help="Skip these kernels.")
@flag("--warnings", "Print only `file:line: warning:` lines.")
@flag("--fail-on-warning", "Exit with status 1 if there is one, or else 2 if code was left out.")
@reported
def inspect(
    file: Path,
    arch: str | None,
    kernel: str | None,
    exclude: str | None,
    warnings: bool,
    fail_on_warning: bool,
    html: str | None,
    json: str | None,
) -> None:
    """Find flaws in the machine code alone, with no GPU."""
    from gpuwhy.cli.inspect import gate_status, inspect_file

    result = inspect_file(file, arch, kernel, exclude, warnings, html, json)
    sys.exit(gate_status(result) if fail_on_warning else 0)
