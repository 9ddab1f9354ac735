"""Gives costly kernels that were not probed the code and parameters saved in the first run."""

import re
import time
from collections.abc import Sequence

from msgspec.structs import replace

from gpuwhy.profile.format import Kernel, Missing, Parameter
from gpuwhy.record import journal, kernels
from gpuwhy.record.disassemble import Cubins
from gpuwhy.record.program import targets
from gpuwhy.record.program.digest import Digest, Sample
from gpuwhy.record.sources import without_folders
from gpuwhy.trace.launches import Traced

# nvdisasm takes over half a second a kernel. None is begun after this long, unless the kernel is
# the user's own and holds this share of the time.
_LAST_START_SECONDS = 0.7
_ALWAYS_SHARE = 0.05
# A sampled launch whose time is within the first factor of the typical launch's is taken to be the
# same. Within the second factor, it becomes the typical launch. Beyond that it did other work, and
# its parameters are dropped.
_SAME_WORK, _LIKE_WORK = 1.1, 2
# Where the mean launch takes this many times as long as the typical one, long launches hold much of
# the time. One of those may be analysed instead, if it takes at most this many times the mean.
_SKEWED, _MAX_OVER_MEAN = 1.25, 5


def _agreed(samples: list[list[Parameter]]) -> list[Parameter]:
    """The parameters that are equal in all the samples, as most are when a graph is updated with
    only a new step number. Small parameters share a 32-bit word, which is kept or dropped as a
    whole."""
    first, *others = ([replace(p, bytes=None) for p in own] for own in samples)
    changing = {p.offset // 4 for p in first if any(p not in other for other in others)}
    return [p for p in samples[0] if p.offset // 4 not in changing]


def _is_among_long_launches(sample: Sample, kernel: Kernel) -> bool:
    """As for the first levels of a tree, which are each a launch."""
    mean = (kernel.total_seconds - kernel.first_seconds) / max(kernel.launches - 1, 1)
    return _SKEWED * kernel.typical_seconds <= mean <= sample.seconds <= _MAX_OVER_MEAN * mean


def _sample_of(traced: Traced, samples: Sequence[Sample]) -> journal.Probed:
    """The record that best describes the kernel's typical launch."""
    kernel = traced.kernel
    blank = journal.Probed("", traced.launch, [], None, {}, [], [], None)

    def distance(sample: Sample) -> float:
        ratio = sample.seconds / kernel.typical_seconds
        return max(ratio, 1 / ratio)

    if timed := [sample for sample in samples if sample.ran == traced.launch]:
        # cuBLAS's log of its products is paused for some of the samples.
        nearest = min([sample for sample in timed if sample.probed.product] or timed, key=distance)
        if distance(nearest) > _LIKE_WORK:
            long = [sample for sample in timed if _is_among_long_launches(sample, kernel)]
            if not long:
                return replace(nearest.probed, parameters=[], product="")
            nearest = long[0]  # Only the first launch has its data saved.
        if distance(nearest) > _SAME_WORK:
            kernel.typical_seconds = nearest.seconds
        return nearest.probed
    # Launches that were captured into a graph have no time by which to choose among them.
    captured = [s.probed for s in samples if not s.ran and s.probed.launch.key == traced.launch.key]
    if not captured or any(probed.cubin != captured[0].cubin for probed in captured):
        return blank
    return replace(captured[0], parameters=_agreed([probed.parameters for probed in captured]))


def _attach(
    digest: Digest, cubins: Cubins, pattern: re.Pattern[str] | None, deadline: float
) -> None:
    chosen = targets.choose(digest.traced, pattern, to_probe=False)
    chosen = [traced for traced in chosen if traced.kernel.code is None]
    cost = targets.costs(digest.traced)
    least = _ALWAYS_SHARE * sum(cost.values())

    def is_worth_it(kernel: Kernel) -> bool:
        matters = not kernel.library and cost[kernel.id] >= least
        if matters or pattern or time.monotonic() < deadline:
            return True
        kernel.skipped = "reading its code would delay the verdict; name it with --kernel"
        return False

    sampled = [(traced.kernel, [_sample_of(traced, digest.samples)]) for traced in chosen]
    try:
        missing = kernels.attach(sampled, cubins, digest.sources, digest.profile.codes, is_worth_it)
    except OSError as error:  # The trace is worth having without it.
        missing = [Missing("machine code", without_folders(str(error)), "See `gpuwhy doctor`.")]
    digest.profile.missing += [lack for lack in missing if lack not in digest.profile.missing]
    for kernel, _ in sampled:
        if kernel.code is None and not kernel.skipped and not missing:
            kernel.skipped = "its code was not kept, or several builds of it share its name"


def attach(digests: Sequence[Digest], cubins: Cubins, pattern: re.Pattern[str] | None) -> None:
    """Attaches code and parameters to each kernel that was not probed, starting with the rank that
    has the most kernel time."""
    deadline = time.monotonic() + _LAST_START_SECONDS
    for digest in sorted(digests, key=lambda digest: -digest.program.ledger["kernels"]):
        _attach(digest, cubins, pattern, deadline)
