"""A kernel's instructions and source lines, from its cubin, through nvdisasm."""

import contextlib
import os
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpuwhy import _sass
from gpuwhy.record import native
from gpuwhy.record.called_functions import CalledFunctions
from gpuwhy.record.listing import Listing, parse_listings


@dataclass(frozen=True)
class Cubin:
    path: Path
    architecture: int
    debug: bool
    #: Symbol -> its index.
    functions: dict[str, int]
    kernels: dict[str, _sass.Resources]
    called: CalledFunctions
    variables: dict[str, _sass.Variable]

    @staticmethod
    def read(path: Path) -> "Cubin":
        """Raises ValueError for a file that is not a whole cubin."""
        own = _sass.read_cubin(path.read_bytes())
        called = CalledFunctions(path)
        return Cubin(
            path, own.architecture, own.debug, own.functions, own.kernels, called, own.variables
        )

    def listings(self, nvdisasm: str, symbols: Iterable[str]) -> dict[str, Listing]:
        indices = ",".join(str(self.functions[symbol]) for symbol in symbols)
        command = [nvdisasm, "-c", "-gi", "-fun", indices, str(self.path)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        parsed = parse_listings(result.stdout, self.called)
        found = {symbol: own for symbol, own in parsed.items() if own.instructions}
        for symbol, listing in found.items():
            listing.debug = self.debug
            listing.literals = self.kernels[symbol].literals if symbol in self.kernels else []
        return found

    def listing(self, symbol: str) -> Listing | None:
        """None if there is no nvdisasm, or if it cannot list this function."""
        nvdisasm = native.nvdisasm()
        return self.listings(nvdisasm, [symbol]).get(symbol) if nvdisasm else None


def _content_hash(path: Path) -> str:
    return path.stem.rpartition("-")[2]


class Cubins:
    """The cubins that the collector saves in a folder."""

    def __init__(self, folder: Path, earlier: "Cubins | None" = None) -> None:
        """What `earlier` has read ahead serves for the same cubins in this folder."""
        self.nvdisasm = native.nvdisasm()
        self._folder = folder
        self._contents: dict[Path, Cubin] = {}
        self._ahead: dict[tuple[str, str], Future[dict[str, Listing]]] = (
            earlier._ahead if earlier else {}
        )

    def look(self) -> None:
        """Reads the cubins that have appeared in the folder since the last call."""
        for path in sorted(self._folder.glob("*.cubin")):
            if path not in self._contents:
                with contextlib.suppress(ValueError):
                    self._contents[path] = Cubin.read(path)

    def launchers(self) -> set[str]:
        """The symbols of the kernels that can launch work from the device."""
        self.look()
        kernels = (kernel for cubin in self._contents.values() for kernel in cubin.kernels.items())
        return {symbol for symbol, resources in kernels if resources.launches_work}

    def find(self, symbol: str, checksum: int | None) -> Path | None:
        """The cubin that holds `symbol`, or None if that is ambiguous. Among several, the checksum
        decides. Builds that share both checksum and size differ in little more than a constant, so
        any of them serves."""
        holders = [path for path, cubin in self._contents.items() if symbol in cubin.functions]
        exact = [path for path in holders if path.stem.partition("-")[0] == str(checksum)]
        if len({path.stat().st_size for path in exact}) == 1:
            return exact[0]
        return holders[0] if len(holders) == 1 else None

    def resources(self, symbol: str) -> _sass.Resources | None:
        """Those of a kernel that only one cubin holds."""
        path = self.find(symbol, None)
        return self._contents[path].kernels.get(symbol) if path else None

    @contextlib.contextmanager
    def reading_ahead(self, symbols: Iterable[str], cores: int | None = None) -> Iterator[None]:
        """Disassembles `symbols` in the background while the caller waits for the GPU. It starts
        nvdisasm once for each cubin, and uses half of these `cores`, or of all."""
        self.look()
        wanted: dict[Path, list[str]] = {}
        for symbol in dict.fromkeys(symbols):
            path = self.find(symbol, None)
            if path and (_content_hash(path), symbol) not in self._ahead:
                wanted.setdefault(path, []).append(symbol)
        with ThreadPoolExecutor(max((cores or len(os.sched_getaffinity(0))) // 2, 1)) as pool:
            for path, own in wanted.items():
                if self.nvdisasm:
                    begun = pool.submit(self._contents[path].listings, self.nvdisasm, own)
                    self._ahead.update({(_content_hash(path), symbol): begun for symbol in own})
            try:
                yield
            finally:
                pool.shutdown(cancel_futures=True)

    def listing(self, path: Path, symbol: str) -> Listing | None:
        begun = self._ahead.get((_content_hash(path), symbol))
        # If Ctrl-C interrupted nvdisasm, the symbol is missing from its result.
        if begun and not begun.cancelled() and symbol in begun.result():
            return begun.result()[symbol]
        return self._contents[path].listings(self.nvdisasm or "", [symbol]).get(symbol)
