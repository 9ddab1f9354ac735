"""Whether a fresh measurement has the predicted winner at half and at twice each break-even size.

Usage: break_even.py PROFILE [CASE...]

The profile must hold CPU comparisons (`gpuwhy bench --race`) that were measured on this machine.

Exits with 1 if a prediction fails, or a case has no break-even. A size at which the verdict says
that either side may win is marked "level", and counts like the others.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import gpuwhy
from gpuwhy import units
from gpuwhy.diagnosis.race import races_of
from gpuwhy.model.race import Race, Way
from gpuwhy.record import catalogue, journal, native
from gpuwhy.record.common import work_folder

WAYS: tuple[Way, ...] = ("resident", "pinned", "pageable")


class Trial(NamedTuple):
    way: Way
    size: int
    gpu_wins: bool
    level: bool


def trials_of(race: Race, most: int) -> list[Trial]:
    trials = []
    for way in WAYS:
        if even := race.meeting(way).size:
            low, high = race.level_range(way, even) or (even, even)
            trials += [
                Trial(way, size, size > even, low <= size <= high)
                for size in (even // 2, 2 * even)
                if 1 <= size <= most
            ]
    return trials


def measure(variant: str, sizes: set[int], folder: Path) -> dict[int, journal.Lap]:
    log = journal.Journal(folder / f"{variant.replace('/', '-')}.jsonl")
    flags = ["--sizes", ",".join(map(str, sizes)), catalogue.benchmark_filter([variant])]
    native.run_bench("race", log, flags)
    return {lap.size: lap for lap in log.all(journal.Lap)}


def judge(name: str, trial: Trial, lap: journal.Lap | None) -> bool:
    way, size, gpu_wins, level = trial
    gpu = lap and getattr(lap, way)
    if not gpu or not lap.good:
        print(f"{name:18}{way:10}{size:14,}  not measured  MISSED")
        return False
    gpu = gpu if way == "resident" else sum(gpu.values())
    cpu = min(filter(None, (lap.good, lap.plain)))
    right = (gpu < cpu) == gpu_wins
    print(
        f"{name:18}{way:10}{size:14,}  GPU {units.seconds(gpu):>9}  CPU {units.seconds(cpu):>9}"
        f"  predicted {'GPU' if gpu_wins else 'CPU'}{', level' * level}{'  MISSED' * (not right)}"
    )
    return right


def main(path: str, names: list[str], folder: Path) -> int:
    profile = gpuwhy.load_profile(path)
    limits = {variant.case_name: variant.max_size for variant in catalogue.list_variants(folder)}
    results = []
    for case in (case for case in profile.cases if not names or case.name in names):
        races = races_of(case, profile)
        if not races or any(races[0][1].meeting(way).status == "unknown" for way in WAYS):
            print(f"{case.name:18}has an unknown break-even  MISSED")
            results.append(False)
        if races and (trials := trials_of(races[0][1], limits[case.name])):
            laps = measure(races[0][0].id, {trial.size for trial in trials}, folder)
            results += [judge(case.name, trial, laps.get(trial.size)) for trial in trials]
    print(f"{sum(results)} of {len(results)} as predicted")
    return int(not results or not all(results))


if __name__ == "__main__":
    with work_folder() as work:
        sys.exit(main(sys.argv[1], sys.argv[2:], work))
