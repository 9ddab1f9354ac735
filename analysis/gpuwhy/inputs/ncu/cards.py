"""The card that an export was made on, as far as it says."""

import re

import msgspec

from gpuwhy.inputs.ncu import metrics
from gpuwhy.inputs.ncu.launches import Launched
from gpuwhy.inputs.ncu.numbers import Numbers
from gpuwhy.profile.format import Card
from gpuwhy.profile.peaks import usual_limits


def card_of(launch: Launched, numbers: Numbers, sms: float | None) -> Card | None:
    """None without its compute capability and its number of multiprocessors."""
    fields = {
        name: int(value)
        for name in metrics.ATTRIBUTES
        if (value := numbers.quantity(launch, name)) is not None
    }
    # A spreadsheet makes 9 of 9.0.
    if written := re.fullmatch(r"(\d\d?)(?:[.,](\d)0*)?", launch.capability):
        fields = {"major": int(written[1]), "minor": int(written[2] or 0)} | fields
    if "major" not in fields or "minor" not in fields or not sms:
        return None
    major, minor = fields["major"], fields["minor"]
    usual = usual_limits(major, minor)
    name = str(launch.values.get(metrics.CARD_NAME, "")).strip()
    name = name or f"compute capability {major}.{minor}, {sms:.0f} SMs"
    try:
        return msgspec.convert({**usual, **fields, "name": name, "sms": int(sms)}, Card)
    except msgspec.ValidationError:
        return None
