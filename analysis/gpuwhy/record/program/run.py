"""Records a program: one run to trace it, and more to probe its kernels where that is safe."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.format import Missing, Profile
from gpuwhy.profile.program import Failure
from gpuwhy.record import ceilings, journal, machine, native
from gpuwhy.record.common import COLLECTOR, PROBE_PASSES, Progress, require_work_room, work_folder
from gpuwhy.record.program import injection, kept_code, process, targets
from gpuwhy.record.program.digest import Digest, digest
from gpuwhy.record.program.reruns import Journals, Reruns
from gpuwhy.record.program.stdin import StdinWatch

LONGEST_RERUN_SECONDS = 60
_STDERR = 2


@dataclass(frozen=True)
class RunOptions:
    command: Sequence[str]
    counters: bool = True
    rerun: bool = False
    stop_early: bool = False
    timeout: float | None = None
    kernel: re.Pattern[str] | None = None
    only_range: str | None = None
    #: The NVTX range that does the work of `only_range` on the CPU.
    cpu_range: str | None = None
    #: Send the program's output to stderr, as ours goes to stdout for a machine to read.
    keep_stdout_clean: bool = False


class NothingRecorded(GpuwhyError):
    """The program ran, but left no trace."""

    def __init__(self, message: str, outcome: process.Outcome) -> None:
        super().__init__(message)
        self.outcome = outcome


def program_name(command: Sequence[str]) -> str:
    scripts = [word for word in command[1:] if re.search(r"\.(py|sh)$", word)]
    return " ".join(Path(word).name for word in [command[0], *scripts[:1]])


def _require_trace(journals: list[journal.Journal], outcome: process.Outcome, folder: Path) -> None:
    if any(log.all(journal.Device) for log in journals):
        return
    for problem in journal.missing_in(record for log in journals for record in log.records):
        raise NothingRecorded(f"nothing was traced: {problem.reason}. {problem.remedy}", outcome)
    require_work_room()  # On a disk that filled up, the collector could not even say so.
    try:
        native.run_bench("device", journal.Journal(folder / "device.jsonl"))
    except GpuwhyError as error:
        raise NothingRecorded(f"the program did not use CUDA: {error}", outcome) from None
    how = "never used the GPU" if outcome.ending == "exit" else "was stopped before it used the GPU"
    raise NothingRecorded(
        f"the program {how} (it made no CUDA context), so there is nothing to explain", outcome
    )


def _by_rank(journals: list[journal.Journal]) -> dict[int | None, list[journal.Journal]]:
    ranks: dict[int | None, list[journal.Journal]] = defaultdict(list)
    for log in journals:
        if log.all(journal.Device):
            ranks[log.all(journal.Process)[0].rank].append(log)
    return dict(sorted(ranks.items(), key=lambda item: -1 if item[0] is None else item[0]))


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
        f"the first run took over {LONGEST_RERUN_SECONDS} s": (
            first.seconds >= LONGEST_RERUN_SECONDS
        ),
        "the program read its standard input": read_input,
        "it is one rank of several": injection.own_rank() is not None,
    }
    reason = next((reason for reason, holds in reasons.items() if holds), None)
    if reason is None or options.rerun:
        return None
    return Missing(
        "counters",
        f"{reason}, so it was not run again",
        "Add --rerun to count inside the kernels.",
    )


def _digests(
    journals: list[journal.Journal], first: process.Outcome, options: RunOptions, folder: Path
) -> list[Digest]:
    ranks, digests = _by_rank(journals), []
    for rank, own in ranks.items():
        card_ceilings, missing = ceilings.obtain(own[0].all(journal.Device)[0], folder)
        ends = [end.time for log in own for end in log.all(journal.End)]
        # A launcher outlives its ranks, and would make them all seem equally slow.
        outcome = (
            replace(first, end=max(ends)) if len(ranks) > 1 and len(ends) == len(own) else first
        )
        name = program_name(options.command)
        digests.append(
            digest(own, outcome, name, options.only_range, card_ceilings, options.cpu_range)
        )
        digests[-1].profile.missing += missing
        digests[-1].program.rank = rank
    return digests


def _look_closer(digests: list[Digest], reruns: Reruns, pattern: re.Pattern[str] | None) -> None:
    if faults := _faults(digests):
        if any(fault.kernel is None for fault in faults):
            reruns.find_fault(digests)
        digests[0].profile.missing.append(
            Missing("counters", "a kernel faulted", "Mend that first.")
        )
        return
    chosen = [(one, targets.choose(one.traced, pattern)) for one in digests]
    if any(own for _, own in chosen):
        reruns.probe(chosen)
    elif pattern:
        digests[0].profile.missing.append(
            Missing("counters", "no kernel that can be probed matches --kernel")
        )


def _lack_counters(digests: list[Digest]) -> bool:
    return any(lack.what == "counters" for one in digests for lack in one.profile.missing)


def _check_counters(
    options: RunOptions, folder: Path, progress: Progress
) -> machine.Machine | None:
    """None where the program is not to be run again in any case, or they worked last time."""
    if not options.counters or not (options.rerun or injection.own_rank() is None):
        return None
    checked = None if machine.has_counted() else machine.check(native.part(COLLECTOR), folder)
    if checked and checked.refusal():
        progress.say(
            "the driver gives no counters here, so kernels will be judged by their code. With side"
            " effects, use --no-counters to be sure of one run."
        )
    else:
        progress.say(
            f"the program will run once to be traced, and up to {len(PROBE_PASSES)} more times,"
            " silently, to count inside its kernels. With side effects, use --no-counters."
        )
    return checked


def record_program(
    options: RunOptions, progress: Progress, worth_sampling: Callable[[Profile], Collection[str]]
) -> list[Profile]:
    """One profile, or one for each rank. `worth_sampling` gives the ids of the kernels for which PC
    samples are worth a run, once their counts are known."""
    injection.refuse_other_profilers(options.command)
    with work_folder() as folder:
        checked = _check_counters(options, folder, progress)
        stdin = StdinWatch()
        streams = process.Streams(stdout=_STDERR if options.keep_stdout_clean else None)
        environment = injection.environment("trace", folder, keep_code=True)
        first = process.run(
            options.command, environment, streams, options.timeout, keep_children=True
        )
        read_input = stdin.consumed()
        journals = Journals(folder, "trace").read()
        _require_trace(journals, first, folder)
        progress.step("reading the trace", 0, len(PROBE_PASSES))
        digests = _digests(journals, first, options, folder)

        cards = {device.uuid for log in journals for device in log.all(journal.Device)}
        refusal = checked.refusal(cards) if checked else None
        if obstacle := _why_not_again(options, first, read_input, digests, refusal):
            for one in digests:
                one.profile.missing.append(obstacle)
        else:
            reruns = Reruns(
                options.command,
                folder,
                stdin,
                first,
                options.timeout,
                options.stop_early,
                progress,
                worth_sampling,
            )
            _look_closer(digests, reruns, options.kernel)
            if any(kernel.counters for one in digests for kernel in one.profile.kernels):
                machine.remember_counting()
            elif _lack_counters(digests):
                machine.forget_counting()
        if _lack_counters(digests) and not _faults(digests):
            kept_code.attach(digests, folder / injection.KEPT, options.kernel)
    return [one.profile for one in digests]
