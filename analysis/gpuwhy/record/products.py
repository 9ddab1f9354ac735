"""Reads the sizes and types of a matrix product from the line that cuBLASLt logs for it."""

import re

from gpuwhy.profile.format import Matrix, Product

_MAX_ALIGNMENT = 256


def _fields(message: str, name: str) -> dict[str, str]:
    found = re.search(rf"\b{name}=\[([^\]]*)\]", message)
    return dict(re.findall(r"(\w+)=(\S+)", found[1])) if found else {}


def _matrix(message: str, name: str) -> Matrix:
    fields, address = _fields(message, f"{name}desc"), re.search(rf"\b{name}=(\w+)", message)
    bits = int(address[1] if address else "0", 16) | _MAX_ALIGNMENT
    rows, columns, leading = (int(fields[key]) for key in ("rows", "cols", "ld"))
    return Matrix(fields["type"], rows, columns, leading, alignment=bits & -bits)


def product_of(message: str) -> Product | None:
    """None if the message is empty, or of a form that is not known."""
    try:
        a, b, result = (_matrix(message, name) for name in "ABD")
        batch = int(_fields(message, "Ddesc").get("batchCount", 1))
    except (KeyError, ValueError):
        return None
    compute = _fields(message, "computeDesc")
    depth = a.columns if compute.get("transa", "OP_N") == "OP_N" else a.rows
    if min(batch, *(n for m in (a, b, result) for n in (m.rows, m.columns, m.leading))) < 1:
        return None
    return Product(a, b, result, depth, batch, compute.get("computeType", ""))
