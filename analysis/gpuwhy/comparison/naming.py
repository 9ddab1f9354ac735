"""How a comparison's sentences name things."""

from gpuwhy import units

TOTAL_NAMES = {
    "step": "a step of the loop",
    "loop": "the loop",
    "kernels": "the kernels",
    "job": "the job",
    "wall": "the whole run",
}
_MAX_NAMES = 3


def some(names: list[str]) -> str:
    return units.first_few(names, _MAX_NAMES)
