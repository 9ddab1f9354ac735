"""Makes a profile of another profiler's timeline."""

from collections.abc import Mapping

from gpuwhy.hardware.cards import card_named
from gpuwhy.inputs.pytorch.activity import Activity
from gpuwhy.inputs.pytorch.origins import add_origins
from gpuwhy.inputs.reader import Options
from gpuwhy.profile.format import Card, Missing, Profile
from gpuwhy.trace.devices import set_cards
from gpuwhy.trace.digest import Run, digest_trace
from gpuwhy.trace.events import Kind


def lacking_peaks(card: Card | None) -> list[Missing]:
    if card and card.clock_khz:
        return []
    reason = f"gpuwhy has none for {card.name}" if card else "the file names no card"
    return [Missing("the card's peaks", reason, "Name it, or one like it, with --card.")]


def profile_of(
    activity: Activity, origin: str, cards: Mapping[int, Card], options: Options, is_torch: bool
) -> Profile | None:
    """None if no kernel ran. `cards` are by the index of their device."""
    recording = activity.recording
    calls, work = recording.joined()
    if not (work.kind == Kind.KERNEL).any():
        return None
    add_origins(activity, calls, "torch" if is_torch else "cuda")
    trace = recording.filled(calls, work)
    timed = [
        own for own in (calls, work, trace[Kind.RANGE_BEGIN], trace[Kind.RANGE_END]) if len(own)
    ]
    start, end = min(int(own.start[0]) for own in timed), max(int(own.end.max()) for own in timed)
    del calls, work, timed  # The trace has its own copy of them.
    name = "a PyTorch program" if is_torch else "a CUDA program"
    profile, program, *_ = digest_trace(trace, Run(name, start, max(end, start + 1)))
    profile.origin, profile.recorded = origin, ""
    program.lacks_calls, program.lacks_lines = not recording.has_calls, not activity.has_stacks
    if options.card:
        profile.card = card_named(options.card)
    else:
        set_cards(profile, cards)
    profile.missing += lacking_peaks(profile.card)
    return profile
