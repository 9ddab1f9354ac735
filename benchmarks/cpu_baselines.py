"""How near each good CPU baseline comes to this CPU's own ceilings. It needs no GPU.

Usage: cpu_baselines.py [CASE...]

Exits with 1 if a streaming case stays under 80% of the memory bandwidth.
"""

import sys

from gpuwhy import units
from gpuwhy.record import catalogue, journal, native
from gpuwhy.record.common import work_folder

#: These do no more than stream their data once. The first three only read, and are held to the
#: ceiling for reading.
READING = ("argmin", "dot", "reduction")
STREAMING = (*READING, "diagonal-solve", "pointwise")
MIN_SHARE = 0.8


def main(names: list[str]) -> int:
    with work_folder() as folder:
        ids = [variant.id for variant in catalogue.select(catalogue.list_variants(folder), names)]
        log = journal.Journal(folder / "cpu.jsonl")
        native.run_bench("cpu-ceilings", log)
        missed = native.run_bench("cpu", log, [catalogue.benchmark_filter(ids)]) != 0
    cpu = log.all(journal.Cpu)[0]
    print(
        f"{cpu.name}, {cpu.threads} threads, {cpu.vectors}: memory"
        f" {units.bandwidth(cpu.memory_read)} reading, {units.bandwidth(cpu.memory_mixed)} mixed;"
        f" FP32 {units.scaled(cpu.fp32_flops, 'FLOP/s')};"
        f" cores free {cpu.availability:.0%} of the time"
    )
    print(f"{'problem of':32}{'size':>14}{'plain':>11}{'good':>11}{'memory':>8}{'FP32':>6}")
    samples = sorted(
        (sample for sample in log.all(journal.SweepSample) if sample.good),
        key=lambda sample: sample.size,
    )
    for scope, sample in sorted({sample.scope: sample for sample in samples}.items()):
        case = scope.partition("/")[0]
        memory = cpu.memory_read if case in READING else max(cpu.memory_read, cpu.memory_mixed)
        share = sample.least_bytes / sample.good / memory
        slow = case in STREAMING and share < MIN_SHARE
        missed |= slow
        print(
            f"{scope:32}{sample.size:14,}{units.seconds(sample.plain) if sample.plain else '':>11}"
            f"{units.seconds(sample.good):>11}{share:8.0%}"
            f"{sample.least_flops / sample.good / cpu.fp32_flops:6.0%}{'  MISSED' * slow}"
        )
    for wrong in log.all(journal.WrongResult):
        print(f"{wrong.scope}: the {wrong.by} baseline is wrong: {wrong.mismatch}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
