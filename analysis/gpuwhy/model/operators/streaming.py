"""The operators whose time is that of their bytes: element-wise ones, reductions, norms, look-ups
and optimizers."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from gpuwhy.model.operators.work import ELEMENT_BYTES, Model, Work, elements, sized, stored_bytes
from gpuwhy.profile.operators import Input

#: For each number of operands, the operators that have it. A tensor after those is for the result.
_ELEMENTWISE = {
    1: """abs cos elu erf exp gelu hardsigmoid hardswish hardtanh leaky_relu log log1p mish neg
        reciprocal relu round rsqrt sigmoid silu sin softplus sqrt tanh threshold tril triu""",
    2: """add bitwise_and bitwise_or clamp clamp_max clamp_min div gelu_backward hardswish_backward
        hardtanh_backward leaky_relu_backward masked_fill maximum minimum mse_loss mul pow
        native_dropout_backward sigmoid_backward silu_backward sub tanh_backward
        threshold_backward""",
    3: "addcdiv addcmul lerp where",
}
_COMPARISONS = "eq ge gt le lt ne"
_REDUCTIONS = "all amax amin any argmax argmin linalg_vector_norm max mean min prod std sum var"
#: The result of one is smaller than its input, and is not counted.
_POOLS = ("_adaptive_avg_pool2d", "avg_pool2d", "max_pool2d_with_indices")
#: How many of the first inputs each reads whole. Its result is like the first.
_LIKE_THE_FIRST = {
    1: """_fused_rms_norm _log_softmax _softmax cudnn_batch_norm cumsum native_batch_norm
        native_dropout native_group_norm native_layer_norm""",
    2: """_fused_rms_norm_backward _log_softmax_backward_data _softmax_backward_data
        cudnn_batch_norm_backward native_batch_norm_backward native_group_norm_backward
        native_layer_norm_backward""",
}
#: It reads the parameters, their gradients and two moments, and writes all but the gradients.
FUSED_ADAM_PASSES = 7
#: For an operator on lists of tensors: how often it reads or writes each parameter's size.
_PASSES_OVER_LISTS = {
    "_fused_adam": FUSED_ADAM_PASSES, "_fused_adamw": FUSED_ADAM_PASSES, "_foreach_addcdiv": 4,
    "_foreach_addcmul": 3, "_foreach_lerp": 3, "_foreach_sqrt": 2, "_foreach_norm": 1,
    "_foreach_zero": 1,
}  # fmt: skip


def _elementwise(operands: int, inputs: Sequence[Input], result: Input | None = None) -> Work:
    tensors = [own for own in inputs[:operands] if own.dtype]
    # A tensor with no dimensions is a Python number, and does not widen the result.
    widest = max(tensors, key=lambda own: (bool(own.shape), ELEMENT_BYTES[own.dtype]))
    shape = [max(n) for n in zip_longest(*(own.shape[::-1] for own in tensors), fillvalue=1)]
    return Work(stored_bytes(tensors) + sized(shape, result or widest), widest.dtype)


def _reduction(inputs: Sequence[Input]) -> Work:
    return Work(stored_bytes(inputs[:1]), inputs[0].dtype)


def _like_the_first(operands: int, inputs: Sequence[Input]) -> Work:
    first = inputs[0]
    return Work(stored_bytes(inputs[:operands]) + sized(first.shape, first), first.dtype)


def _copy(inputs: Sequence[Input]) -> Work:
    return Work(stored_bytes(inputs[:2]), inputs[0].dtype)


def _cat(inputs: Sequence[Input]) -> Work:
    parts = inputs[0]
    return Work(2 * sum(sized(shape, parts) for shape in parts.shapes), parts.dtype)


def _gather(inputs: Sequence[Input]) -> Work:
    return Work(2 * sized(inputs[2].shape, inputs[0]), inputs[0].dtype)


def _index_select(inputs: Sequence[Input]) -> Work:
    table, (axis,), index = inputs[0], inputs[1].values, inputs[2]
    rows = elements(index.shape) / table.shape[axis]
    return Work(2 * rows * sized(table.shape, table), table.dtype)


def _embedding_backward(inputs: Sequence[Input]) -> Work:
    gradient, (rows,) = inputs[0], inputs[2].values
    return Work(
        stored_bytes(inputs[:2]) + sized((rows, gradient.shape[-1]), gradient), gradient.dtype
    )


def _arithmetic_over_lists(inputs: Sequence[Input]) -> Work:
    """The second operand is a list too, or else numbers."""
    return _over_lists(2 + bool(inputs[1].shapes), inputs)


def _over_lists(passes: int, inputs: Sequence[Input]) -> Work:
    """torch.profiler does not record a list's type. Parameters are nearly always FP32."""
    dtype = inputs[0].dtype or "float32"
    return Work(passes * ELEMENT_BYTES[dtype] * sum(map(elements, inputs[0].shapes)), dtype)


MODELS: dict[str, Model] = {
    **{n: partial(_elementwise, k) for k, names in _ELEMENTWISE.items() for n in names.split()},
    **dict.fromkeys(_COMPARISONS.split(), partial(_elementwise, 2, result=Input("bool"))),
    **dict.fromkeys((*_REDUCTIONS.split(), "fill", "zero"), _reduction),
    **{
        n: partial(_like_the_first, k)
        for k, names in _LIKE_THE_FIRST.items()
        for n in names.split()
    },
    **{name: partial(_over_lists, passes) for name, passes in _PASSES_OVER_LISTS.items()},
    **{f"_foreach_{name}": _arithmetic_over_lists for name in ("add", "div", "mul", "sub")},
    "copy": _copy,
    "cat": _cat,
    **dict.fromkeys(_POOLS, _reduction),
    **{f"{name}_backward": _copy for name in _POOLS},
    "gather": _gather,
    "index_select": _index_select,
    "embedding_dense_backward": _embedding_backward,
}
