"""Matrix products. `linear`, `matmul` and `einsum` all come down to these."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from gpuwhy.model.operators.work import Model, Work, elements, sized, stored_bytes
from gpuwhy.profile.operators import Input, Operator

#: For each operator, the place of the first factor among its inputs. The second follows it.
FIRST_FACTOR = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "_int_mm", "_scaled_mm"), 0),
    **dict.fromkeys(("addmm", "baddbmm", "addmv", "_addmm_activation"), 1),
}


class Sizes(NamedTuple):
    batch: int
    rows: int
    depth: int
    columns: int


def sizes_of(left: Input, right: Input) -> Sizes:
    """Raises ValueError or IndexError unless the two can be multiplied."""
    *batch, rows, depth = left.shape if len(left.shape) > 1 else (1, *left.shape)
    *_, other_depth, columns = right.shape if len(right.shape) > 1 else (*right.shape, 1)
    if depth != other_depth or min(*batch, rows, depth, columns) < 1:
        raise ValueError("these are not the factors of a product")
    return Sizes(int(elements(batch)), rows, depth, columns)


def product_sizes(operator: Operator) -> Sizes | None:
    """None for another operator, or if the shapes were not recorded."""
    first = FIRST_FACTOR.get(operator.name.removeprefix("aten::"))
    with suppress(IndexError, ValueError):
        return (
            None if first is None else sizes_of(operator.inputs[first], operator.inputs[first + 1])
        )
    return None


def _product(first: int, inputs: Sequence[Input]) -> Work:
    left, right = inputs[first], inputs[first + 1]
    sizes = sizes_of(left, right)
    result = sized((sizes.batch, sizes.rows, sizes.columns), left)
    return Work(stored_bytes(inputs[: first + 2]) + result, left.dtype, 2 * elements(sizes))


MODELS: dict[str, Model] = {name: partial(_product, first) for name, first in FIRST_FACTOR.items()}
