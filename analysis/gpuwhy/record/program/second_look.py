"""What follows a program's first run: its profiles, and counters for them where that is safe."""

import re
from pathlib import Path

from gpuwhy.profile.format import Missing
from gpuwhy.profile.program import Failure
from gpuwhy.record import ceilings, journal, machine
from gpuwhy.record.common import PROBE_PASSES, Progress
from gpuwhy.record.disassemble import Cubins
from gpuwhy.record.program import injection, kept_code, process, ranks, signals, snapshots, targets
from gpuwhy.record.program.digest import Digest
from gpuwhy.record.program.first_profiles import digests_of, require_trace
from gpuwhy.record.program.late_capture import LateCapture
from gpuwhy.record.program.options import (
    MAX_RERUN_SECONDS,
    Recording,
    RunOptions,
)
from gpuwhy.record.program.probe_runs import RERUN_REMEDY
from gpuwhy.record.program.recapture import Recapture
from gpuwhy.record.program.reruns import Reruns
from gpuwhy.record.program.stdin import StdinWatch
from gpuwhy.record.program.supervisor import Supervisor


def _faults(digests: list[Digest]) -> list[Failure]:
    return [failure for one in digests for failure in one.program.failures if failure.fault]


def _why_not_again(
    options: RunOptions,
    first: process.Outcome,
    read_input: bool,
    digests: list[Digest],
    refusal: Missing | None,
) -> Missing | None:
    if not options.counters:
        return Missing(
            "counters", "--no-counters was given", "Run without it to count inside the kernels."
        )
    if refusal and not _faults(digests):
        return refusal
    if first.ending == "interrupt":
        return Missing(
            "counters",
            "the first run was interrupted",
            "Let it finish, or use --timeout with --rerun --stop-early.",
        )
    reasons = {
        "the program did not end normally": (
            not _faults(digests)
            and (first.status != 0 or not all(d.profile.complete for d in digests))
        ),
        f"the first run took over {MAX_RERUN_SECONDS} s": (first.seconds >= MAX_RERUN_SECONDS),
        "the program read its standard input": read_input,
        "it is one rank of several": ranks.has_other_ranks(),
        "the program was sent a signal": first.was_signalled,
    }
    reason = next((reason for reason, holds in reasons.items() if holds), None)
    if reason is None or options.rerun:
        return None
    return Missing(
        "counters",
        f"{reason}, so it was not run again",
        RERUN_REMEDY,
    )


def _why_not_prove(
    options: RunOptions, first: process.Outcome, read_input: bool, digests: list[Digest]
) -> Missing | None:
    if _faults(digests) or len(digests) > 1:
        return Missing("proofs", "they need a program of one rank, whose kernels do not fault")
    obstacle = _why_not_again(options, first, read_input, digests, None)
    return Missing("proofs", obstacle.reason, obstacle.remedy) if obstacle else None


def _why_needless(options: RunOptions, digests: list[Digest]) -> Missing | None:
    """Counters take several times as long as the run, and say little of a framework's kernels."""
    for one in digests:
        has_operators = bool(one.program.job and one.program.job.operators)
        is_framework = has_operators and targets.are_all_in_libraries(one.traced)
        if not (is_framework and options.is_explained and options.is_explained(one.profile)):
            return None
    return Missing(
        "counters",
        "the operators already show what to fix, and the costly kernels are all a library's, so"
        " the program was not run again",
        "Add --counters to read them.",
    )


def _look_closer(
    digests: list[Digest], reruns: Reruns, pattern: re.Pattern[str] | None, kept: Cubins
) -> None:
    if faults := _faults(digests):
        if any(fault.kernel is None for fault in faults):
            reruns.find_fault(digests)
        digests[0].profile.missing.append(
            Missing("counters", "a kernel faulted", "Fix that first.")
        )
        return
    chosen = [(one, targets.choose(one.traced, pattern)) for one in digests]
    if any(own for _, own in chosen):
        reruns.probe(chosen, pattern is not None, kept)
    elif pattern:
        digests[0].profile.missing.append(
            Missing("counters", "no kernel that can be probed matches --kernel")
        )


def _remember_whether_counters_work(digests: list[Digest]) -> None:
    if any(kernel.counters for one in digests for kernel in one.profile.kernels):
        machine.remember_counting()
    elif any(lack.what == "counters" for one in digests for lack in one.profile.missing):
        machine.forget_counting()


def _from_saved_launches(obstacle: Missing, names: list[str]) -> Missing:
    if not names:
        return obstacle
    reason = f"{obstacle.reason}; {', '.join(names)} got them from a saved launch"
    return Missing("counters for every kernel", reason, obstacle.remedy)


def finish(
    options: RunOptions,
    folder: Path,
    first: process.Outcome,
    stdin: StdinWatch,
    checked: machine.Machine | None,
    late: LateCapture | None,
    kept: Cubins,
    progress: Progress,
) -> Recording:
    read_input, status = stdin.consumed(), first.exit_status
    journals = journal.Journals(folder, "trace").read()
    require_trace(journals, first, folder)
    progress.step("reading the trace", 0, len(PROBE_PASSES))
    digests = digests_of(
        journals, first, options, kept.launchers(), lambda card: ceilings.obtain(card, folder)
    )

    cards = {device.uuid for log in journals for device in log.all(journal.Device)}
    refusal = checked.refusal(cards) if checked else None
    obstacle = _why_not_again(options, first, read_input, digests, refusal)
    obstacle = obstacle or (None if _faults(digests) else _why_needless(options, digests))
    with signals.caught() as inbox:
        supervisor = Supervisor(options.command, folder, stdin, inbox, not options.rerun)
        if not obstacle:
            reruns = Reruns(supervisor, first, options.timeout, options.stop_early, progress)
            _look_closer(digests, reruns, options.kernel, kept)
            _remember_whether_counters_work(digests)
        elif late and first.ending in ("exit", "timeout") and not _faults(digests):
            names = late.probe(digests, progress, supervisor.is_interrupted)
            obstacle = _from_saved_launches(obstacle, names)
        if supervisor.is_interrupted() and supervisor.interrupt:
            status = process.BY_SIGNAL + supervisor.interrupt
    for one in digests:
        one.profile.missing += filter(None, [obstacle])
    if not _faults(digests):
        kept_code.attach(digests, kept, options.kernel)
        snapshots.attach(digests, folder / injection.SNAPSHOTS)
    if options.prove and status == first.exit_status:
        obstacle = _why_not_prove(options, first, read_input, digests)
        digests[0].profile.missing += filter(None, [obstacle])
        with signals.caught() as inbox:
            supervisor = Supervisor(options.command, folder, stdin, inbox, not options.rerun)
            if not obstacle:
                recapture = Recapture(supervisor, first, options.stop_early, progress)
                options.prove(digests[0].profile, recapture)
            if supervisor.is_interrupted() and supervisor.interrupt:
                status = process.BY_SIGNAL + supervisor.interrupt
    return Recording([one.profile for one in digests], status)
