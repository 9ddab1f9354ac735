"""The kernels in an executable, library, object or cubin. Nothing in the file is run."""

import os
import re
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from msgspec.structs import replace

from gpuwhy import __version__
from gpuwhy.errors import GpuwhyError
from gpuwhy.names import header_library, kernel_name, short_name
from gpuwhy.profile.binary import BinaryProfile, CompiledKernel, Reason
from gpuwhy.profile.format import MAX_INSTRUCTIONS, Code
from gpuwhy.profile.types import Launch, Location
from gpuwhy.record import kernels, native
from gpuwhy.record.common import work_folder
from gpuwhy.record.disassemble import Cubin
from gpuwhy.record.listing import Listing
from gpuwhy.record.modules import modules
from gpuwhy.record.selection import OLDEST_ARCHITECTURE, Selection

MAX_KERNELS = 1000

_RESERVED_SHARED = 1024
_PROGRESS_SECONDS = 0.2

#: A progress callback, given the name of the stage, the amount done and the total.
Step = Callable[[str, int, int], None]
_Read = tuple[CompiledKernel, Code] | Reason


def _too_many(path: Path, selection: Selection) -> GpuwhyError:
    names = (short_name(kernel_name(symbols[0])) for _, symbols in selection.chosen)
    examples = " and ".join(list(dict.fromkeys(names))[:2])
    which = " that match" if selection.include else ""
    return GpuwhyError(
        f"{path} holds more kernels{which} than the limit of {MAX_KERNELS:,}, such as {examples}:"
        " pick fewer with --kernel"
    )


def _select(path: Path, selection: Selection, step: Step) -> None:
    """Adds the file's modules to `selection`. Refuses as soon as there are too many kernels, which
    in a large library is long before the end of the file."""
    found = modules(path, selection.folder, lambda *done: step("listing kernels", *done))
    try:
        for module in found:
            selection.add(module)
            if selection.count > MAX_KERNELS:
                raise _too_many(path, selection)
    except ValueError:
        raise GpuwhyError(f"{path} is cut off or damaged") from None


def _require_kernels(path: Path, selection: Selection) -> None:
    wanted, present = selection.architecture, selection.present
    if wanted and present and wanted not in present:
        held = ", ".join(f"sm_{number}" for number in sorted(present))
        raise GpuwhyError(f"{path} holds no code for sm_{wanted}; it has {held}")
    if selection.count or selection.left_out:
        return
    if selection.include:
        raise GpuwhyError(f"{path} holds no kernel that matches {selection.include.pattern!r}")
    if selection.opaque_modules:
        return
    if selection.exclude:
        raise GpuwhyError(f"{path} holds no kernel that --exclude leaves")
    if present:
        raise GpuwhyError(f"{path} holds no kernel but only device functions or data")
    raise GpuwhyError(
        f"{path} holds no device code that can be read. For kernels compiled at run time, use"
        " `gpuwhy run`"
    )


def _locate(file: str, line: int) -> Location:
    """A source location, relative to the current folder if the file lies under it."""
    path = Path(os.path.normpath(file))
    return Location(
        str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path), line
    )


def _compiled(symbol: str, cubin: Cubin, listing: Listing | None) -> _Read:
    if listing is None:
        return "not-disassembled"
    if len(listing.instructions) > MAX_INSTRUCTIONS:
        return "too-long"
    name, own = kernel_name(symbol), cubin.kernels[symbol]
    has_reserve = cubin.architecture >= 90 and own.shared >= _RESERVED_SHARED
    shared = own.shared - has_reserve * _RESERVED_SHARED
    kernel = CompiledKernel(
        id="", name=name, launches=0, library=header_library(name),
        launch=Launch((0, 0, 0), (0, 0, 0), own.registers, shared, local_bytes=own.stack),
        architecture=cubin.architecture, max_threads=own.max_threads or None,
        parameter_sizes=own.parameters,
    )  # fmt: skip
    return kernel, kernels.code_of(listing, _locate)


def _disassemble(selection: Selection, step: Step) -> list[tuple[str, _Read]]:
    """Each chosen symbol, with its kernel or the reason that there is none."""
    nvdisasm = native.nvdisasm()
    if not nvdisasm:
        raise GpuwhyError("nvdisasm was not found: pip install nvidia-cuda-nvdisasm")

    def read(cubin: Cubin, symbols: list[str]) -> list[tuple[str, _Read]]:
        listings = cubin.listings(nvdisasm, symbols)
        return [(symbol, _compiled(symbol, cubin, listings.get(symbol))) for symbol in symbols]

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        jobs = [pool.submit(read, *chosen) for chosen in selection.chosen]
        while wait(jobs, _PROGRESS_SECONDS).not_done:
            done = sum(len(job.result()) for job in jobs if job.done())
            step("disassembling", done, selection.count)
    finally:
        pool.shutdown(cancel_futures=True)
    return [each for job in jobs for each in job.result()]


def _identity(kernel: CompiledKernel, code: Code) -> Hashable:
    """A key that is equal for duplicates of a kernel. Each source file that uses a template has its
    own copy of it, and one of those is enough."""
    return (
        kernel.name, kernel.architecture, kernel.launch.shared, kernel.max_threads, code.debug,
        *code.instructions, *code.literals, *((at.file, at.line) for at in code.locations),
    )  # fmt: skip


def read_binary(
    path: Path,
    architecture: int | None,
    names: re.Pattern[str] | None,
    exclude: re.Pattern[str] | None = None,
    step: Step = lambda *_: None,
) -> BinaryProfile:
    """The kernels that match `names` and not `exclude`: each for the newest architecture that it
    has, unless one is given."""
    if architecture and architecture < OLDEST_ARCHITECTURE:
        raise GpuwhyError(
            f"code for sm_{architecture} cannot be read: the oldest is sm_{OLDEST_ARCHITECTURE}"
        )
    with work_folder() as folder:
        selection = Selection(folder, architecture, names, exclude)
        _select(path, selection, step)
        _require_kernels(path, selection)
        found = _disassemble(selection, step)
    profile = BinaryProfile(
        "gpuwhy-profile", 1, __version__, "", True, name=path.name,
        architectures=sorted(selection.present), left_out=selection.left_out,
        opaque_modules=selection.opaque_modules,
    )  # fmt: skip
    distinct: dict[Hashable, tuple[CompiledKernel, Code]] = {}
    for symbol, outcome in found:
        if isinstance(outcome, tuple):
            distinct.setdefault(_identity(*outcome), outcome)
        else:
            profile.left_out.setdefault(outcome, []).append(kernel_name(symbol))
    for index, (kernel, code) in enumerate(distinct.values()):
        profile.kernels.append(replace(kernel, id=f"k{index + 1}", code=index))
        profile.codes.append(code)
    return profile
