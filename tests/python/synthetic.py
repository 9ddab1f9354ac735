"""Synthetic traces, written as the collector writes them. Times are in milliseconds."""

import json

import numpy as np
from support import H100, explained

import gpuwhy
from gpuwhy.record.journal import Journal
from gpuwhy.record.program.digest import digest
from gpuwhy.record.program.process import Outcome
from gpuwhy.record.program.trace_reader import EVENT
from gpuwhy.trace.events import PAGEABLE, Kind

START = 10**9


class SyntheticTrace:
    def __init__(self, folder):
        self._path = folder / "trace-1.jsonl"
        self._records, self._events, self._ids = [], [], {}
        self._correlation = 0

    def _id(self, kind, **fields):
        key = kind, json.dumps(fields)
        if key not in self._ids:
            self._ids[key] = len(self._ids) + 1
            self._records.append({"type": kind, "id": self._ids[key], **fields})
        return self._ids[key]

    def event(self, kind, start, end, **fields):
        times = {"start": START + round(1e6 * start), "end": START + round(1e6 * end)}
        row = {"kind": kind, "correlation": self._correlation, **times, **fields}
        self._events.append(tuple(row.get(name, 0) for name in EVENT.names))

    def call(self, kind, start, end, name="call", line=1, **fields):
        self._correlation += 1
        site = self._id("Site", python={"file": "user.py", "position": line}, callee="", native=[])
        self.event(kind, start, end, name=self._id("Name", text=name), site=site, **fields)

    def kernel(self, start, end, name="work", blocks=10_000, line=2, recorded=True, queued=None):
        self.call(Kind.LAUNCH, (queued or start) - 0.005, queued or start, name, line)
        launch = {"symbol": name, "grid": [blocks, 1, 1], "block": [256, 1, 1]}
        if recorded:
            self.event(Kind.KERNEL, start, end, name=self._id("Shape", launch=launch))

    def keep(self, value, name="work", blocks=10_000):
        """The last launch's one parameter, as the collector samples it."""
        launch = {"symbol": name, "grid": [blocks, 1, 1], "block": [256, 1, 1]}
        self._records.append(
            {"type": "Probed", "scope": str(self._correlation), "launch": launch}
            | {"parameters": [{"offset": 0, "value": value}], "blocks_per_sm": 8, "cubin": None}
            | {"counters": {}, "counts": [], "samples": []}
        )

    def copy(self, kind, start, end, size, content=0, pageable=False, line=3):
        self.call(Kind.COPY_CALL, start, end, "cuMemcpy", line, content=content)
        self.event(kind, start, end, bytes=size, flags=PAGEABLE * pageable)

    def sample(self, start, end, line):
        python = line and {"file": "user.py", "position": line}
        site = self._id("Site", python=python, callee="site-packages/numba/compiler.py", native=[])
        self.event(Kind.HOST_SAMPLE, start, end, site=site)

    def range(self, name, start, end):
        self._correlation += 1
        self.event(Kind.RANGE_BEGIN, start, start, name=self._id("Name", text=name))
        self.event(Kind.RANGE_END, end, end)

    def digest(self, wall, only_range=None, ended=True, cpu_range=None, launchers=()):
        records = self._records + [{"type": "End", "time": 0, "launches": {}}] * ended
        self._path.write_text("".join(json.dumps(record) + "\n" for record in records))
        # Last first, as records arrive in no order.
        np.array(self._events[::-1], EVENT).tofile(self._path.with_suffix(".events"))
        outcome = Outcome(START, START + round(1e6 * wall), "exit")
        return digest(
            [Journal(self._path)],
            outcome,
            "synthetic",
            only_range,
            explained(H100).profile.ceilings,
            cpu_range,
            launchers,
        )

    def diagnose(self, wall, **options):
        return gpuwhy.diagnose(self.digest(wall, **options).profile).to_dict()
