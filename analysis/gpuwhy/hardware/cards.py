"""The specifications of common cards, for files that give only a card's name."""

import re
from typing import NamedTuple

from gpuwhy.errors import GpuwhyError
from gpuwhy.hardware.architectures import architecture
from gpuwhy.profile.format import Card


class _Model(NamedTuple):
    architecture: int
    sms: int
    #: The highest clocks, as the driver reports them.
    clock_mhz: int
    memory_clock_mhz: int
    memory_bus_bits: int
    l2_mib: float


#: A card is the one with the most words that are all in its name.
_MODELS = {
    "V100": _Model(70, 80, 1530, 877, 4096, 6),
    "V100 PCIe": _Model(70, 80, 1380, 877, 4096, 6),
    "TITAN V": _Model(70, 80, 1455, 850, 3072, 4.5),
    "T4": _Model(75, 40, 1590, 5001, 256, 4),
    "RTX 2080 Ti": _Model(75, 68, 1545, 7000, 352, 5.5),
    "A100": _Model(80, 108, 1410, 1215, 5120, 40),
    "A100 80GB": _Model(80, 108, 1410, 1593, 5120, 40),
    "A100 80GB PCIe": _Model(80, 108, 1410, 1512, 5120, 40),
    "A10": _Model(86, 72, 1695, 6251, 384, 6),
    "A10G": _Model(86, 80, 1710, 6251, 384, 6),
    "A40": _Model(86, 84, 1740, 7251, 384, 6),
    "RTX A6000": _Model(86, 84, 1800, 8001, 384, 6),
    "RTX 3080": _Model(86, 68, 1710, 9501, 320, 5),
    "RTX 3090": _Model(86, 82, 1695, 9751, 384, 6),
    "L4": _Model(89, 58, 2040, 6251, 192, 48),
    "L20": _Model(89, 92, 2520, 9001, 384, 96),
    "L40S": _Model(89, 142, 2520, 9001, 384, 96),
    "RTX 4090": _Model(89, 128, 2520, 10501, 384, 72),
    "H100": _Model(90, 132, 1980, 2619, 5120, 50),
    "H100 PCIe": _Model(90, 114, 1755, 1593, 5120, 50),
    "H100 NVL": _Model(90, 132, 1785, 2619, 6016, 60),
    "H800": _Model(90, 132, 1980, 2619, 5120, 50),
    "H200": _Model(90, 132, 1980, 3201, 6016, 60),
    "GH200": _Model(90, 132, 1980, 2619, 6144, 60),
    "B200": _Model(100, 148, 1965, 3996, 7680, 126.5),
    "RTX 5090": _Model(120, 170, 2407, 14001, 512, 96),
}
_UNKNOWN_LIMITS = {"threads_per_sm": 2048, "blocks_per_sm": 32, "shared_per_sm": 64 * 1024}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]*\d+[a-z]*|[a-z]+", re.sub(r"(?<=rtx)", " ", name.lower())))


def _model_name(name: str) -> str:
    """Its key in the table, or an empty one."""
    words = _words(name)
    known = [model for model in _MODELS if _words(model) <= words]
    return max(known, key=lambda model: len(_words(model)), default="")


def card_described(name: str, number: int, sms: int) -> Card:
    """A card whose architecture and multiprocessors are known. It gets its model's clocks only if
    those two agree with the model's, which they do not for a laptop's chip or a MIG instance."""
    limits = _UNKNOWN_LIMITS | architecture(number).card_limits()
    card = Card(name=name, major=number // 10, minor=number % 10, sms=sms, **limits)
    model = _MODELS.get(_model_name(name))
    if model and (model.architecture, model.sms) == (number, sms):
        card.clock_khz = 1000 * model.clock_mhz
        card.memory_clock_khz = 1000 * model.memory_clock_mhz
        card.memory_bus_bits, card.l2_bytes = model.memory_bus_bits, round(model.l2_mib * 2**20)
    return card


def card_called(name: str) -> Card | None:
    """A card of which only the driver's name is known. A laptop's has fewer multiprocessors."""
    model = _MODELS.get(_model_name(name))
    if model is None or _words(name) & {"laptop", "mig", "super", "ti"} - _words(_model_name(name)):
        return None
    return card_described(name, model.architecture, model.sms)


def card_named(name: str) -> Card:
    if not (known := _model_name(name)):
        raise GpuwhyError(f"--card knows no {name!r}. It knows: {', '.join(_MODELS)}")
    model, brand = _MODELS[known], "NVIDIA GeForce" if re.match(r"RTX \d", known) else "NVIDIA"
    return card_described(f"{brand} {known}", model.architecture, model.sms)
