import pytest
from pytest import approx

from gpuwhy.profile.operators import Input
from gpuwhy.rules.unfused_attention import detect
from rules.made_up import MS, evidence, operator, tensor, with_operators

LAST = Input(values=[-1])


def attention(
    queries=2048, keys=2048, size=64, dtype="bfloat16", axis=LAST, each=100 * MS, **fields
):
    scores = tensor(4, 16, queries, keys, dtype=dtype)
    q, k = tensor(64, queries, size, dtype=dtype), tensor(64, size, keys, dtype=dtype)
    weights, v = tensor(64, queries, keys, dtype=dtype), tensor(64, keys, size, dtype=dtype)
    return [
        operator("bmm", q, k, seconds=each, site=2, **fields),
        operator("mul", scores, seconds=each, site=3, **fields),
        operator("_softmax", scores, axis, seconds=each, site=4, **fields),
        operator("bmm", weights, v, seconds=each, site=5, **fields),
    ]


def causes(*operators):
    return list(detect(with_operators(*operators).operators))


def test_fires_on_all_the_passes_over_the_scores_and_no_others():
    other = operator("mul", tensor(4, 2048, 1024), seconds=300 * MS, site=8)
    [cause] = causes(*attention(), other)
    assert cause.summary.startswith("attention passes 537 MB of scores through memory")
    assert evidence(cause)[0].endswith("64 matrices of 2,048 x 2,048 scores, for 400 ms")
    assert "F.scaled_dot_product_attention" in cause.fix.text
    assert (cause.site, sorted(cause.other_sites)) == (4, [2, 3, 4, 5])
    assert 340 * MS < cause.saved < 390 * MS
    # The kernel of `mul` goes on working for the other line.
    assert cause.edit.kernels[1] == approx(1 - cause.saved / 1600 / MS)
    assert cause.replaces == [0, 2]


def test_the_backward_pass_takes_a_fused_kernel_longer():
    scores = tensor(4, 16, 2048, 2048)
    gradient = operator("_softmax_backward_data", scores, scores, seconds=100 * MS, backward=True)
    [forward], [both] = causes(*attention()), causes(*attention(), gradient)
    assert (500 * MS - both.saved) / (400 * MS - forward.saved) == approx(3.45, abs=0.05)


def test_fires_on_the_math_back_end_and_says_what_to_pad():
    outer = "aten::scaled_dot_product_attention"
    [cause] = causes(*attention(size=60, outer=outer))
    assert "fell back to its math back end" in cause.summary
    assert cause.fix.text == "pad the head size from 60 to 64, a multiple of 8"


def test_scores_that_are_capped_need_flex_attention():
    [cause] = causes(*attention(), operator("tanh", tensor(4, 16, 2048, 2048)))
    assert "flex_attention" in cause.fix.text


@pytest.mark.parametrize(
    "unlike",
    [{"queries": 1}, {"size": 512}, {"dtype": "float64"}, {"axis": Input(values=[1])}],
    ids=str,
)
def test_stays_quiet_where_no_fused_kernel_serves(unlike):
    assert not causes(*attention(**unlike, each=10))


@pytest.mark.parametrize("missing", [0, 3])
def test_stays_quiet_on_a_softmax_with_one_product_as_in_a_contrastive_loss(missing):
    assert not causes(*(own for n, own in enumerate(attention()) if n != missing))


def test_nearly_fires_where_a_fused_kernel_would_gain_little():
    [cause] = causes(*attention())
    fused = 400 * MS - cause.saved
    assert not causes(*attention(each=1.25 * fused / 4))
    assert causes(*attention(each=1.35 * fused / 4))
