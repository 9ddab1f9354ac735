"""Which kernels gpuwhy inspect reads, and what its gate says of the others."""

import re
import struct
import subprocess

import pytest
from msgspec.structs import replace
from support import assert_refused, cli, cli_json
from test_inspect import TINY, nvcc

from gpuwhy.cli import inspect as command
from gpuwhy.diagnosis.inspection import inspect
from gpuwhy.errors import GpuwhyError
from gpuwhy.record import binary, fatbin, modules, native
from gpuwhy.record.binary import read_binary

CLEAN = "__global__ void {}(float* x) {{ x[threadIdx.x] *= 2; }}\n"
# Each source file has its own static kernel by this name.
LAUNCH = "void {}(float* x) {{ scale<<<1, 32>>>(x); }}\n"
SM_90 = "-gencode=arch=compute_90,code=sm_90"
SM_120 = "-gencode=arch=compute_120,code=sm_120"
FATBIN_HEADER_BYTES = 16


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")
    for name, text, flags in [
        ("flawed.o", "static " + TINY.format("scale") + LAUNCH.format("a"), ["-c", SM_90]),
        ("clean.o", "static " + CLEAN.format("scale") + LAUNCH.format("b"), ["-c", SM_90, SM_120]),
        ("clean.fatbin", CLEAN.format("twice"), ["-fatbin", SM_90]),
        ("ptx.fatbin", TINY.format("late"), ["-fatbin", "-arch=compute_90", "-code=compute_90"]),
    ]:
        source = (folder / name).with_suffix(".cu")
        source.write_text(text)
        nvcc(*flags, "-Xcompiler=-fPIC", source, "-o", folder / name)
    subprocess.run(["ar", "rc", "both.a", "flawed.o", "clean.o"], cwd=folder, check=True)
    subprocess.run(
        ["g++", "-shared", "flawed.o", "clean.o", "-o", "both.so"], cwd=folder, check=True
    )
    return folder


def joined(folder, *parts):
    """Fatbins that follow each other, as they do in a library."""
    path = folder / "joined"
    path.write_bytes(b"".join(p if isinstance(p, bytes) else p.read_bytes() for p in parts))
    return path


def as_kind(path, kind):
    """Synthetic: a real fatbin, whose first entry claims to be of another kind."""
    content = bytearray(path.read_bytes())
    struct.pack_into("<H", content, FATBIN_HEADER_BYTES, kind)
    return bytes(content)


def fatbin_of(tmp_path, text, *flags):
    (tmp_path / "k.cu").write_text(text)
    nvcc("-fatbin", *flags, tmp_path / "k.cu", "-o", tmp_path / "k.fatbin")
    return tmp_path / "k.fatbin"


@pytest.mark.parametrize("name", ["both.so", "both.a"])
def test_linking_with_a_newer_architecture_hides_no_kernel(built, name):
    result, _ = cli_json("inspect", built / name, "--fail-on-warning", status=1)
    read = {row["architecture"]: row["id"] for row in result["code"]}
    assert sorted(read) == ["sm_120", "sm_90"]
    assert [finding["kernel_id"] for finding in result["findings"]] == [read["sm_90"]]
    assert (result["complete"], result["left_out"]) == (True, [])


def test_a_kernel_that_only_an_older_architecture_of_its_module_has(tmp_path):
    text = f"{CLEAN.format('twice')}#if __CUDA_ARCH__ < 1000\n{TINY.format('old')}#endif\n"
    read = read_binary(fatbin_of(tmp_path, text, SM_90, SM_120), None, None)
    assert {k.name: k.architecture for k in read.kernels} == {
        "twice(float*)": 120,
        "old(float*)": 90,
    }


def test_kernels_that_lack_the_named_architecture_leave_the_gate_undecided(built):
    done = cli("inspect", built / "both.so", "--arch", "sm_120", "--fail-on-warning")
    assert_refused(done, "undecided", "1 kernel not checked (scale)", "drop --arch")
    assert "Not checked: 1 kernel." in done.stdout


def test_kernels_that_are_only_ptx_leave_the_gate_undecided(built, tmp_path):
    path = joined(tmp_path, built / "clean.fatbin", built / "ptx.fatbin")
    result, said = cli_json("inspect", path, "--fail-on-warning", status=2)
    assert [(e["reason"], e["kernels"]) for e in result["left_out"]] == [
        ("ptx-only", ["late(float*)"])
    ]
    assert not result["complete"]
    assert "-arch=sm_90" in said.splitlines()[-1]
    assert cli("inspect", path).returncode == 0
    assert cli("inspect", path, "--fail-on-warning", "--exclude", "late").returncode == 0


def test_a_warning_decides_the_gate_whatever_was_left_out(built):
    read = read_binary(built / "flawed.o", None, None)
    result = inspect(replace(read, left_out={"ptx-only": ["late"]}))
    assert not result.complete
    assert command.gate_status(result) == 1


@pytest.mark.parametrize("kind", [8, 0x4000], ids=["LTO IR", "unknown"])
def test_code_that_cannot_be_listed_leaves_the_gate_undecided(built, tmp_path, kind):
    path = joined(tmp_path, built / "clean.fatbin", as_kind(built / "ptx.fatbin", kind))
    result = inspect(read_binary(path, None, re.compile("twice")))
    with pytest.raises(GpuwhyError, match="undecided: 1 module not checked"):
        command.gate_status(result)


def test_a_kernel_that_nvdisasm_skips_leaves_the_gate_undecided(built, monkeypatch):
    real = binary.Cubin.listings
    monkeypatch.setattr(
        binary.Cubin,
        "listings",
        lambda cubin, *rest: real(cubin, *rest) if cubin.architecture == 120 else {},
    )
    result = inspect(read_binary(built / "both.so", None, None))
    with pytest.raises(GpuwhyError, match=r"undecided: .* nvdisasm cannot read"):
        command.gate_status(result)


def test_a_kernel_that_cannot_be_followed_leaves_the_gate_undecided(tmp_path):
    text = r"""
    __global__ void jump(float* x, int which) {
      asm volatile("{ targets: .branchtargets one, two, three, four; brx.idx %0, targets;\n"
                   "one: st.f32 [%1], 1.0; ret; two: st.f32 [%1+4], 2.0; ret;\n"
                   "three: st.f32 [%1+8], 3.0; ret; four: st.f32 [%1+12], 4.0; }"
                   :: "r"(which), "l"(x));
    }
    """
    result = inspect(read_binary(fatbin_of(tmp_path, text, SM_90), None, None))
    with pytest.raises(GpuwhyError, match=r"undecided: .*\(jump\).* could not be emulated"):
        command.gate_status(result)


def test_a_program_built_with_rdc_is_read_as_it_was_linked(tmp_path):
    (tmp_path / "k.cu").write_text(
        TINY.format("scale") + CLEAN.format("unused") + "int main() { scale<<<1, 1>>>(nullptr); }"
    )
    nvcc("-rdc=true", SM_90, tmp_path / "k.cu", "-o", tmp_path / "k")
    assert (tmp_path / "k").read_bytes().count(fatbin.MAGIC) > 1
    assert len(list(modules.modules(tmp_path / "k", tmp_path, lambda *_: None))) == 1
    assert [f.kernel for f in inspect(read_binary(tmp_path / "k", None, None)).findings] == [
        "scale"
    ]


@pytest.mark.parametrize(("mode", "flag"), [("speed", 0x2000), ("size", 0x8000)])
def test_compressed_images_are_those_that_cuobjdump_extracts(tmp_path, mode, flag):
    flags = ["-arch=sm_90", "-Xfatbin=-compress-all", f"-compress-mode={mode}"]
    content = fatbin_of(tmp_path, TINY.format("scale"), *flags).read_bytes()
    assert all(entry.flags & flag for entry in fatbin._entries(content))
    own = {image.kind: image.content for image in fatbin.images(content, tmp_path)}
    theirs = {image.kind: image.content for image in fatbin._through_cuobjdump(content, tmp_path)}
    assert own["cubin"] == theirs["cubin"]
    assert b".entry _Z5scalePf" in own["ptx"]


def test_many_fatbins_start_no_process_and_are_refused_early(built, tmp_path, monkeypatch):
    one = (built / "clean.fatbin").read_bytes()
    # Damage at the end would be reported, if the listing got so far.
    path = joined(tmp_path, one * (binary.MAX_KERNELS + 1), one[:-8])
    monkeypatch.setattr(native, "tool", lambda name: pytest.fail(f"{name} was asked for"))
    with pytest.raises(GpuwhyError, match=r"limit of 1,000, such as twice: .* --kernel"):
        read_binary(path, None, None)


@pytest.mark.parametrize("chunk", [5, 64, 4096])
def test_fatbins_are_found_across_the_chunks_of_the_search(built, tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(modules, "_CHUNK_BYTES", chunk)
    mention = fatbin.MAGIC + b"\xff" * 21
    path = joined(tmp_path, *[built / "clean.fatbin", mention, built / "ptx.fatbin"] * 3)
    found = modules.modules(path, tmp_path, lambda *_: None)
    assert [image.kind for module in found for image in module] == ["cubin", "ptx"] * 3


@pytest.mark.parametrize("name", ["both.so", "both.a", "flawed.o", "clean.fatbin"])
def test_a_file_that_is_cut_off_is_refused(built, tmp_path, name):
    content = (built / name).read_bytes()
    last = content.rindex(fatbin.MAGIC)
    for size in {last or 12, last + 100, len(content) - 10}:
        with pytest.raises(GpuwhyError, match="cut off"):
            read_binary(joined(tmp_path, content[:size]), None, None)


def test_a_thin_archive_is_refused(built, tmp_path):
    subprocess.run(["ar", "rcT", tmp_path / "thin.a", built / "flawed.o"], check=True)
    with pytest.raises(GpuwhyError, match="thin archive"):
        read_binary(tmp_path / "thin.a", None, None)


def test_a_long_inspection_logs_its_progress(built, monkeypatch, capsys):
    monkeypatch.setattr(command, "FIRST_LOG_SECONDS", 0)
    monkeypatch.setattr(command, "LOG_SECONDS", 0)
    command.inspect_file(built / "flawed.o", None, None, None, True, None, None)
    said = capsys.readouterr()
    assert "gpuwhy: listing kernels: 0%" in said.err
    assert "gpuwhy: checking kernels: 100%" in said.err
    assert said.out.count("\n") == 1
