"""Whether a fresh measurement has the predicted winner at half and at twice each break-even size.

Usage: break_even.py PROFILE [CASE...]

The profile must hold CPU comparisons (`gpuwhy bench --race`) that were measured on this machine.

Exits with 1 if a prediction fails, or a case has no break-even. A size at which the verdict says
that either side may win is marked "level", and counts like the others.
"""

import sys
from pathlib import Path
from typing import NamedTuple

from gpuwhy.diagnosis.sweep import sweeps_of

import gpuwhy
from gpuwhy import units
from gpuwhy.cpu.bench.sweep import Sweep, TransferMode
from gpuwhy.record import catalogue, journal, native
from gpuwhy.record.common import work_folder

MODES: tuple[TransferMode, ...] = ("resident", "pinned", "pageable")


class Trial(NamedTuple):
    mode: TransferMode
    size: int
    gpu_wins: bool
    level: bool


def trials_of(sweep: Sweep, most: int) -> list[Trial]:
    trials = []
    for mode in MODES:
        if even := sweep.crossover(mode).size:
            low, high = sweep.level_range(mode, even) or (even, even)
            trials += [
                Trial(mode, size, size > even, low <= size <= high)
                for size in (even // 2, 2 * even)
                if 1 <= size <= most
            ]
    return trials


def measure(variant: str, sizes: set[int], folder: Path) -> dict[int, journal.SweepSample]:
    log = journal.Journal(folder / f"{variant.replace('/', '-')}.jsonl")
    flags = ["--sizes", ",".join(map(str, sizes)), catalogue.benchmark_filter([variant])]
    native.run_bench("race", log, flags)
    return {sample.size: sample for sample in log.all(journal.SweepSample)}


def judge(name: str, trial: Trial, sample: journal.SweepSample | None) -> bool:
    mode, size, gpu_wins, level = trial
    gpu = sample and getattr(sample, mode)
    if not gpu or not sample.good:
        print(f"{name:18}{mode:10}{size:14,}  not measured  MISSED")
        return False
    gpu = gpu if mode == "resident" else sum(gpu.values())
    cpu = min(filter(None, (sample.good, sample.plain)))
    right = (gpu < cpu) == gpu_wins
    print(
        f"{name:18}{mode:10}{size:14,}  GPU {units.seconds(gpu):>9}  CPU {units.seconds(cpu):>9}"
        f"  predicted {'GPU' if gpu_wins else 'CPU'}{', level' * level}{'  MISSED' * (not right)}"
    )
    return right


def main(path: str, names: list[str], folder: Path) -> int:
    profile = gpuwhy.load_profile(path)
    limits = {variant.case_name: variant.max_size for variant in catalogue.list_variants(folder)}
    results = []
    for case in (case for case in profile.cases if not names or case.name in names):
        sweeps = sweeps_of(case, profile)
        if not sweeps or any(sweeps[0][1].crossover(mode).status == "unknown" for mode in MODES):
            print(f"{case.name:18}has an unknown break-even  MISSED")
            results.append(False)
        if sweeps and (trials := trials_of(sweeps[0][1], limits[case.name])):
            samples = measure(sweeps[0][0].id, {trial.size for trial in trials}, folder)
            results += [judge(case.name, trial, samples.get(trial.size)) for trial in trials]
    print(f"{sum(results)} of {len(results)} as predicted")
    return int(not results or not all(results))


if __name__ == "__main__":
    with work_folder() as work:
        sys.exit(main(sys.argv[1], sys.argv[2:], work))
