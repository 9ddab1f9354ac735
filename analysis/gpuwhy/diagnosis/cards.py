"""Lists a job's cards, and the communication of the rank that is explained."""

from collections.abc import Iterator

from gpuwhy.diagnosis.result import CollectiveRow, CommunicationRow, DeviceRow, Result
from gpuwhy.facts.several_cards import Exchanges, Ranks
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Program


def _collectives(exchanges: Exchanges, program: Program) -> Iterator[CollectiveRow]:
    for number, own in enumerate(exchanges.collectives):
        location = None if own.site is None else program.sites[own.site].location
        yield CollectiveRow(
            name=own.message.name,
            bytes=own.message.bytes,
            ranks=own.message.ranks,
            calls=own.calls,
            seconds=own.seconds,
            exposed_seconds=own.exposed_seconds,
            transfer_seconds=exchanges.transfer(number),
            bytes_per_second=exchanges.bandwidth(number),
            operator=own.operator,
            file=location.file if location else None,
            line=location.line if location else None,
        )


def add_to(
    result: Result, profile: Profile, program: Program, ranks: Ranks, exchanges: Exchanges | None
) -> None:
    result.devices = [
        DeviceRow(
            index=m.device.index, name=m.card_name, busy_seconds=m.device.busy_seconds, rank=m.rank
        )
        for m in ranks.members
    ]
    if totals := [device.communication for device in profile.devices if device.communication]:
        result.communication = CommunicationRow(
            seconds=sum(own.seconds for own in totals),
            exposed_seconds=sum(own.exposed_seconds for own in totals),
            wait_seconds=sum(exchanges.waits.waiting) if exchanges and exchanges.waits else None,
            collectives=list(_collectives(exchanges, program)) if exchanges else [],
        )
    given = len({member.rank for member in ranks.members})
    if program.rank is not None and given < (program.world_size or 0):
        result.warnings.append(
            f"this covers {given:,} of the job's {program.world_size:,} ranks, and one that is"
            " missing may hold the others up. Give `gpuwhy report` the files of them all"
        )
    if any(device.of_other_process for device in profile.devices):
        own = ", ".join(str(d.index) for d in profile.devices if not d.of_other_process)
        result.warnings.append(
            f"several processes ran on cards of their own. The loop, the time breakdown and the"
            f" gains are those of the one on card {own}; the kernels' totals are of them all"
        )
