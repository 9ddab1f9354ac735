"""gpuwhy bench, and gpuwhy list."""

import re
from pathlib import Path

from gpuwhy import units
from gpuwhy.cli import saving
from gpuwhy.cli.console import console, say
from gpuwhy.cli.outputs import Outputs
from gpuwhy.cli.progress import ProgressBar
from gpuwhy.diagnosis.diagnose import diagnose
from gpuwhy.diagnosis.variants import failed_checks
from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.cases import MAX_SWEEP_SIZES
from gpuwhy.record import catalogue, own_case
from gpuwhy.record.bench import BenchOptions, record_bench
from gpuwhy.record.common import work_folder
from gpuwhy.report.terminal import table, text

CHECK_FAILED = 1
INTERRUPTED = 130


def _files_and_names(words: list[str]) -> tuple[list[Path], list[str]]:
    files = dict.fromkeys(Path(word) for word in words if own_case.is_file(word))
    return list(files), [word for word in words if not own_case.is_file(word)]


def _sizes_in(word: str) -> list[int]:
    """Commas separate sizes, unless they mark thousands, as in 1,000,000 and 1,048,576."""
    pieces = word.split(",")
    padded = any(piece.startswith("0") and piece.isdecimal() for piece in pieces)
    if re.fullmatch(r"\d{1,3}(,\d{3})+", word) and not padded:
        raise GpuwhyError(
            f"{word} could be one size or {len(pieces)}: write {''.join(pieces)}, or put spaces"
            " between the sizes"
        )
    return [units.parse_size(piece) for piece in ([word] if padded else pieces)]


def parse_sizes(texts: list[str]) -> list[int]:
    words = [word for text in texts for word in text.split() or [text]]
    sizes = sorted({size for word in words for size in _sizes_in(word.removesuffix(","))})
    if len(sizes) > MAX_SWEEP_SIZES:
        raise GpuwhyError(f"--race-sizes takes at most {MAX_SWEEP_SIZES} sizes")
    return sizes


def options(
    words: list[str],
    size: str | None,
    counters: bool,
    fresh_ceilings: bool,
    compare_with_cpu: bool | None,
    sizes: list[str],
) -> BenchOptions:
    flags = [word for word in words if word.startswith("-")]
    for flag in flags:
        if not flag.startswith("--benchmark_"):
            raise GpuwhyError(f"bench has no option {flag}: see gpuwhy bench --help")
    if sizes and compare_with_cpu is False:
        raise GpuwhyError("--race-sizes cannot go with --no-race")
    files, names = _files_and_names([word for word in words if word not in flags])
    if compare_with_cpu is None:
        compare_with_cpu = bool(files or names or sizes)
    return BenchOptions(
        names,
        None if size is None else units.parse_size(size),
        counters,
        fresh_ceilings,
        flags,
        files,
        compare_with_cpu=compare_with_cpu,
        sweep_sizes=parse_sizes(sizes),
    )


def bench(options: BenchOptions, profile_path: str, no_source: bool, outputs: Outputs) -> int:
    saving.check_outputs(profile_path, outputs, inputs=options.files)
    with ProgressBar() as progress:
        profile = record_bench(options, progress)
    saving.save(profile, profile_path, no_source)
    outputs.deliver(diagnose(profile))
    failures = failed_checks(profile)
    for failure in failures:
        say(failure, "failed")
    if not profile.complete:
        return INTERRUPTED
    return CHECK_FAILED if failures else 0


def list_variants(words: list[str]) -> None:
    files, names = _files_and_names(words)
    with work_folder() as folder:
        listed = catalogue.list_variants(folder, program=own_case.program_of(files, folder))
    variants = catalogue.select(listed, names)
    out = console()
    for case in dict.fromkeys(variant.case_name for variant in variants):
        own = [variant for variant in variants if variant.case_name == case]
        _, size = max((not variant.own_size, variant.size) for variant in own)
        question = f": {own[0].question}" if own[0].question else ""
        out.print(text(case, "bold") + text(f" ({units.count(size)} {own[0].unit}){question}"))
        out.print(table([(variant.id, variant.idea) for variant in own]))
