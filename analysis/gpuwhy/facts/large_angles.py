"""Finds the path that sinf, cosf and tanf take for an argument beyond about 100,000."""

from gpuwhy.model.code import KernelCode, Op

_LIMIT = "|, 105615,"


def large_angle_paths(code: KernelCode) -> dict[Op, list[Op]]:
    """For each test of an argument's size, the instructions of its slow path that ran."""
    paths = {}
    for test in (op for op in code.ran if op.opcode == "FSETP" and _LIMIT in op.text):
        branches = (op for op in code.users[test] if op.opcode == "BRA" and op.target)
        if skip := next((op for op in branches if (op.target or 0) > op.index), None):
            paths[test] = [op for op in code.ops[skip.index + 1 : skip.target] if op.executed]
    return {test: path for test, path in paths.items() if any(op.reads_memory for op in path)}
