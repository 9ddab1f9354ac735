"""Reads and diagnoses the files that a command is given."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gpuwhy import inputs
from gpuwhy.diagnosis.diagnose import diagnose
from gpuwhy.diagnosis.ranks import diagnose_ranks
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.hardware.cards import card_named
from gpuwhy.inputs.jobs import JobFiles
from gpuwhy.profile.format import Profile

#: A file of this many bytes takes a second or more, if it is compressed.
_LARGE = 4 * 2**20


def _size(files: Sequence[Path]) -> int:
    try:
        return sum(file.stat().st_size for file in files)
    except OSError:  # Reading the file will say what is wrong.
        return 0


def diagnose_files(
    files: Sequence[Path],
    decimal: str | None,
    card: str | None,
    adjust: Callable[[Profile], Profile] = lambda profile: profile,
) -> Diagnosis:
    """Several files are the ranks of one job."""
    named = card_named(card) if card else None  # A wrong name is refused before any long work.
    if len(files) == 1 and _size(files) < _LARGE:
        diagnosis = diagnose(adjust(inputs.read(files[0], decimal, card=card)))
    else:
        diagnosis = _with_progress(files, decimal, card, adjust)
    if named and diagnosis.profile.card != named:
        diagnosis.result.warnings.append(
            "--card was not used, as it is only for another profiler's trace"
        )
    return diagnosis


def _with_progress(
    files: Sequence[Path],
    decimal: str | None,
    card: str | None,
    adjust: Callable[[Profile], Profile],
) -> Diagnosis:
    from gpuwhy.cli.progress import ProgressBar  # It is slow to import.

    with ProgressBar(quiet_in_a_log=_size(files) < _LARGE) as progress:
        job = JobFiles(files, decimal, card, progress)
        profiles = map(adjust, job.each())
        if len(files) == 1:
            return diagnose(next(profiles))
        diagnosis = diagnose_ranks(profiles, lambda rank: adjust(job.of_rank(rank)))
    diagnosis.result.warnings += job.warnings
    return diagnosis
