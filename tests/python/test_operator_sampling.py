"""The operators that `gpuwhy run` gives a PyTorch program's kernels. On the mock card."""

import subprocess

import mock_card
import numpy as np
import pytest
from mock_pytorch import Script
from support import cli_json

import gpuwhy
from gpuwhy.profile.operators import Input, Operator
from gpuwhy.trace.events import Events, Kind, Trace
from gpuwhy.trace.sampled_operators import Sampled, add_operators

STEPS = 300
TRAINING = f"""
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.up, self.down = nn.Linear(256, 1024), nn.Linear(1024, 256, bias=False)

        def forward(self, x):
            hidden = self.up(x)
            hidden = F.gelu(hidden)
            return self.down(hidden)

    with mock_torch.MockCard(), torch.device("meta"):
        model = nn.Sequential(Block(), Block(), Block()).bfloat16()
        batch = torch.empty(8, 512, 256, dtype=torch.bfloat16)
        for _ in range({STEPS}):
            loss = model(batch).sum()
            loss.backward()
            model.zero_grad()
        mock_torch.synchronize()
"""


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    script = Script(tmp_path_factory.mktemp("training"), TRAINING)
    return script, script.run()[0]


def test_an_operator_has_its_inputs_module_and_line(training):
    script, result = training
    (row,) = (row for row in result["operators"] if row["name"] == "aten::addmm")
    assert (row["called_by"], row["module"]) == ("aten::linear", "Block/Linear")
    assert (row["file"], row["line"]) == ("train.py", script.line("self.up(x)"))
    assert (row["dtype"], row["shapes"]) == ("bfloat16", [[1024], [4096, 256], [256, 1024]])
    operators = gpuwhy.load_profile(script.profile).program.job.operators
    (addmm,) = (own for own in operators if own.name == "aten::addmm")
    assert [own.strides for own in addmm.inputs[:3]] == [[1], [256, 1], [1, 256]]


def test_the_steps_that_were_not_sampled_have_their_operators_too(training):
    _, result = training
    steps = result["loop"]["iterations"]
    calls = {}
    for row in result["operators"]:
        calls[row["name"]] = calls.get(row["name"], 0) + row["calls"]
    assert calls["aten::gelu"] == calls["aten::gelu_backward"] == calls["aten::addmm"] == 3 * steps
    assert calls["aten::mm"] == (3 + 11) * steps
    in_operators = sum(row["seconds"] for row in result["operators"])
    assert in_operators == pytest.approx(sum(row["seconds"] for row in result["lines"]))


def test_the_first_sampled_steps_are_left_out_of_the_loop(training):
    _, result = training
    assert 2 <= result["loop"]["warm_up_iterations"] <= STEPS // 10


def test_the_backward_pass_is_charged_to_the_forward_lines(training):
    script, result = training
    rows = [row for row in result["operators"] if row["backward"]]
    assert {(row["name"], row["line"], row["module"]) for row in rows} == {
        ("aten::mm", script.line("self.up(x)"), "Block/Linear"),
        ("aten::sum", script.line("self.up(x)"), "Block/Linear"),
        ("aten::gelu_backward", script.line("F.gelu"), "Sequential/Block"),
        ("aten::mm", script.line("self.down(hidden)"), "Block/Linear"),
    }
    (waiting,) = (row for row in result["lines"] if row["line"] == script.line("backward()"))
    assert waiting["operators"] == ["aten::ones_like"]


def test_sampling_can_be_switched_off(training):
    script, _ = training
    result, _ = script.run("--no-operators", "-o", "plain.json.gz")
    assert result["operators"] == []
    assert result["lines"][0]["line"] == script.line("backward()")


UNUSUAL = """
    class Loud(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            print("asked", function.__name__)
            return super().__torch_function__(function, types, args, kwargs or {})

    torch.manual_seed(0)
    rows = torch.rand(12000, 4)
    loader = torch.utils.data.DataLoader(rows, 1000, num_workers=2, multiprocessing_context="fork")
    compiled = torch.compile(lambda x: x.sin() @ x.T, backend="aot_eager")
    many = [torch.ones(n + 1, 2, dtype=torch.float16) for n in range(100)]
    for _ in range(8):
        with mock_torch.MockCard():
            torch._foreach_neg_(many)
            print(torch.ones(2, 1, 3, 1, 2, 1, 2).transpose(0, 2).exp().sum())
            print((torch.eye(3).to_sparse() @ torch.ones(3, 2)).sum())
            print((torch.ones(2).as_subclass(Loud) + 1).sum().item())
    print(torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(4, 3)]).relu().numel())
    print(sum(batch.sum() for batch in loader))
    with mock_torch.MockCard():
        torch.ones(2).cos()
    x = torch.rand(4, 4, requires_grad=True)
    compiled(x).sum().backward()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        with mock_torch.MockCard():
            x.tan()
        x.log()
    print(x.grad.sum(), sorted({event.name for event in profile.events()}))
"""


def test_unusual_tensors_workers_and_a_profiler_leave_the_program_as_it_is(tmp_path):
    script = Script(tmp_path, UNUSUAL)
    alone, (_, said) = script.alone(), script.run()
    assert set(alone.stdout.splitlines()) <= set(said.splitlines())
    assert "aten::log" in alone.stdout
    assert [line for line in said.splitlines() if "callback" in line.lower()] == []
    found = {own.name: own for own in gpuwhy.load_profile(script.profile).program.job.operators}
    assert found["aten::exp"].inputs == [
        Input("float32", [3, 1, 2, 1, 2, 1, 2], [4, 12, 12, 4, 2, 2, 1])
    ]
    assert found["aten::mm"].inputs[0] == Input()
    (listed,) = found["aten::_foreach_neg_"].inputs
    assert (listed.dtype, listed.shapes[2]) == ("float16", [3, 2])
    assert sum(map(np.prod, listed.shapes)) == 100 * 101


OTHER_VERSION = """
unsigned long aoti_torch_abi_version(void) { return 2ul << 56 | 99ul << 48; }
int call(int (*launch)(void*, int, int, long), void* kernel) { return launch(kernel, 9, 9, 0) + 1; }
"""


@pytest.mark.parametrize(("symbol", "version"), [("abi_version", "2.99"), ("x", "older version")])
def test_an_unknown_version_falls_back_to_kernels_and_lines(symbol, version, tmp_path):
    source = OTHER_VERSION.replace("abi_version", symbol)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-Wl,-soname,libtorch_cpu.so"]
    subprocess.run(
        [*command, "-o", tmp_path / "libtorch_cpu.so"], input=source.encode(), check=True
    )
    program = mock_card.script("""
        start()
        torch, kernel = ctypes.CDLL("./libtorch_cpu.so"), load("float")
        for _ in range(20):
            torch.call(cuda.mockLaunch, kernel)
    """)
    options = {"env": mock_card.environment(), "cwd": tmp_path}
    result, _ = cli_json("run", "--no-counters", "--", *program, **options)
    assert result["kernels"][0]["launches"] == 20
    (warning,) = (text for text in result["warnings"] if text.startswith("missing operators"))
    assert version in warning


def synthetic_trace(launches, samples):
    """Each launch is a kernel's number and a shape's. `samples` has, by the index of the launch, an
    operator's number and whether the launch is its first."""
    trace, count = Trace(), len(launches)
    times, ids = np.arange(count), np.arange(count) + 1
    names, shapes = zip(*launches, strict=True)
    trace[Kind.LAUNCH] = Events.of(Kind.LAUNCH, times, times, correlation=ids, name=names)
    trace[Kind.KERNEL] = Events.of(Kind.KERNEL, times, times, correlation=ids, name=shapes)
    at, (numbers, firsts) = np.array(list(samples)), zip(*samples.values(), strict=True)
    trace[Kind.OPERATOR] = Events.of(
        Kind.OPERATOR, at, at, correlation=at + 1, content=numbers, bytes=firsts
    )
    return trace


def operators_given(trace, *operators):
    add_operators(trace, [Sampled(own) for own in (Operator(""), *operators)])
    calls = trace[Kind.LAUNCH].operator
    return [trace.operators.values[n] for n in trace.operator_of_call[calls]], calls.tolist()


def product(depth):
    return Operator("aten::mm", [Input("float16", [8, depth])])


def test_equal_launches_of_different_operators_are_told_apart_by_their_neighbours():
    step = [(1, 1), (9, 9), (2, 2), (9, 9), (3, 3)]
    trace = synthetic_trace(step * 100, {6: (1, 1), 8: (2, 1)})
    found, _ = operators_given(trace, product(64), product(128))
    assert [own.inputs for own in found] == [
        [],
        product(64).inputs,
        [],
        product(128).inputs,
        [],
    ] * 100


def test_a_launch_of_a_size_that_was_not_sampled_has_an_operator_without_inputs():
    trace = synthetic_trace(
        [(1, size) for size in range(1, 200)], {n: (1 + n % 2, 1) for n in range(3, 12)}
    )
    found, _ = operators_given(trace, product(64), product(128))
    assert {own.name for own in found} == {"aten::mm"}
    assert [n for n, own in enumerate(found) if own.inputs] == list(range(3, 12))


def test_a_call_with_another_operator_between_its_launches_counts_once():
    trace = synthetic_trace([(1, 1), (2, 2), (3, 3)] * 50, {3: (1, 1), 4: (2, 1), 5: (1, 0)})
    _, calls = operators_given(trace, Operator("aten::convolution_backward"), Operator("aten::sum"))
    assert calls[0::3] == calls[2::3]
    assert len(set(calls)) == 100


def test_jax_gets_xlas_names_and_libraries_ranges_are_not_the_users(tmp_path):
    program = mock_card.script("""
        start()
        kernel = load("float")
        for _ in range(20):
            cuda.mockRange(b"mine")
            cuda.mockRange(b"XlaModule:#prefix=jit(step),hlo_module=jit_step,program_id=7#")
            for thunk, launches in (b"name=dot,hlo_op=gemm_fusion.2", 2), (b"hlo_op=copy", 1):
                cuda.mockRange(b"Thunk:#" + thunk + b",unique_hlo_op_id=9#")
                for _ in range(launches):
                    launch(kernel, 4000 * launches, 300)
                cuda.mockRange(None)
            cuda.mockRange(None)
            cuda.mockRange(b"cub::DeviceRadixSort")
            launch(kernel, 1, 300)
            cuda.mockRange(None)
            cuda.mockRange(None)
        cuda.cuCtxSynchronize()
    """)
    options = {"env": mock_card.environment(), "cwd": tmp_path}
    result, _ = cli_json("run", "--no-counters", "--", *program, **options)
    steps = result["loop"]["iterations"]
    assert [(o["name"], o["module"], o["calls"], o["seconds"]) for o in result["operators"]] == [
        ("gemm_fusion", "jit_step", steps, pytest.approx(steps * 600e-6)),
        ("copy", "jit_step", steps, pytest.approx(steps * 300e-6)),
    ]
    assert [row["name"] for row in result["ranges"]] == [result["loop"]["range"]] == ["mine"]
