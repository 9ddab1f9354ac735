"""The calls in compiled code, inlined or not, and the lines that lead to an instruction."""

import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace
from rules import made_up
from support import ROOT

from gpuwhy.diagnosis.call_chains import CallChains
from gpuwhy.diagnosis.lines import hot_lines
from gpuwhy.model.code import KernelCode
from gpuwhy.profile.format import Code, InlinedCall, Profile
from gpuwhy.profile.types import Location
from gpuwhy.profile.validate import first_inconsistency
from gpuwhy.record import journal, kernels, native
from gpuwhy.record.called_functions import CalledFunctions
from gpuwhy.record.disassemble import Cubin
from gpuwhy.record.listing import Inlined, parse_listings

SOURCE = ROOT / "tests/binaries/calls.cu"
BUILDS = {
    "sm_80": ["-arch=sm_80"],
    "sm_90": ["-arch=sm_90"],
    "sm_120": ["-arch=sm_120"],
    "relocatable": ["-arch=sm_90", "-rdc=true"],
}


def line_of(text):
    (number,) = (n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)
    return Location(SOURCE.name, number)


@pytest.fixture(scope="module", params=BUILDS)
def cubin(request, tmp_path_factory):
    if not (native.tool("nvcc") and native.nvdisasm()):
        pytest.skip("needs nvcc and nvdisasm")
    path = tmp_path_factory.mktemp("calls") / "calls.cubin"
    flags = ["-cubin", "-lineinfo", *BUILDS[request.param]]
    subprocess.run([native.tool("nvcc"), *flags, SOURCE, "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def code(cubin):
    listing = Cubin.read(cubin).listings(native.nvdisasm(), ["advance"])["advance"]
    return kernels.code_of(listing, lambda path, line: Location(Path(path).name, line))


def profile_of(code):
    return Profile("gpuwhy-profile", 1, "", "", True, codes=[code])


def test_every_call_of_the_kernel_is_named_and_placed(code):
    joined = KernelCode(code, {}, None)
    origins = map(CallChains(code, joined).origin, joined.ops)
    found = {(origin.function, origin.location) for origin in origins}
    calls = {
        "curand_init": "curand_init(",
        "twice": "+= twice(",
        "settle": "= settle(",
        "malloc": "new float",
        "printf": "printf(",
    }
    assert {(function, line_of(text)) for function, text in calls.items()} <= found
    assert first_inconsistency(profile_of(code)) is None


def test_a_hot_line_in_a_wrapper_gives_the_line_in_the_kernel_too(code):
    joined = KernelCode(code, {}, None)
    load = next(op for op in joined.ops if op.opcode == "LDG" and "EF" in op.modifiers)
    chain = line_of("__ldcs"), line_of("2 * load("), line_of("+= twice(")
    assert CallChains(code, joined).lines(load) == chain
    samples = {"lg_throttle": [1000 * (op is load) for op in joined.ops]}
    (hot,) = hot_lines(replace(made_up.launched(), samples=samples), code, joined)
    assert (hot.line, hot.called_from.line) == (chain[0].line, chain[-1].line)


def test_a_damaged_line_table_gives_no_error(cubin, tmp_path):
    content, wrapper = cubin.read_bytes(), line_of("__ldcs")
    assert "load" in CalledFunctions(cubin).inlined_at(wrapper.file, wrapper.line)
    start = content.index(SOURCE.name.encode() + b"\0")
    (tmp_path / "damaged").write_bytes(content[:start] + b"\xff" * 400 + content[start + 400 :])
    assert CalledFunctions(tmp_path / "damaged").inlined_at(wrapper.file, wrapper.line) is None


def test_a_function_that_a_signal_cut_short_is_not_listed():
    whole = (
        '.section .text.k,"ax"\n.size k,(.L_x_1 - k)\n/*0000*/ NOP ;\n/*0010*/ EXIT ;\n.L_x_1:\n'
    )
    called = CalledFunctions(Path("no such cubin"))
    assert parse_listings(whole, called)["k"].instructions == ["NOP", "EXIT"]
    assert parse_listings(whole[: whole.index("/*0010")], called) == {}


def test_a_listing_gives_the_users_own_line_and_numeric_targets():
    listing = parse_listings(
        """
	.section	.text.other,"ax",@progbits
        /*0000*/                   EXIT ;
	.section	.text.wanted,"ax",@progbits
.L_x_0:
	//## File "/usr/local/cuda/include/shuffle.hpp", line 440 inlined at "/src/k.cu", line 2
	//## File "/src/k.cu", line 2 inlined at "/src/k.cu", line 9
	//## File "/src/k.cu", line 9
        /*0000*/                   SHFL.DOWN PT, R0, R3.reuse, 0x1, 0x1f ;
        /*0010*/              @!P0 BRA `(.L_x_0) ;
	//## File "/src/k.cu", line 10
        /*0020*/                   CALL.ABS.NOINC `(vprintf) ;
""",
        CalledFunctions(Path("no such cubin")),
    )["wanted"]
    assert listing.instructions == [
        "SHFL.DOWN PT, R0, R3, 0x1, 0x1f",
        "@!P0 BRA 0x0",
        "CALL.ABS.NOINC external",
    ]
    assert listing.lines == [("/src/k.cu", 2), ("/src/k.cu", 2), ("/src/k.cu", 10)]
    assert listing.inlined[0] == (Inlined(("/src/k.cu", 9), None), Inlined(("/src/k.cu", 2), None))
    assert listing.callees == {2: "printf"}


def test_samples_in_other_functions_are_kept_under_their_names():
    kernel = replace(made_up.launched(), code=0)
    called = {"_Z1fi": {"wait": 1}, "_Z1ff": {"wait": 2}, "vprintf": {"membar": 4}, "": {"": 8}}
    probed = journal.Probed("", kernel.launch, [], None, {}, [], [], None, called)
    kernels.absorb(kernel, [probed], [Code(["EXIT"])])
    assert kernel.callee_samples == {"f": {"wait": 3}, "printf": {"membar": 4}, "": {"": 8}}


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"inlined_from": [0]}, "inlined calls do not match"),
        ({"inlined_from": [None, None]}, "inlined calls do not match"),
        ({"inlined_calls": [InlinedCall(1)]}, "inlined calls do not match"),
        ({"inlined_calls": [InlinedCall(0, caller=0)]}, "before its caller"),
        ({"callees": {1: "malloc"}}, "an instruction that is not there"),
    ],
)
def test_an_index_that_points_nowhere_is_refused(fields, fault):
    code = Code(["EXIT"], [0], [Location("made_up.cu", 1)], **fields)
    assert fault in first_inconsistency(profile_of(code))
