"""Compare a profile's figures and findings with those through Nsight Compute, on this card.

Usage: against_ncu.py PROFILE [CASE...]

Exits with 1 unless times agree within 5% for kernels of 50 us or more, DRAM bytes within 5% where
the data is at least four times the L2, and requested global sectors exactly; and unless
`gpuwhy ncu` gives each variant the same first finding. Those are printed as a Markdown table.
"""

import csv
import json
import subprocess
import sys
import tempfile

import gpuwhy
from gpuwhy.profile.io import load
from gpuwhy.record import catalogue, native

TOLERANCE = 0.05
SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum"
METRICS = {
    "time": ["gpu__time_duration.sum"],
    "DRAM bytes": ["dram__bytes_read.sum", "dram__bytes_write.sum"],
    "sectors": [SECTORS.format("ld"), SECTORS.format("st")],
}


def ncu_launches(ids: list[str]) -> list[dict[str, str]]:
    metrics = ",".join(name for names in METRICS.values() for name in names)
    command = ["ncu", "--clock-control=none", "--nvtx", "--csv", "--page=raw", "--print-units=base"]
    command += [f"--metrics={metrics}", str(native.part("gpuwhy-bench")), "--pass=once"]
    output = subprocess.run(
        [*command, catalogue.benchmark_filter(ids)], capture_output=True, text=True, check=True
    ).stdout
    return list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))[1:]


def first_findings(result: dict) -> dict[str, str]:
    """Under Nsight Compute, no result is checked and nothing is compared with the CPU."""
    findings = [f for f in result["findings"] if f["rule"] not in ("wrong-result", "too-small")]
    return {finding["variant"]: finding["rule"] for finding in reversed(findings)}


def findings_agree(profile, ids: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "gpuwhy", "ncu", "--json", "-", *ids]
        output = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    ours = first_findings(gpuwhy.diagnose(profile).to_dict())
    theirs = first_findings(json.loads(output))
    print("| Variant | gpuwhy bench | gpuwhy ncu |\n| --- | --- | --- |")
    for id in ids:
        print(f"| `{id}` | {ours.get(id, 'none')} | {theirs.get(id, 'none')} |")
    same = sum(ours.get(id) == theirs.get(id) for id in ids)
    print(f"first findings: the same for {same} of {len(ids)} variants")
    return same == len(ids)


def main(path: str, *cases: str) -> int:
    profile = load(path)
    variants = [v for v in profile.variants if v.timing and (not cases or v.case in cases)]
    launches = ncu_launches([variant.id for variant in variants])
    errors: dict[str, dict[str, float]] = {name: {} for name in METRICS}
    for variant in variants:
        kernel = max(
            (k for k in profile.kernels if k.variant == variant.id), key=lambda k: k.total_seconds
        )
        theirs = next(
            row
            for row in launches
            if any(f":{variant.id}:" in cell for cell in row.values())
            and row["Grid Size"] == str(kernel.launch.grid)
        )
        counters = kernel.counters
        ours = {"sectors": counters["global_load_sectors"] + counters["global_store_sectors"]}
        if kernel.typical_seconds >= 50e-6:
            ours["time"] = 1e9 * kernel.typical_seconds
        if variant.timing.least_bytes >= 4 * profile.card.l2_bytes:
            ours["DRAM bytes"] = counters["dram_read_bytes"] + counters["dram_write_bytes"]
        for name, value in ours.items():
            reference = sum(float(theirs[metric].replace(",", "")) for metric in METRICS[name])
            errors[name][variant.id] = abs(value - reference) / max(reference, 1)

    failed = False
    for name, by_variant in errors.items():
        allowed = 0 if name == "sectors" else TOLERANCE
        beyond = {id: f"{error:.2%}" for id, error in by_variant.items() if error > allowed}
        print(
            f"{name}: {len(by_variant)} kernels, worst {max(by_variant.values(), default=0):.2%}",
            beyond or "",
        )
        failed |= bool(beyond)
    agree = findings_agree(profile, [variant.id for variant in variants])
    return int(failed or not agree)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
