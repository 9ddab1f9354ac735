"""The commands among odd streams, paths, locales and disks."""

import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import mock_card
import pytest
from support import GPUWHY, ROOT, assert_refused, cli, cli_json

import gpuwhy
from gpuwhy.files import require_writable
from gpuwhy.profile.io import save

PROGRAM = ROOT / "tests/version_1/program.json.gz"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    folder = tmp_path / "my données 日本"
    folder.mkdir()
    monkeypatch.chdir(folder)
    shutil.copy(PROGRAM, "p.gz")


def shell(line):
    script = f'gpuwhy() {{ {shlex.join(GPUWHY)} "$@"; }}; {line}'
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True)


def files_of_at_most(size):
    """Stands in for a full disk, and holds for root too."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_pipes_are_read_however_their_bytes_arrive():
    slowly = "(head -c 1 p.gz; sleep 1; tail -c +2 p.gz)"
    done = shell(f"{slowly} | gpuwhy compare /dev/stdin <(zcat p.gz) --json -")
    assert {row["verdict"] for row in json.loads(done.stdout)["kernels"]} == {"same"}


@pytest.mark.parametrize(("name", "words"), [(".", "directory"), ("-", "write /dev/stdin")])
def test_what_is_no_file_is_refused(name, words):
    with pytest.raises(gpuwhy.GpuwhyError, match=words):
        gpuwhy.load_profile(name)


@pytest.mark.parametrize("name", ["new/", "loop", "p.gz/x", "x" * 300, "/proc/x"], ids=range(5))
def test_what_cannot_be_written_is_known_beforehand(name):
    Path("loop").symlink_to("loop")
    with pytest.raises(gpuwhy.GpuwhyError, match="cannot write"):
        require_writable(name)


def test_an_input_that_links_to_itself_is_refused():
    Path("loop").symlink_to("loop")
    assert_refused(cli("report", "loop"), "cannot read")


@pytest.mark.parametrize("line", ["gpuwhy report p.gz", "gpuwhy explain"])
def test_a_full_stdout_is_one_line(line):
    assert_refused(shell(f"{line} > /dev/full"), "No space left")


def test_a_stdout_that_is_closed_or_unread_costs_no_output():
    assert shell("gpuwhy report p.gz --json closed.json >&- <&-").returncode == 0
    done = shell("set -o pipefail; gpuwhy report p.gz --json unread.json | true")
    assert done.returncode == 0, done.stderr
    assert Path("closed.json").read_text() == Path("unread.json").read_text()


def test_a_log_that_stdout_is_added_to_is_not_replaced():
    shell("echo earlier > log; gpuwhy report p.gz --json /dev/stdout >> log")
    assert Path("log").read_text().startswith("earlier\n")
    assert '"findings"' in Path("log").read_text()


@pytest.mark.parametrize(
    ("room", "words"), [(2**16, "cannot write p.gz"), (2**21, "temporary folder")]
)
def test_a_full_disk_is_found_before_the_run_and_costs_nothing(room, words):
    done = cli("run", "-o", "p.gz", "--", "touch", "ran", preexec_fn=files_of_at_most(room))
    assert_refused(done, words)
    assert {p.name: p.read_bytes() for p in Path().iterdir()} == {"p.gz": PROGRAM.read_bytes()}


def test_a_disk_that_fills_during_the_run_is_not_blamed_on_the_program():
    fill = "import os, resource as r; r.prlimit(os.getppid(), r.RLIMIT_FSIZE, (4096, 4096))"
    done = cli("run", "--no-counters", "--", sys.executable, "-c", fill)
    assert_refused(done, "temporary folder")


def test_names_that_stdout_cannot_encode_are_escaped():
    profile = gpuwhy.load_profile(PROGRAM)
    profile.kernels[0].name = "ядро"
    save(profile, "é 1.json")
    done = cli("report", "é 1.json", "--json", "ü 1.json", env=os.environ | ASCII)
    assert (done.returncode, "\\u044f" in done.stdout) == (0, True), done.stderr
    assert json.loads(Path("ü 1.json").read_bytes())["kernels"][0]["name"] == "ядро"


def test_a_program_with_a_decimal_comma_in_odd_folders_is_traced():
    """On the mock card. The script's name is not even valid UTF-8."""
    here = Path.cwd()
    made = shutil.which("localedef") and shell("localedef -i fr_FR -f ISO-8859-1 ./fr_FR")
    if not made or made.returncode:
        pytest.skip("needs localedef, and the locales' sources")
    python, flag, script, *arguments = mock_card.program("shapes")
    localized = (
        "import locale, runpy, sys; locale.setlocale(locale.LC_ALL, 'fr_FR'); "
        "assert locale.str(1.5) == '1,5'; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )
    odd = ASCII | {"LOCPATH": str(here), "TMPDIR": str(here)}
    result, said = cli_json(
        *("run", "--no-counters", "-o", "é 1.gz", "--", python, flag, "-c", localized),
        *(shutil.copy(script, "é \udcff.py"), *arguments),
        env=mock_card.environment() | odd,
    )
    (kernel,) = result["kernels"]
    assert (kernel["launches"], kernel["total_seconds"]) == (72, pytest.approx(6120e-6)), said
    profile = gpuwhy.load_profile("é 1.gz")
    assert profile.codes
    assert profile.program.name.endswith("é \ufffd.py")
