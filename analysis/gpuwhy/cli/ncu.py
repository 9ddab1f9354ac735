"""gpuwhy ncu."""

import datetime
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from gpuwhy import inputs
from gpuwhy.cli import saving
from gpuwhy.cli.console import say
from gpuwhy.cli.outputs import Outputs
from gpuwhy.diagnosis.diagnose import diagnose
from gpuwhy.errors import GpuwhyError
from gpuwhy.files import write_atomically
from gpuwhy.profile.cases import Variant
from gpuwhy.profile.format import Missing, Profile
from gpuwhy.record import catalogue, native
from gpuwhy.record import ncu as nsight
from gpuwhy.record.common import work_folder


@dataclass(frozen=True)
class Job:
    program: list[str]
    #: The catalogue's variants that the program launches.
    variants: list[Variant]
    kernel: str | None
    launches: int | None

    def arguments(self, report: Path) -> list[str]:
        return nsight.arguments(str(report), self.program, self.kernel, self.launches)


def job(
    names: list[str],
    program: list[str] | None,
    kernel: str | None,
    launches: int | None,
    only_printed: bool,
) -> Job:
    if names and program is not None:
        raise GpuwhyError("give either cases or `-- PROGRAM`, and not both")
    if not names:
        if not program and not only_printed:
            raise GpuwhyError("name a case, as `gpuwhy list` shows them, or give `-- PROGRAM`")
        if program and not only_printed and not shutil.which(program[0]):
            raise GpuwhyError(f"cannot run {program[0]}: there is no such program")
        return Job(program or ["PROGRAM"], [], kernel, launches)
    with work_folder() as folder:
        listed = catalogue.select(catalogue.list_variants(folder), names)
    harness = [str(native.part("gpuwhy-bench")), "--pass=once"]
    return Job(
        [*harness, catalogue.benchmark_filter([entry.id for entry in listed])],
        [Variant(v.case_name, v.name, v.size, v.idea, peer=v.peer) for v in listed],
        kernel,
        launches,
    )


def _report_beside(profile_path: str) -> Path:
    path = Path(profile_path)
    if path.is_char_device() or not path.name:
        return Path("gpuwhy-ncu.ncu-rep")
    return path.with_name(path.name.removesuffix(".gz").removesuffix(".json") + ".ncu-rep")


def print_command(job: Job, profile_path: str) -> None:
    report = _report_beside(profile_path)
    print(shlex.join(["ncu", *job.arguments(report)]))
    say(f"run that, and then: gpuwhy report {shlex.quote(str(report))}")


def _read(ncu: str, report: Path, job: Job) -> Profile:
    try:
        return inputs.read(report, variants=job.variants)
    except GpuwhyError:  # The module may be absent, or older than this ncu.
        page = report.with_name("raw.csv")
        nsight.export(ncu, report, page)
        profile = inputs.read(page, variants=job.variants)
    reason = "NVIDIA's reader of reports is not installed, or is older than ncu"
    profile.missing = [m for m in profile.missing if m.what not in ("instructions", "roofline")]
    profile.missing.append(Missing("instructions", reason, "run `pip install -U ncu-report`"))
    return profile


def ncu(job: Job, profile_path: str, no_source: bool, outputs: Outputs) -> int:
    kept = _report_beside(profile_path)
    saving.check_outputs(profile_path, outputs, job.program, ncu_report=kept)
    tool = nsight.find()
    # An earlier report is replaced only once there is a new one.
    with work_folder() as folder:
        command = [tool, *job.arguments(folder / "report.ncu-rep")]
        status = nsight.run(command, outputs.takes_stdout or bool(job.variants))
        report = next(folder.glob("report.ncu-rep*"), None)
        if report is None:
            raise GpuwhyError(
                f"ncu profiled no kernel, and ended with status {status}: its own messages, above,"
                " say why"
            )
        kept = kept.with_suffix(report.suffix)
        write_atomically(kept, report.read_bytes())
        say(f"kept Nsight Compute's report as {kept}")
        profile = _read(tool, report, job)
    profile.recorded = datetime.date.today().isoformat()
    if status:
        profile.complete = False
        profile.missing.append(Missing("the end of the run", f"ncu ended with status {status}"))
    saving.save(profile, profile_path, no_source)
    outputs.deliver(diagnose(profile))
    return status
