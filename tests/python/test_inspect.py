"""gpuwhy inspect, on real machine code for each architecture."""

import functools
import os
import subprocess
from collections import Counter

import pytest
from applications import marked_lines
from msgspec.structs import replace
from support import ROOT, assert_refused, cli, cli_json

from gpuwhy import _sass
from gpuwhy.diagnosis.inspection import inspect
from gpuwhy.model.emulation import emulate
from gpuwhy.record import native
from gpuwhy.record.binary import read_binary

ARCHITECTURES = [75, 80, 89, 90, 120]
SOURCE = ROOT / "tests/binaries/kernels.cu"
FLAWED = {
    "emptied": "dead-code",
    "double_literal": "fp64-arithmetic",
    "double_sine": "fp64-arithmetic",
    "volume": "uncoalesced-access",
    "powers": "slow-math",
    "tally": "local-memory",
    "row_sums": "uncoalesced-access",
    "square_tile": "bank-conflicts",
}
TINY = "__global__ void {}(float* x) {{ x[threadIdx.x] = 0.1 * x[threadIdx.x]; }}\n"


def nvcc(*arguments):
    command = [native.tool("nvcc"), "-Werror=all-warnings", *map(str, arguments)]
    subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("бинарные файлы, 1")


@pytest.fixture(scope="module")
def compiled(folder):
    codes = ",".join(f"sm_{number}" for number in ARCHITECTURES)
    path = folder.parent / "kernels.o"
    nvcc("-c", "-lineinfo", "-arch=compute_75", f"-code={codes}", SOURCE, "-o", path)
    return path.rename(folder / "-kernels, all.o")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "tiny.cu"
    path.write_text(TINY.format("first"))
    return path


@functools.cache
def binary(path, architecture):
    return read_binary(path, architecture, None)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_flaw_is_found_on_its_line_and_nothing_else(compiled, architecture):
    result = inspect(binary(compiled, architecture))
    assert {finding.kernel: finding.rule for finding in result.findings} == FLAWED
    assert {f.line: [f.rule] for f in result.findings} == marked_lines(SOURCE)
    assert result.warnings == []


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_launch_gives_the_same_traffic_on_each_architecture(compiled, architecture):
    profile = binary(compiled, architecture)
    (code,) = (profile.codes[k.code] for k in profile.kernels if k.name == "any_stride")
    n, stride = 2**24, 2
    launch = _sass.Launch(
        architecture, (64, 1, 1), (128, 1, 1), {8: stride, 12: n}, {0: 256}, code.literals
    )
    emulated = emulate(code, launch)
    loads = [op for op in emulated.code.ran if op.is_global and op.access == "load"]
    assert sum(emulated.claim(op, "sectors") for op in loads) == n * stride * 4 / 32


def test_resources(compiled):
    result, _ = cli_json("inspect", compiled, "--arch", "9.0")
    code = {k["name"]: own for k, own in zip(result["kernels"], result["code"], strict=True)}
    assert (result["architecture"], len(result["other_architectures"])) == ("sm_90", 4)
    assert code["tally"]["local_bytes"] == 64
    assert code["padded_tile"]["shared_bytes"] == 32 * 33 * 4
    # Four blocks of 48,000 bytes fit in 228 KB, and each has two of the 64 warps.
    assert code["big_tile"]["occupancy_limit"] == 4 * 2 / 64
    assert code["big_tile"]["limiter"] == "shared memory"
    outside, inside = code["powers"]["opcodes"]
    assert "STG" in outside
    assert "MUFU" in inside
    assert {finding["speedup"] for finding in result["findings"]} == {None}


def test_lines_for_editors(compiled, tmp_path):
    arguments = ["inspect", compiled, "--warnings", "--kernel", "double_literal"]
    done = cli(*arguments, "--fail-on-warning", "--html", tmp_path / "page.html", cwd=ROOT)
    line = min(n for n, rules in marked_lines(SOURCE).items() if rules == ["fp64-arithmetic"])
    assert done.returncode == 1
    assert done.stdout.startswith(f"tests/binaries/kernels.cu:{line}: warning: in double_literal")
    assert done.stdout.endswith("[fp64-arithmetic]\n")
    assert "converted to double" in (tmp_path / "page.html").read_text()


def test_a_library_whose_sources_share_a_name(tiny, tmp_path):
    (tmp_path / "tiny.cu").write_text(TINY.format("second"))
    nvcc("-c", "-Xcompiler=-fPIC", tiny, "-o", tmp_path / "a.o")
    nvcc(
        "-shared", "-Xcompiler=-fPIC", tmp_path / "a.o", tmp_path / "tiny.cu", "-o", tmp_path / "l"
    )
    done = cli("inspect", tmp_path / "l")
    assert done.returncode == 0
    assert "2 kernels" in done.stdout
    assert "build with -lineinfo" in done.stdout


def test_a_debug_build_hides_the_rest(tiny, tmp_path):
    nvcc("-cubin", "-G", tiny, "-o", tmp_path / "k")
    result, _ = cli_json("inspect", tmp_path / "k")
    assert [finding["rule"] for finding in result["findings"]] == ["debug-build"]
    (tmp_path / "cut").write_bytes((tmp_path / "k").read_bytes()[:2000])
    assert_refused(cli("inspect", tmp_path / "cut"), "cut off")


def test_what_is_not_known_lowers_confidence(compiled):
    """Synthetic: real code, with an architecture and an opcode of the future."""
    real = binary(compiled, 120)
    (kernel,) = (k for k in real.kernels if k.name == "row_sums")
    code = real.codes[kernel.code]
    code = replace(code, instructions=[t.replace("IMAD", "NOVEL") for t in code.instructions])
    future = replace(real, kernels=[replace(kernel, architecture=150, code=0)], codes=[code])
    result = inspect(future)
    assert result.findings == []
    assert result.code[0].occupancy_limit is None
    assert "NOVEL" in result.warnings[0]
    assert "sm_150" in result.warnings[1]


def test_files_that_cannot_be_inspected(compiled, tiny, tmp_path):
    nvcc("-fatbin", "-arch=compute_90", "-code=compute_90", tiny, "-o", tmp_path / "ptx")
    (tmp_path / "empty").touch()
    os.mkfifo(tmp_path / "pipe")
    for arguments, words in [
        ([tmp_path / "ptx"], "only PTX"),
        (["/bin/sh"], "no device code"),
        ([tiny], "not an executable"),
        ([tmp_path / "empty"], "is empty"),
        ([tmp_path / "pipe"], "not a regular file"),
        ([tmp_path / "absent"], "No such file"),
        ([compiled, "--arch", "sm_86"], "it has sm_75"),
        ([compiled, "--arch", "hopper"], "not an architecture"),
        ([compiled, "--kernel", "absent"], "no kernel that matches"),
        ([compiled, "--exclude", "("], "--exclude needs a regular expression"),
    ]:
        assert_refused(cli("inspect", *arguments), words)


def test_a_few_doubles_are_a_flaw_only_where_they_are_slow(tmp_path):
    source = tmp_path / "few.cu"
    source.write_text(
        """
        __device__ float settle(float x) {
        #pragma unroll
          for (int k = 0; k < 100; ++k) x = x * x + 0.25f;
          return x;
        }
        extern "C" __global__ void literal(float* x) {
          x[threadIdx.x] = 0.1 * settle(x[threadIdx.x]);
        }
        extern "C" __global__ void sine(float* x) { x[threadIdx.x] = sinf(settle(x[threadIdx.x])); }
        """
    )
    nvcc("-c", "-arch=compute_89", "-code=sm_89,sm_90", source, "-o", tmp_path / "few.o")
    slow, fast = (inspect(binary(tmp_path / "few.o", number)).findings for number in (89, 90))
    assert [(finding.kernel, finding.rule) for finding in slow] == [("literal", "fp64-arithmetic")]
    assert fast == []


@pytest.mark.parametrize("architecture", [75, 120])
def test_curand_states_are_no_flaw_and_hide_none(architecture, tmp_path):
    source = ROOT / "tests/binaries/generators.cu"
    nvcc("-cubin", "-lineinfo", f"-arch=sm_{architecture}", source, "-o", tmp_path / "k")
    result = inspect(read_binary(tmp_path / "k", None, None))
    assert result.complete
    assert {f.line: [f.rule] for f in result.findings} == marked_lines(source)
    flawed = Counter(finding.kernel.partition("<")[0] for finding in result.findings)
    assert flawed == {"kick": 3, "seed_from_particle": 3, "seed_and_clear": 3}
