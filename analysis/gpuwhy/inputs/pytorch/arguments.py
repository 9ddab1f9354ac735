"""An operator's inputs, from the arguments of its event."""

import math
import re
from itertools import zip_longest
from typing import Any

from gpuwhy.profile.operators import (
    MAX_DIMENSIONS,
    MAX_EXTENT,
    MAX_INPUTS,
    MAX_LISTED_TENSORS,
    Input,
)

#: The keys for types, shapes, strides and values. They are there only with `record_shapes=True`.
KEYS = ("Input type", "Input Dims", "Input Strides", "Concrete Inputs")

#: By the names of their C++ types. "Int", "Double" and "Bool" are no tensors, but plain numbers.
_DTYPES = {
    "float": "float32", "double": "float64", "c10::Half": "float16", "c10::BFloat16": "bfloat16",
    "long int": "int64", "long": "int64", "long long": "int64", "__int64": "int64", "int": "int32",
    "short int": "int16", "short": "int16", "signed char": "int8", "unsigned char": "uint8",
    "bool": "bool", "c10::complex<float>": "complex64", "c10::complex<double>": "complex128",
    "c10::Float8_e4m3fn": "float8_e4m3fn", "c10::Float8_e5m2": "float8_e5m2",
}  # fmt: skip
#: The bytes of an element, by PyTorch's names of its scalar types.
SCALAR_BYTES = {
    "Byte": 1, "Char": 1, "Bool": 1, "Float8_e4m3fn": 1, "Float8_e5m2": 1, "Short": 2, "Half": 2,
    "BFloat16": 2, "Int": 4, "Float": 4, "Long": 8, "Double": 8, "ComplexFloat": 8,
}  # fmt: skip
_WHOLE = re.compile(r"-?\d{1,14}|True|False")


def _extents(given: object) -> list[int]:
    if not isinstance(given, list) or len(given) > MAX_DIMENSIONS:
        return []
    return given if all(type(n) is int and abs(n) <= MAX_EXTENT for n in given) else []


def _values(text: object) -> list[int]:
    """Only sizes and flags are kept. Other values are the user's data, and no model needs them."""
    parts = text.strip("[]").split(", ") if isinstance(text, str) else []
    if not all(map(_WHOLE.fullmatch, parts)):
        return []
    return _extents([int(part == "True") if part.isalpha() else int(part) for part in parts])


def _input(type: object, shape: Any, strides: object, value: object) -> Input:
    if type == "TensorList" and isinstance(shape, list) and len(shape) <= MAX_LISTED_TENSORS:
        return Input(shapes=list(map(_extents, shape)))
    if isinstance(type, str) and type in _DTYPES:
        return Input(_DTYPES[type], _extents(shape), _extents(strides))
    return Input(values=_values(value))


def inputs_of(columns: list[object]) -> list[Input]:
    """`columns` has the value of each of KEYS."""
    lists = (column[:MAX_INPUTS] if isinstance(column, list) else [] for column in columns)
    return [_input(*row) for row in zip_longest(*lists)]


def first_tensors_bytes(args: dict[str, Any]) -> int:
    """Those of an event's first input, or 0."""
    first = next(iter(inputs_of([args.get(key) for key in KEYS])), Input())
    bits = re.search(r"\d+", first.dtype.replace("bool", "8")) if first.dtype else None
    return min(abs(math.prod(first.shape)) * int(bits[0]) // 8, 2**47) if bits else 0
