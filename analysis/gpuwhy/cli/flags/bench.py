"""The flags of gpuwhy bench and gpuwhy list."""

import sys

from click import argument, command, option

from gpuwhy.cli.flags.common import exported, flag, reported, saved


@command(context_settings={"ignore_unknown_options": True})
@argument("names", metavar="[FILE.cu]... [CASE[/VARIANT]]...", nargs=-1)
@option("--size", metavar="N", help="Run at this size: 4096, 1e6, 2^20, 10M.")
@option(
    "--race/--no-race",
    "compare_with_cpu",
    default=None,
    help="Compare with the CPU. On by default, unless the whole catalogue is run.",
)
@option(
    "--race-sizes",
    "sweep_sizes",
    metavar="'N N...'",
    multiple=True,
    help="Compare with the CPU at these sizes, instead of a sweep from 100 up.",
)
@flag("--no-counters", "Only check and time; judge kernels by their code.")
@flag("--fresh-ceilings", "Measure the card again.")
@saved("gpuwhy-bench.json.gz")
@reported
@exported
def bench(
    names: tuple[str, ...],
    size: str | None,
    compare_with_cpu: bool | None,
    sweep_sizes: tuple[str, ...],
    no_counters: bool,
    fresh_ceilings: bool,
    output: str,
    no_source: bool,
    **outputs: str | None,
) -> None:
    """Check, time and explain the catalogue, or your own cases.

    Google Benchmark's --benchmark_* flags work too.
    """
    from gpuwhy.cli import bench as command_bench
    from gpuwhy.cli.outputs import Outputs

    options = command_bench.options(
        list(names), size, not no_counters, fresh_ceilings, compare_with_cpu, list(sweep_sizes)
    )
    sys.exit(command_bench.bench(options, output, no_source, Outputs(**outputs)))


@command("list")
@argument("names", metavar="[FILE.cu]... [CASE]...", nargs=-1)
def list_variants(names: tuple[str, ...]) -> None:
    """List the catalogue's variants, or those of your own file."""
    from gpuwhy.cli import bench as command_bench

    command_bench.list_variants(list(names))
