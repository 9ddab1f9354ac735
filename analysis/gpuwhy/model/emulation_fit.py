"""Emulates a launch, and holds the counts against its measured time.

Counts that need far more time than the launch took are rejected. Where they need far less, and only
one thing that the data decides could make up the difference, that is taken to have happened.
"""

from contextlib import suppress

from msgspec.structs import replace

from gpuwhy import _sass
from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.model import estimates
from gpuwhy.model.constants import CYCLES_A_PASS, divergent_loads
from gpuwhy.model.demands import combined
from gpuwhy.model.emulated import MORE_WORK, EmulatedModel, Guess
from gpuwhy.model.emulation import Emulation, Uncertainty, emulate, with_data
from gpuwhy.model.totals import ARITHMETIC
from gpuwhy.model.unknown_work import (
    open_loops,
    with_divergent_branches,
    with_fitted_loops,
    without_guarded_accesses,
)
from gpuwhy.profile.emulation import launch_of
from gpuwhy.profile.format import Card, Code, Kernel
from gpuwhy.profile.types import Launch

#: Above this ratio of modelled to measured time, the counts must be wrong.
MAX_MODELLED = 1.6
# A library's kernel with so many multiply-adds in its code is tuned, so counts that explain less
# than this share of its time must be wrong.
_MIN_UNROLLED, _MIN_MODELLED_IN_LIBRARY = 64, 0.15
# Atomics that take this many times as long as scattered ones would are queueing.
_QUEUEING = 8
_SLACK = 1.2
# Constants are taken to be replayed if this share of the time is unexplained, and so many passes
# for each lane would take all of it. A table of 4 KB, which the cache does not hold, took 2.3.
_MIN_REPLAYED, _MAX_PASSES_A_LANE = 0.4, 3
# Loops whose length the data decides are lengthened if the counts explain less than the first share
# of the time, until they explain the second.
_MAX_MODELLED_TO_FIT, _FITTED_SHARE, _MAX_FITTED_INSTRUCTIONS = 0.2, 0.7, 10_000
# Lanes are taken to diverge if the counts explain less than this share of the time, and an
# arithmetic unit would then be busy for a share between these two.
_MAX_MODELLED_TO_DIVERGE, _ISSUING = 0.55, (0.75, 1.25)
# The kernel is taken to wait for a few very long items that its sample missed, if the sample's
# longest warp and block stand out by these factors, and the counts explain less than this share.
_LONG_WARP, _LONG_BLOCK, _MAX_MODELLED_WITH_TAIL = 2.5, 1.2, 0.45


class CannotEmulate(Exception):
    """A launch cannot be emulated. The message gives the reason, to follow the kernel's name."""


def _queueing_atomics(model: EmulatedModel, ceilings: CardCeilings) -> dict[str, float]:
    """Counters for contended atomics, if only atomics have unknown addresses and the unexplained
    time shows that they contend."""
    unknown = [op for op in model.code.ran if model.emulation.is_uncertain(op, Uncertainty.ADDRESS)]
    updates = sum(op.lanes_on for op in unknown)
    if (Guess.PATHS in model.guesses and open_loops(model.emulation)) or not all(
        op.is_global and op.access == "atomic" for op in unknown
    ):
        return {}
    left, in_one_queue = model.unexplained_seconds, updates / ceilings.atomics_one_address
    scattered = updates / ceilings.atomics_spread
    if not max(model.seconds / 2, _QUEUEING * scattered) < left <= _SLACK * in_one_queue:
        return {}
    return estimates.atomic_counters(1, max(in_one_queue / model.seconds, 1))


def _replayed_constants(model: EmulatedModel, launch: Launch, card: Card) -> dict[str, float]:
    """The counter for loads of constants whose lanes diverge, if nothing else is unknown and they
    can account for the unexplained time."""
    if not (loads := divergent_loads(model.code, launch)):
        return {}
    guesses = model.guesses & ~Guess.GLOBAL_ADDRESSES if model.bounds_traffic else model.guesses
    more = MORE_WORK if guesses == Guess.PATHS else 1
    if guesses & ~Guess.PATHS or more * model.modelled_share > 1 - _MIN_REPLAYED:
        return {}
    cycles = model.seconds * model.ceilings.clock * card.sms * model.workload.balance
    passes = cycles / CYCLES_A_PASS
    most = _MAX_PASSES_A_LANE * sum(op.lanes_on for op in loads)
    return {"pipe_adu": passes} if passes <= most else {}


def _long_tail(model: EmulatedModel) -> dict[str, float]:
    """Counters for a launch in which most multiprocessors are idle for the unexplained time, if the
    data gives its warps work of very different lengths, and nothing else could hold that time."""
    own = model.emulation
    is_uneven = own.longest_warp >= _LONG_WARP and own.longest_block >= _LONG_BLOCK
    if not is_uneven or model.modelled_share > _MAX_MODELLED_WITH_TAIL or model.share_outside_code:
        return {}
    if model.guesses & Guess.ATOMIC_ADDRESSES and model.demands["atomics"] > 0.01 * model.seconds:
        return {}
    names = ("active_cycles_mean", "warp_cycles")
    return {name: model.modelled_share * model.counters[name] for name in names}


def _can_be_fitted(model: EmulatedModel, kernel: Kernel) -> bool:
    """Whether a longer loop is the one way left to account for the time."""
    is_hidden = any(op.access == "atomic" or op.pipe == "tensor" for op in model.code.ran)
    is_hidden = is_hidden or model.share_outside_code > 0 or bool(kernel.library or kernel.counters)
    return not (is_hidden or model.is_short) and len(model.code.ops) <= _MAX_FITTED_INSTRUCTIONS


def _may_diverge(model: EmulatedModel) -> bool:
    """Whether branches are all that is unknown, and most of the time is unexplained."""
    is_unexplained = model.modelled_share < _MAX_MODELLED_TO_DIVERGE and not model.is_short
    return is_unexplained and model.guesses_only_branches and not model.share_outside_code


def _lost_its_tiles(model: EmulatedModel, is_library: bool) -> bool:
    """Whether a matrix product's counts must be wrong. It may work out its tiles from a cluster's
    shape, or from more parameters than a profile keeps."""
    ops = model.code.ops
    if Guess.PATHS in model.guesses and any(op.pipe == "tensor" for op in ops):
        return True
    is_tuned = (
        is_library and sum(op.flops >= 2 for op in ops) >= _MIN_UNROLLED and not model.is_short
    )
    return is_tuned and model.modelled_share < _MIN_MODELLED_IN_LIBRARY


def _is_too_much_work(model: EmulatedModel) -> bool:
    """Whether the launch was too quick for the counts. The waits for memory rest on a guess at the
    caches' hits, so they alone do not refute counts for which no path had to be guessed."""
    needs = dict(model.demands)
    if Guess.PATHS not in model.guesses:
        del needs["latency"]
    return combined(needs) > MAX_MODELLED * model.seconds and not model.is_short


def _fitted(
    emulated: Emulation | None,
    launch: _sass.Launch,
    kernel: Kernel,
    code: Code,
    card: Card,
    ceilings: CardCeilings,
) -> EmulatedModel:
    if emulated is None or not emulated.code.executed:
        raise CannotEmulate("could not be emulated to its end")
    ran = emulated.code.ran
    if any(
        (op.is_unknown and "[" in op.text) or (op.pipe == "tensor" and not op.flops) for op in ran
    ):
        raise CannotEmulate("moves its data by instructions that cannot be emulated")

    def model_of(own: Emulation, more: dict[str, float] | None = None) -> EmulatedModel:
        counters = estimates.counters(own, kernel, card, ceilings) | (more or {}) | kernel.counters
        return EmulatedModel(replace(kernel, counters=counters), own, card, ceilings)

    model = model_of(emulated)
    if model.modelled_share > MAX_MODELLED and not model.is_short:
        model = model_of(without_guarded_accesses(emulated, code, launch))
    elif idle := _long_tail(model):
        model = model_of(emulated, idle)
    elif queues := _queueing_atomics(model, ceilings) or _replayed_constants(
        model, kernel.launch, card
    ):
        model = model_of(emulated, queues)
    elif model.modelled_share < _MAX_MODELLED_TO_FIT and _can_be_fitted(model, kernel):
        fitted = with_fitted_loops(
            emulated, code, launch, lambda own: model_of(own).modelled_share >= _FITTED_SHARE
        )
        model = model_of(fitted) if fitted else model
    if _may_diverge(model) and (split := with_divergent_branches(emulated, code, launch)):
        diverging = model_of(split)
        issuing = max(diverging.demands.get(unit, 0) for unit in ARITHMETIC) / model.seconds
        model = diverging if _ISSUING[0] <= issuing <= _ISSUING[1] else model
    if _is_too_much_work(model):
        raise CannotEmulate(
            "ran faster than its code suggests, so its data must spare it much work"
        )
    if _lost_its_tiles(model, bool(kernel.library)):
        raise CannotEmulate("divides its work in a way that cannot be emulated")
    return model


def emulated_model(kernel: Kernel, code: Code, card: Card, ceilings: CardCeilings) -> EmulatedModel:
    """The model of an emulated launch. Any counters that were measured are used in place of their
    estimates."""
    if code.debug:
        raise CannotEmulate("is a debug build")
    launch = launch_of(kernel, code, card)
    if kernel.emulated:
        with suppress(CannotEmulate):
            return _fitted(
                with_data(code, launch, kernel.emulated), launch, kernel, code, card, ceilings
            )
    return _fitted(emulate(code, launch), launch, kernel, code, card, ceilings)
