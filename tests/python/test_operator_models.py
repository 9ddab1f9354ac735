"""The bytes and the FLOPs that PyTorch's operators need."""

import json
import subprocess

import mock_pytorch
import pytest

from gpuwhy.inputs.pytorch.arguments import KEYS, inputs_of
from gpuwhy.model.operators import work_of
from gpuwhy.profile.operators import Input, Operator


def tensor(*shape, dtype="float32", strides=()):
    return Input(dtype, list(shape), list(strides))


def given(*values):
    return Input(values=list(values))


def work(name, *inputs, **at):
    """A keyword such as `i8` gives the input at that place."""
    placed = dict(enumerate(inputs)) | {int(key[1:]): value for key, value in at.items()}
    return work_of(Operator(name, [placed.get(n, Input()) for n in range(max(placed) + 1)]))


@pytest.mark.parametrize(
    ("name", "inputs", "moved", "flops"),
    [
        ("addmm", (tensor(5), tensor(2, 3), tensor(3, 5)), 4 * (5 + 6 + 15 + 10), 60),
        ("bmm", (tensor(7, 2, 3), tensor(7, 3, 5, strides=(0, 5, 1))), 4 * (42 + 15 + 70), 420),
        ("mv", (tensor(2, 3), tensor(3)), 4 * (6 + 3 + 2), 12),
        ("add_", (tensor(8, 4), tensor(4), given(1)), 4 * (32 + 4 + 32), 0),
        ("mul", (tensor(8, dtype="bfloat16"), tensor(dtype="float64")), 16 + 8 + 16, 0),
        ("clamp_min", (tensor(8), given(0), tensor(8)), 64, 0),
        ("gt", (tensor(8), given(0)), 32 + 8, 0),
        ("copy_", (tensor(8, dtype="float16"), tensor(8)), 16 + 32, 0),
        ("sum", (tensor(8, 4), given(0)), 128, 0),
        ("native_layer_norm_backward", (tensor(8, 4), tensor(8, 4)), 3 * 128, 0),
        ("index_select", (tensor(1000, 4), given(0), tensor(3, dtype="int64")), 2 * 48, 0),
        ("_fused_adamw_", (Input(shapes=[[2, 3], [4]]),), 7 * 40, 0),
    ],
)
def test_each_input_is_read_once_and_each_result_written_once(name, inputs, moved, flops):
    needed = work(f"aten::{name}", *inputs)
    assert (needed.bytes, needed.flops) == (pytest.approx(moved), flops)


def test_causal_attention_needs_half_of_the_scores():
    vectors = [tensor(2, 1024, 4, 64, dtype="bfloat16")] * 3
    whole, causal = (work("aten::_flash_attention_forward", *vectors, i8=given(n)) for n in (0, 1))
    assert causal.flops == pytest.approx(whole.flops / 2, rel=0.001)
    assert causal.bytes == whole.bytes == 4 * 2 * (2 * 1024 * 4 * 64)


def test_what_is_not_known_has_no_model():
    assert not work("mine::mm", tensor(2, 2), tensor(2, 2))
    assert not work("aten::mm", tensor(2, 3), tensor(2, 3))
    assert not work("aten::mm", Input(), Input())
    assert not work("aten::_fused_adamw_", Input())
    assert not work("aten::cudnn_convolution", tensor(1, 3, 8, 8), tensor(4, 3, 3, 3), i4=Input())


# The operators of a real step on the CPU, and the counter's figures for it and for attention.
IN_PYTORCH = """
import json, sys, torch
from torch import nn
from torch.utils import flop_counter as counter

model = nn.Sequential(
    nn.Conv2d(4, 8, 3, 2, 1), nn.Conv2d(8, 6, (3, 1), dilation=2), nn.Flatten(2), nn.Linear(32, 5)
)
def step():
    rows = model(torch.ones(3, 4, 16, 15))
    (rows @ rows.mT).sum().backward()
with torch.profiler.profile(record_shapes=True) as profile:
    step()
profile.export_chrome_trace(sys.argv[1])
with counter.FlopCounterMode(display=False) as counted:
    step()
flops = {str(name): count for name, count in counted.get_flop_counts()["Global"].items()}
q, k = (2, 4, 96, 64), (2, 4, 128, 64)
flops["forward"] = counter.sdpa_flop_count(q, k, k)
flops["backward"] = counter.sdpa_backward_flop_count(q, q, k, k)
print(json.dumps(flops))
"""


def test_the_flops_are_those_of_pytorchs_own_counter(tmp_path):
    command = [mock_pytorch.python(), "-c", IN_PYTORCH, tmp_path / "trace"]
    theirs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    ours = dict.fromkeys(theirs, 0)
    for event in json.loads((tmp_path / "trace").read_text())["traceEvents"]:
        if (key := event["name"].replace("::", ".")) in theirs:
            name, inputs = event["name"], inputs_of([event["args"].get(key) for key in KEYS])
            if name == "aten::convolution":  # As it would call cuDNN.
                name, inputs = "aten::cudnn_convolution", [inputs[n] for n in (0, 1, 4, 3, 5)]
            ours[key] += work(name, *inputs).flops
    q, k = tensor(2, 96, 4, 64), tensor(2, 128, 4, 64)
    ours["forward"] = work("aten::_flash_attention_forward", q, k, k, i8=given(0)).flops
    ours["backward"] = work("aten::_flash_attention_backward", q, q, k, k, i11=given(0)).flops
    assert len(theirs) >= 7
    assert ours == theirs
