"""The flags that give a program a CPU baseline to be compared with."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from gpuwhy import units
from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import CPU_TIME, CpuBaseline


@dataclass(frozen=True)
class CpuSide:
    """At most one of these is set."""

    command: str | None
    given: CpuBaseline | None
    range_name: str | None

    @staticmethod
    def asked(
        command: str | None, time: str | None, range_name: str | None, gpu_range: str | None
    ) -> "CpuSide":
        if sum(flag is not None for flag in (command, time, range_name)) > 1:
            raise GpuwhyError("give only one of --cpu, --cpu-time and --cpu-range")
        if command is not None and not command.strip():
            raise GpuwhyError("--cpu needs a command")
        if command and gpu_range is not None:
            raise GpuwhyError(
                "--cpu times a whole process, which is not like a --range: use --cpu-time or"
                " --cpu-range"
            )
        if range_name is not None and (not range_name or gpu_range in (None, range_name)):
            raise GpuwhyError(
                "--cpu-range needs a name, and another range that does the same work on the GPU:"
                " name that with --range"
            )
        given = None if time is None else CpuBaseline("time", units.parse_seconds(time))
        return CpuSide(command, given, range_name)


def against_time(time: str) -> Callable[[Profile], Profile]:
    """A function that makes this time a saved profile's CPU baseline, in place of any other."""
    baseline = CpuBaseline("time", units.parse_seconds(time))

    def adjusted(profile: Profile) -> Profile:
        if profile.program is None:
            raise GpuwhyError("--cpu-time needs a profile of a whole program, from gpuwhy run")
        missing = [entry for entry in profile.missing if entry.what != CPU_TIME]
        return replace(
            profile, program=replace(profile.program, cpu_baseline=baseline), missing=missing
        )

    return adjusted
