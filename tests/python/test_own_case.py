"""A user's own case, built outside the tree; and the whole bench against a MOCK of a card."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, assert_refused, cli, cli_json, rules_of

import gpuwhy
from gpuwhy.record import journal, native

MOCK = ROOT / "tests/mock_card"


def example(language):
    page = (ROOT / "docs/own-case.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_manuals_example_builds_with_find_package(tmp_path):
    Path("my_case.cu").write_text(example("cpp"))
    Path("CMakeLists.txt").write_text(example("cmake"))
    folders = [Path(sys.executable).parent, Path(native.tool("nvcc")).parent, *os.get_exec_path()]
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, folders))}
    subprocess.run(["cmake", "-B", "build", "-GNinja"], env=environment, check=True)
    subprocess.run(["cmake", "--build", "build"], check=True)
    assert re.findall(r"saxpy/\w+", cli("list", "build/my_case").stdout) == [
        "saxpy/direct",
        "saxpy/runs",
    ]
    log = journal.Journal(tmp_path / "cpu.jsonl")
    assert native.run_bench("cpu", log, ["--sizes", "77"], program=tmp_path / "build/my_case") == 0
    assert [
        (sample.size, sample.plain > 0, sample.good > 0) for sample in log.all(journal.SweepSample)
    ] == [(77, True, True)]


def test_a_compile_error_is_the_compilers_own():
    Path("my case.cu").write_text("#error not yet\n")
    done = cli("bench", "my case.cu")
    assert_refused(done, "could not build my case.cu")
    assert "my case.cu:1:2: error: #error not yet" in done.stderr


def test_a_case_for_hopper_may_use_wgmma(tmp_path):
    Path("nvidia-smi").write_text("#!/bin/sh\necho 9.0\n")
    Path("nvidia-smi").chmod(0o755)
    kernel = '__global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); }\n'
    Path("my_case.cu").write_text(example("cpp") + kernel)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "saxpy/direct" in cli("list", "my_case.cu", env=environment).stdout


def test_only_a_case_is_built_or_run():
    Path("other").write_text("#!/bin/sh\ntouch ran\n")
    Path("other").chmod(0o755)
    Path("kept.cu").write_text("kept")
    assert_refused(cli("bench", "./other"), "gpuwhy run")
    assert_refused(cli("bench", "absent.cu"), "no file absent.cu")
    assert_refused(cli("bench", "kept.cu", "-o", "kept.cu"), "named twice")
    Path("`touch ran`.cu").touch()
    assert_refused(cli("bench", "`touch ran`.cu"), "shell code")
    assert not Path("ran").exists()


@pytest.fixture(scope="module")
def on_mock_card(tmp_path_factory):
    """The diagnosis of the mock cases, what was said on stderr, and their samples."""
    folder = tmp_path_factory.mktemp("mock card")
    library = tmp_path_factory.mktemp("mock") / "libmock.so"
    headers = [Path(path, "nvidia/cu13/include") for path in sys.path]
    headers.append(Path(native.tool("nvcc")).resolve().parents[1] / "include")
    build = ["c++", "-std=c++20", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library]
    subprocess.run([*build, *(f"-I{h}" for h in headers), MOCK / "mock_cuda.cpp"], check=True)
    environment = {
        **os.environ,
        "LD_PRELOAD": str(library),
        "NVCC_APPEND_FLAGS": "-cudart shared",
        "XDG_CACHE_HOME": str(folder),
        "TMPDIR": str(folder),
    }
    result, said = cli_json(
        "bench", MOCK / "mock_cases.cu", "--no-counters", status=1, env=environment, cwd=folder
    )
    variants = gpuwhy.load_profile(folder / "gpuwhy-bench.json.gz").variants
    return result, said, {variant.id: variant.sweep for variant in variants if variant.sweep}


def test_variants_that_fail_cost_the_others_nothing(on_mock_card):
    result, said, _ = on_mock_card
    failed = {f["variant"]: f for f in result["findings"] if f["rule"] == "launch-failed"}
    assert {id: "on the host" in finding["summary"] for id, finding in failed.items()} == {
        "whole/crashes": True,
        "whole/exits": True,
        "whole/faults": False,
        "whole/throws": True,
    }
    assert "whole/writes-nothing: at size 2000, element 0 is unwritten" in said
    assert [case["best"] for case in result["cases"] if case["name"] == "whole"] == ["whole/quick"]


def test_the_best_variant_is_swept_and_one_with_its_own_size_is_not(on_mock_card):
    result, _, samples = on_mock_card
    assert [sample.size for sample in samples["whole/tiny"]] == [10]
    assert {100, 400, 2000} <= {sample.size for sample in samples["whole/quick"]}
    assert "whole/slow" not in samples
    for sample in samples["whole/quick"]:
        assert sample.kernel == pytest.approx(2e-6, rel=0.01)
        assert sample.plain and sample.good and sample.resident >= 20e-6
        # The mock's own rates and start-up, which a busy machine can only lengthen.
        assert sample.pageable.copies >= sample.copied_bytes / 0.2e9
        assert sample.pinned.copies >= sample.copied_bytes / 0.5e9
    assert (
        next(sample.first_call for sample in samples["whole/quick"] if sample.size == 2000) >= 0.02
    )
    assert rules_of(result["findings"], variant="whole/tiny") == ["too-small"]


def test_what_goes_wrong_in_the_cpu_comparison_is_said_and_never_counted(on_mock_card):
    result, said, samples = on_mock_card
    assert "wrong-when-small/only: at size 100, element 7 is -1" in said
    assert "wrong-when-small/only" not in samples
    assert "missing the full CPU comparison of faults-when-large/only: a kernel faulted" in said
    assert "missing the good CPU baseline of faults-when-large: it is wrong" in said
    assert samples["faults-when-large/only"][-1].size == 2000
    assert [row["cpu_baseline"] for row in result["cases"][0]["races"]] == ["plain"]
