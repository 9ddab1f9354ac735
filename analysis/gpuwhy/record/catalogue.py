"""The variants that the harness holds, and picking among them."""

import difflib
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from gpuwhy.errors import GpuwhyError
from gpuwhy.record import journal, native
from gpuwhy.record.sources import Sources


def list_variants(
    folder: Path, arguments: Sequence[str] = (), program: Path | None = None
) -> list[journal.Variant]:
    log = journal.Journal(folder / "list.jsonl")
    native.run_bench("list", log, arguments, program=program)
    if not log.records:
        raise GpuwhyError("there is no variant to run: define a gpuwhy::Variant at namespace scope")
    return log.all(journal.Variant)


def sources(variants: list[journal.Variant]) -> Sources:
    """The catalogue's sources, read from their installed copies, as the checkout that they were
    built from may be gone or changed."""
    checkout = Path(variants[0].file).parents[2]
    return Sources(moved=(checkout, native.part("kernels").parent))


def select(variants: list[journal.Variant], names: Sequence[str]) -> list[journal.Variant]:
    """The variants that are named as CASE or CASE/VARIANT, or all of them if there are no names."""
    known = [name for variant in variants for name in (variant.case_name, variant.id)]
    wanted = [name.rstrip("/") for name in names]
    for name in wanted:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else "`gpuwhy list` shows them all"
            raise GpuwhyError(f"there is no case or variant named {name!r}: {hint}")
    return [v for v in variants if not wanted or v.case_name in wanted or v.id in wanted]


def filtered(
    variants: list[journal.Variant], flags: Sequence[str], program: Path | None = None
) -> list[journal.Variant]:
    """The variants that Google Benchmark's own filter selects, if `flags` holds one."""
    filters = [flag for flag in flags if flag.startswith("--benchmark_filter")]
    if not filters:
        return variants
    command = [native.harness(program), "--benchmark_list_tests", *filters]
    names = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    picked = [v for v in variants if any(name.startswith(v.id + "/") for name in names)]
    if not picked:
        raise GpuwhyError(f"no variant matches {filters[-1]}")
    return picked


def require_sizes(variants: list[journal.Variant], sweep_sizes: Sequence[int] = ()) -> None:
    for variant in variants:
        size = variant.size if variant.own_size else max([variant.size, *sweep_sizes])
        if size > variant.max_size:
            raise GpuwhyError(
                f"size {size:,} is too large: {variant.case_name} takes at most"
                f" {variant.max_size:,} {variant.unit}"
            )


def benchmark_filter(ids: Sequence[str]) -> str:
    # Google Benchmark's patterns are POSIX ones, where only special characters may be escaped.
    escaped = (re.sub(r"([][.^$*+?(){}|\\])", r"\\\1", id) for id in ids)
    return f"--benchmark_filter=^({'|'.join(escaped)})/"
