"""Reads the files of one job: a single one, one for each rank, or a folder of them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from gpuwhy import inputs
from gpuwhy.errors import GpuwhyError
from gpuwhy.file_kinds import Kind, kind_of
from gpuwhy.files import as_text
from gpuwhy.profile.format import Profile
from gpuwhy.record.common import Progress

MAX_RANKS = 4096
#: So many profiles stay in memory. Of a larger job, the rank to explain is read again.
_MAX_KEPT = 16


def _in_natural_order(path: Path) -> list[tuple[int, str]]:
    return [
        (int(part[:18]), "") if part.isdecimal() else (-1, part)
        for part in re.findall(r"\d+|\D+", path.name)
    ]


def _in_folder(folder: Path) -> list[Path]:
    """Its profiles and traces. A report that has an export beside it stands for the same run."""
    try:
        files = [
            path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")
        ]
        if len(files) <= 2 * MAX_RANKS:
            files = [path for path in files if kind_of(path, 2**16) in (Kind.PROFILE, Kind.TRACE)]
    except OSError as error:
        raise GpuwhyError(f"cannot read {error.filename}: {error.strerror}") from None
    exported = {path.stem for path in files if path.suffix == ".sqlite"}
    files = [
        path
        for path in files
        if path.suffix not in (".nsys-rep", ".qdrep") or path.stem not in exported
    ]
    if not files:
        raise GpuwhyError(f"{folder} is a folder with no profile or trace in it")
    return sorted(files, key=_in_natural_order)


def _files_at(path: Path) -> list[Path]:
    with suppress(OSError):  # Reading it will say what is wrong.
        if path.is_dir():
            return _in_folder(path)
    return [path]


def files_of(paths: Sequence[Path]) -> list[Path]:
    files = list(chain.from_iterable(map(_files_at, paths)))
    if len(files) > MAX_RANKS:
        raise GpuwhyError(f"there are {len(files):,} files, and the limit is {MAX_RANKS:,} ranks")
    return files


class JobFiles:
    """The profile of each rank, read when it is asked for."""

    def __init__(
        self, files: Sequence[Path], decimal: str | None, card: str | None, progress: Progress
    ) -> None:
        self._progress = progress
        self._files, self._decimal, self._card = files, decimal, card
        self._kept: dict[int, Profile] = {}
        #: The place in `files` of each rank that has been read.
        self._places: dict[int | None, int] = {}
        self.warnings: list[str] = []

    def _read(self, place: int) -> Profile:
        path, count = self._files[place], len(self._files)

        def show(share: float) -> None:
            done = round(100 * (count - 1 - place + share))
            self._progress.step(f"reading: {as_text(path.name)}", done, 100 * count)

        show(0)
        profile = inputs.read(path, self._decimal, card=self._card, on_progress=show)
        if (
            profile.origin
            and profile.program
            and profile.program.rank is None
            and len(self._files) > 1
        ):
            profile.program.rank = place
            self._warn("the traces name no ranks, so they are numbered in the order of their files")
        return profile

    def _warn(self, text: str) -> None:
        self.warnings += [text] * (text not in self.warnings)

    def each(self) -> Iterator[Profile]:
        """torch.profiler writes a trace for each of its cycles, so a rank's last one is taken."""
        for place in reversed(range(len(self._files))):
            profile = self._read(place)
            rank = profile.program.rank if profile.program else None
            if rank in self._places and profile.origin and rank is not None:
                self._warn("some ranks have several traces, and only the last of each is read")
                continue
            self._places[rank] = place
            if len(self._kept) < _MAX_KEPT:
                self._kept[place] = profile
            yield profile

    def of_rank(self, rank: int | None) -> Profile:
        place = self._places[rank]
        return self._kept.get(place) or self._read(place)
