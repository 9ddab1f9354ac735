"""Describes the GPU that an export was made on, from the attributes that the file holds."""

import re

import msgspec

from gpuwhy.hardware.architectures import architecture
from gpuwhy.inputs.ncu import metrics
from gpuwhy.inputs.ncu.launches import Launched
from gpuwhy.inputs.ncu.numbers import Numbers
from gpuwhy.profile.format import Card


def card_of(launch: Launched, numbers: Numbers, sms: float | None) -> Card | None:
    """Returns None unless the compute capability and the number of SMs are both known."""
    fields = {
        name: int(value)
        for name in metrics.ATTRIBUTES
        if (value := numbers.quantity(launch, name)) is not None
    }
    # A spreadsheet saves 9.0 as 9.
    if written := re.fullmatch(r"(\d\d?)(?:[.,](\d)0*)?", launch.capability):
        fields = {"major": int(written[1]), "minor": int(written[2] or 0)} | fields
    if "major" not in fields or "minor" not in fields or not sms:
        return None
    major, minor = fields["major"], fields["minor"]
    usual = architecture(10 * major + minor).card_limits()
    name = str(launch.values.get(metrics.CARD_NAME, "")).strip()
    name = name or f"compute capability {major}.{minor}, {sms:.0f} SMs"
    try:
        return msgspec.convert({**usual, **fields, "name": name, "sms": int(sms)}, Card)
    except msgspec.ValidationError:
        return None
