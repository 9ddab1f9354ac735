"""The totals that gpuwhy adds up, against a recording that has the hardware's counters for them."""

import subprocess

import pytest
from msgspec.structs import replace
from support import ROOT

import gpuwhy
from gpuwhy.record import native, summed_counters
from gpuwhy.record.disassemble import Cubins

PROFILE = gpuwhy.load_profile(ROOT / "tests/version_1/bench.json.gz")


def summed(kernel, **counters):
    kept = {name: kernel.counters[name] for name in ("warp_cycles", "pipe_fp64")}
    own = replace(kernel, counters=kept | counters)
    summed_counters.add_to(own, PROFILE.codes[kernel.code])
    return own.counters


def kernel_of(variant):
    return max((k for k in PROFILE.kernels if k.variant == variant), key=lambda k: k.total_seconds)


@pytest.mark.parametrize(
    "variant",
    ["transpose/naive", "small-sort/any-length", "oscillator/double-literals", "reduction/modulo"],
)
def test_they_agree_with_the_hardware(variant):
    kernel = kernel_of(variant)
    totals, measured = summed(kernel), kernel.counters
    assert {"global_load_sectors", "pipe_xu", "stall_barrier"} <= totals.keys()
    for name, value in totals.items():
        is_sampled = name.startswith("stall_")
        slack = 0.12 * measured["warp_cycles"] if is_sampled else 0.01 * measured["instructions"]
        share = 0.3 if name == "pipe_adu" else 0.02
        assert value == pytest.approx(measured[name], rel=share, abs=slack), name


def test_a_counter_of_the_hardware_stays_and_nothing_is_made_up_without_counts():
    kernel = kernel_of("transpose/naive")
    assert summed(kernel, pipe_alu=7)["pipe_alu"] == 7
    assert summed(replace(kernel, counts={}, samples={})).keys() == {"warp_cycles", "pipe_fp64"}


def test_conversions_that_the_fp64_pipe_counted_are_not_counted_twice():
    """Synthetic: the pipe is given 1,000 instructions more, as on a card with slow FP64."""
    kernel = kernel_of("oscillator/double-literals")
    slow = summed(kernel, pipe_fp64=kernel.counters["pipe_fp64"] + 1000)
    assert slow["pipe_xu"] == summed(kernel)["pipe_xu"] - 1000


@pytest.mark.parametrize("architecture", [75, 90, 120])
def test_only_a_kernel_that_indexes_constants_or_has_no_code_needs_all_counters(
    architecture, tmp_path
):
    if not (nvcc := native.tool("nvcc")):
        pytest.skip("needs nvcc")
    (tmp_path / "k.cu").write_text("""
        __constant__ float table[256];
        extern "C" __global__ void fixed(float* out) { out[threadIdx.x] = table[3]; }
        extern "C" __global__ void indexed(float* out) { out[threadIdx.x] = table[threadIdx.x]; }
    """)
    subprocess.run([nvcc, f"-arch=sm_{architecture}", "-cubin", "k.cu"], cwd=tmp_path, check=True)
    kept = Cubins(tmp_path)
    kept.look()

    needs_all = summed_counters.needs_all_counters
    symbols = "fixed", "indexed", "absent"
    assert [needs_all(kept, symbol, is_library=False) for symbol in symbols] == [False, True, True]
    assert not needs_all(kept, "indexed", is_library=True)
