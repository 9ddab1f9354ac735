"""Gives the hot kernels that no probe reached the code and parameters that the first run kept."""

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
# A sample whose time is within the first factor of the typical launch's stands for that launch.
# One within the second takes its place, and one beyond it did other work.
_SAME_WORK, _LIKE_WORK = 1.1, 2


def _agreed(samples: list[list[Parameter]]) -> list[Parameter]:
    """Those that never change, as when a graph is updated with only a new step number. Small
    parameters share a word, which is known only as a whole."""
    first, *others = samples
    changing = {p.offset // 4 for p in first if any(p not in other for other in others)}
    return [p for p in first if p.offset // 4 not in changing]


def _sample_of(traced: Traced, samples: Sequence[Sample]) -> journal.Probed:
    """The record that best describes the kernel's typical launch."""
    kernel = traced.kernel
    blank = journal.Probed("", traced.launch, [], None, {}, [], [], None)

    def distance(sample: Sample) -> float:
        ratio = sample.seconds / kernel.typical_seconds
        return max(ratio, 1 / ratio)

    if timed := [sample for sample in samples if sample.ran == traced.launch]:
        nearest = min(timed, key=distance)
        if distance(nearest) > _LIKE_WORK:
            return replace(nearest.probed, parameters=[])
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
    least = _ALWAYS_SHARE * sum(traced.kernel.total_seconds for traced in digest.traced)

    def is_worth_it(kernel: Kernel) -> bool:
        matters = not kernel.library and kernel.total_seconds >= least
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
    """To each kernel that no probe reached. Of several ranks, the busiest comes first."""
    deadline = time.monotonic() + _LAST_START_SECONDS
    for digest in sorted(digests, key=lambda digest: -digest.program.ledger["kernels"]):
        _attach(digest, cubins, pattern, deadline)
