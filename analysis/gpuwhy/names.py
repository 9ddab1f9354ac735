"""Kernel names: demangled, shortened for people, and attributed to a library."""

import re

from gpuwhy import _sass
from gpuwhy.errors import GpuwhyError

MAX_LENGTH = 72
_MAX_ARGUMENTS = 24

_NOISE = re.compile(
    r"\(anonymous namespace\)::|<unnamed>::|\[(?:abi:|v\d+,)[^\]]*\]|^void |"
    r"^std::enable_if<.*?>::type "
)
_VERSIONED = re.compile(r"_?CUB_\d+\w*|THRUST_\d+\w*|_V_\d+\w*|detail|native|__main__")
_FUNCTOR = re.compile(r"\b(\w*(?:Functor|Ops)\w*|\w+_kernel_(?:cuda|impl))\b")
_GENERIC_FUNCTORS = re.compile(r"[AB]?(Unary|Binary)Functor|gpu_kernel_impl")
# These libraries are compiled into the user's own binary, so only their namespace marks them.
# It decides how advice is worded, and never what is found.
_HEADER_LIBRARIES = {"cub": "CUB", "thrust": "Thrust", "cutlass": "CUTLASS", "at": "PyTorch"}


def kernel_name(symbol: str) -> str:
    return _sass.demangle(symbol)


def header_library(name: str) -> str | None:
    namespace = re.match(r"(?:void )?(\w+)::", name)
    return _HEADER_LIBRARIES.get(namespace[1]) if namespace else None


def _without_arguments(name: str) -> str:
    """Drop the template arguments and the parameters."""
    kept, depth = [], 0
    for character in _NOISE.sub("", name):
        if character == "(" and depth == 0:
            break
        depth += character == "<"
        if depth == 0:
            kept.append(character)
        depth -= character == ">" and depth > 0
    return "".join(kept).rsplit(" ", 1)[-1]


def _numba_parts(symbol: str) -> list[str]:
    """Numba's symbols are too long for the demangler. Their nested name is simple to read."""
    parts, at = [], len("_ZN")
    while length := re.match(r"\d{1,4}", symbol[at:]):
        at += length.end() + int(length[0])
        parts.append(symbol[at - int(length[0]) : at])
    return parts


def _parts(name: str) -> list[str]:
    parts = _numba_parts(name) if name.startswith("_ZN") else _without_arguments(name).split("::")
    return [part for part in parts if part] or [name]


def base_name(name: str) -> str:
    """The function's own name, with no scope."""
    return _parts(name)[-1]


def short_name(name: str) -> str:
    """The function's name, with its library, and with the operation where the name is generic."""
    if not re.search(r"::|\(|^_ZN|\[v\d+,", name):
        short = name
    else:
        *scopes, short = [part for part in _parts(name) if not _VERSIONED.fullmatch(part)] or [name]
        if scopes and scopes[0] in ("cub", "thrust", "cutlass"):
            short = f"{scopes[0]}::{short}"
        elif scopes and scopes[0] == "at":
            functors = [f for f in _FUNCTOR.findall(name) if not _GENERIC_FUNCTORS.fullmatch(f)]
            short += f"<{functors[0]}>" if functors else ""
    return short if len(short) <= MAX_LENGTH else short[: MAX_LENGTH - 3] + "..."


def instance_name(name: str) -> str:
    """The short name, with the template's arguments where they are brief."""
    short = short_name(name)
    brief = re.search(rf"{re.escape(short)}(<[^<>]{{1,{_MAX_ARGUMENTS}}}>)(?:\(|$)", name)
    return short + brief[1] if brief else short


def kernel_pattern(text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text)
    except re.error as error:
        raise GpuwhyError(f"--kernel needs a regular expression: {error}") from None
