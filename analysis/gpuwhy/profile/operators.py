"""The operators of a framework, such as `aten::addmm`, on whose behalf the GPU worked."""

from typing import Annotated

from msgspec import Meta

from gpuwhy.profile.types import Amount, Count, Record

MAX_OPERATORS, MAX_INPUTS, MAX_DIMENSIONS, MAX_LISTED_TENSORS = 2000, 32, 16, 64
MAX_EXTENT = 2**48

Extent = Annotated[int, Meta(ge=-MAX_EXTENT, le=MAX_EXTENT)]
Extents = Annotated[list[Extent], Meta(max_length=MAX_DIMENSIONS)]


class Input(Record):
    """One argument of an operator. It is empty where nothing of it was recorded."""

    #: Of a tensor or the first in a list, as NumPy or PyTorch names it: "float32", "bfloat16".
    dtype: str | None = None
    shape: Extents = []
    #: In elements. Absent where they were not recorded.
    strides: Extents = []
    #: Of a list of tensors: the shape of each. The last that fits stands for all the rest, and is
    #: their number of elements.
    shapes: Annotated[list[Extents], Meta(max_length=MAX_LISTED_TENSORS)] = []
    #: Of an integer, a flag or a list of those.
    values: Extents = []


class Operator(Record):
    """The calls of one operator in the job that have the same inputs and come from one place."""

    name: str
    inputs: Annotated[list[Input], Meta(max_length=MAX_INPUTS)] = []
    #: The operator that the user called, if that called this one: `aten::linear` for `aten::addmm`.
    outer: str | None = None
    #: The classes of the innermost modules that it ran in, as in "Block/Linear".
    module: str | None = None
    #: An index into the program's sites. In the backward pass, this and the module are those of the
    #: forward operator.
    site: Count | None = None
    backward: bool = False
    calls: Count = 0
    #: The id of each kernel that they launched -> its time; and the time of their copies and fills.
    kernels: dict[str, Amount] = {}
    copy_seconds: Amount = 0
    #: The function of `torch.optim` that it ran in, such as "_single_tensor_adam".
    optimizer: str | None = None

    @property
    def seconds(self) -> float:
        return sum(self.kernels.values()) + self.copy_seconds
