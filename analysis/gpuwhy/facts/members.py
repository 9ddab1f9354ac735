"""The cards of a job, each reduced to what is needed to compare it with the others."""

from collections import defaultdict
from dataclasses import dataclass

from gpuwhy.names import short_name
from gpuwhy.profile.communication import Collective
from gpuwhy.profile.format import Device, Profile
from gpuwhy.profile.program import Program
from gpuwhy.profile.types import Location

_MAX_LINES = 30


@dataclass(frozen=True, eq=False)
class Member:
    """One card of one rank."""

    rank: int | None
    device: Device
    card_name: str | None
    #: As in "rank 3" or "card 1".
    label: str
    #: The share of the job that goes to each of its costliest kernels, by name.
    kernels: dict[str, float]
    kernel_sites: dict[str, int | None]
    #: The share for which each of the host's lines leaves the card idle, and that line's site.
    idle_lines: dict[Location | None, tuple[float, int | None]]

    @property
    def collectives(self) -> list[Collective]:
        return self.device.communication.collectives if self.device.communication else []

    def share(self, seconds: float) -> float:
        return seconds / (self.device.job_seconds or 1)

    @property
    def computing(self) -> float:
        """This and the next two are shares of the job, which sum to 1."""
        return self.share(self.device.compute_seconds)

    @property
    def exposed(self) -> float:
        return self.share(sum(collective.exposed_seconds for collective in self.collectives))

    @property
    def idle(self) -> float:
        return max(1 - self.computing - self.exposed, 0)


def _idle_lines(
    program: Program, seconds: float
) -> dict[Location | None, tuple[float, int | None]]:
    job = program.job
    shares: dict[Location | None, float] = defaultdict(float)
    sites: dict[Location | None, int | None] = {}
    for calls in job.calls if job and job.loops else program.calls:
        before = calls.lead_site if calls.lead_sampled else calls.site
        for site, idle in ((before, calls.lead_idle_seconds), (calls.site, calls.exposed_seconds)):
            location = None if site is None else program.sites[site].location
            shares[location] += idle / seconds
            sites.setdefault(location, site)
    costliest = sorted(shares, key=lambda location: -shares[location])[:_MAX_LINES]
    return {location: (shares[location], sites[location]) for location in costliest}


def members_of(profile: Profile) -> list[Member]:
    program = profile.program
    if program is None:
        return []
    # A profile that does not tell its cards apart counts as of one.
    running = program.ledger.get("kernels", 0)
    devices = profile.devices or [Device(0, running, 0, 0, 0)] * bool(profile.kernels)
    by_id, members = {kernel.id: kernel for kernel in profile.kernels}, []
    for device in devices:
        seconds, card = device.job_seconds or 1, device.card or profile.card
        kernels: dict[str, float] = defaultdict(float)
        sites: dict[str, int | None] = {}
        for id, own in device.kernels.items():
            name = short_name(by_id[id].name)
            kernels[name] += own / seconds
            sites.setdefault(name, by_id[id].site)
        parts = [f"rank {program.rank}"] * (program.rank is not None)
        parts += [f"card {device.index}"] * (len(devices) > 1 or not parts)
        has_lines = device.communication and not device.of_other_process
        lines = _idle_lines(program, seconds) if has_lines else {}
        model = card.name if card else None
        members.append(Member(program.rank, device, model, ", ".join(parts), kernels, sites, lines))
    return members
