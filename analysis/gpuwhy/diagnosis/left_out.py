"""The code in a compiled file that was not checked: why, and what to do about it."""

from collections.abc import Mapping

from msgspec import Struct

from gpuwhy import units
from gpuwhy.names import instance_name
from gpuwhy.profile.binary import Reason
from gpuwhy.profile.format import MAX_INSTRUCTIONS

_MAX_NAMED = 5

_BUILD = "build for a card, as with -arch=sm_90"
_EXCLUDE = "skip such kernels with --exclude"
_CAUSES_AND_REMEDIES: dict[Reason, tuple[str, str]] = {
    "ptx-only": ("there is only PTX, which is not yet machine code", f"{_BUILD}, or {_EXCLUDE}"),
    "other-architecture": (
        "there is no code for the architecture that --arch names",
        f"build for it, drop --arch, or {_EXCLUDE}",
    ),
    "too-old": ("the code is older than sm_75, and cannot be read", f"{_BUILD}, or {_EXCLUDE}"),
    "opaque": (
        "the code is LTO IR or in an unknown format, so not even its kernels can be listed",
        "inspect the program that it is linked into, or use `gpuwhy run`",
    ),
    "not-disassembled": (
        "nvdisasm cannot read the code, which is too new or damaged",
        f"pick an older architecture with --arch, or {_EXCLUDE}",
    ),
    "too-long": (f"there are over {MAX_INSTRUCTIONS:,} instructions in one kernel", _EXCLUDE),
    "not-followed": (
        "the code could not be emulated to its end, so most rules do not apply",
        f"measure with `gpuwhy run`, and {_EXCLUDE}",
    ),
}


class LeftOut(Struct, kw_only=True):
    reason: Reason
    #: Their full names, as --kernel and --exclude match them. There are none for `opaque` code.
    kernels: list[str]
    #: The number of those kernels, or of the opaque modules.
    count: int
    cause: str
    remedy: str


def left_out(kernels: Mapping[Reason, list[str]], opaque_modules: int) -> list[LeftOut]:
    """One entry for each reason that applies."""
    entries = []
    for reason, (cause, remedy) in _CAUSES_AND_REMEDIES.items():
        names = list(dict.fromkeys(kernels.get(reason, [])))
        if count := opaque_modules if reason == "opaque" else len(names):
            entries.append(
                LeftOut(reason=reason, kernels=names, count=count, cause=cause, remedy=remedy)
            )
    return entries


def some(names: list[str], total: int | None = None) -> str:
    return units.first_few(names, _MAX_NAMED, total)


def amount(entries: list[LeftOut]) -> str:
    """Such as `3 kernels and 1 module`."""
    kernels = sum(entry.count for entry in entries if entry.kernels)
    modules = sum(entry.count for entry in entries if not entry.kernels)
    counts = {"kernel": kernels, "module": modules}
    return " and ".join(units.counted(count, noun) for noun, count in counts.items() if count)


def describe(entry: LeftOut) -> str:
    names = [instance_name(name) for name in entry.kernels[:_MAX_NAMED]]
    which = f" ({some(names, entry.count)})" if names else ""
    return f"{amount([entry])} not checked{which}, as {entry.cause}: {entry.remedy}"
