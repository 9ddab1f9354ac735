"""Diagnoses the ranks of one job together."""

from collections.abc import Callable, Iterable

from gpuwhy.diagnosis.diagnose import diagnose
from gpuwhy.diagnosis.result import Diagnosis, RankRow
from gpuwhy.errors import GpuwhyError
from gpuwhy.facts.members import Member, members_of
from gpuwhy.facts.program import ProgramTimes
from gpuwhy.facts.several_cards import Ranks
from gpuwhy.profile.format import Profile


def diagnose_ranks(profiles: Iterable[Profile], of_rank: Callable[[int], Profile]) -> Diagnosis:
    """Explains the rank that the others wait for, or else the slowest, and lists them all. It holds
    on to no profile, and asks `of_rank` for the one to explain."""
    rows: dict[int | None, RankRow] = {}
    members: list[Member] = []
    is_complete = True
    for profile in profiles:
        program = profile.program
        if program is None or program.rank is None or program.rank in rows:
            raise GpuwhyError(
                "several profiles can be merged only if each is another rank of one job: give one"
                " at a time"
            )
        steady, kernels = (
            ProgramTimes(program, profile.kernels).steady,
            program.ledger.get("kernels", 0),
        )
        rows[program.rank] = RankRow(program.rank, program.wall_seconds, steady, kernels, False)
        is_complete &= profile.complete
        members += members_of(profile)
    ranks = Ranks(sorted(members, key=lambda member: member.rank or 0))
    for member in (member for member in members if member.collectives):
        row, seconds = rows[member.rank], member.device.job_seconds
        row.exposed_seconds = member.exposed * seconds
        row.wait_seconds = ranks.waiting(member) * seconds if member in ranks.waits else None
    slowest = max(rows.values(), key=lambda row: (row.steady_seconds, -row.rank))
    explained = rows[ranks.late[0].rank] if ranks.late else slowest
    explained.explained = True
    diagnosis = diagnose(of_rank(explained.rank), ranks)
    diagnosis.result.ranks = sorted(rows.values(), key=lambda row: row.rank)
    diagnosis.result.complete = is_complete
    return diagnosis
