"""Synthetic traces, written to files as the collector writes them."""

import msgspec
import numpy as np
from support import H100, explained
from synthetic import START, SyntheticTrace, launch_of, nanoseconds

from gpuwhy import _sass
from gpuwhy.profile.format import Parameter
from gpuwhy.record import journal
from gpuwhy.record.program.digest import digest
from gpuwhy.record.program.process import Outcome
from gpuwhy.record.program.trace_reader import EVENT


class CollectedTrace(SyntheticTrace):
    """One process. Its events take the collector's fields, so `lane` and not `stream`."""

    def __init__(self, folder, process=1):
        super().__init__()
        self._path, self._kept = folder / f"trace-{process}.jsonl", []

    def keep(self, value, name="work", blocks=10_000):
        """The last launch's one parameter, as the collector samples it."""
        launch, parameters = launch_of(name, blocks), [Parameter(0, value)]
        scope = str(self._correlation)
        self._kept.append(journal.Probed(scope, launch, parameters, 8, {}, [], [], None))

    def _tables(self):
        trace = self._trace
        for number, launch in enumerate(trace.shapes.values[1:], 1):
            yield journal.Shape(number, launch)
        for number, text in enumerate(trace.names.values[1:], 1):
            yield journal.Name(number, text)
        for number, site in enumerate(trace.sites.values[1:], 1):
            frame = site.location and journal.Frame(site.location.file, site.location.line)
            callee = "/site-packages/numba/compiler.py" * (number in trace.in_library)
            yield journal.Site(number, frame, callee, [])

    def write(self):
        records = [*self._tables(), *self._kept, journal.End(0, {})]
        self._path.write_bytes(msgspec.json.Encoder().encode_lines(records))
        events = [
            tuple((row | {"kind": _sass.EVENT_KINDS[kind.name]}).get(f, 0) for f in EVENT.names)
            for kind, rows in self._rows.items()
            for row in rows
        ]
        # Last first, as records arrive in no order.
        np.array(events[::-1], EVENT).tofile(self._path.with_suffix(".events"))
        return journal.Journal(self._path)

    def digest(self, wall):
        outcome = Outcome(START, nanoseconds(wall), "exit")
        return digest([self.write()], outcome, "synthetic", None, explained(H100).profile.ceilings)
