"""How a variant of the bench compares with the CPU at one size."""

from dataclasses import dataclass

from gpuwhy.profile.cases import EndToEnd, SweepSample


@dataclass(frozen=True)
class CpuResult:
    """A sample in which both the GPU and the CPU were timed. Times are in seconds."""

    sample: SweepSample
    #: From launch to result, with the data already on the GPU.
    resident: float
    pageable: EndToEnd
    #: The time of the faster CPU baseline.
    cpu: float
    #: If the GPU loses only because of its copies: how many passes over data that stays on the GPU
    #: would make up for them.
    passes_to_repay: int | None = None
    #: The size, with its unit, from which the GPU wins on resident data.
    wins_from: str | None = None

    @property
    def is_too_small(self) -> bool:
        """Whether the CPU would win even against a kernel that took no time."""
        return self.sample.kernel is not None and self.cpu < self.resident - self.sample.kernel
