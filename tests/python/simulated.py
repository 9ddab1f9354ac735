"""Synthetic programs, run on a simple model of a host and a GPU to give synthetic traces.

A test can run a program with and without a fix, and hold gpuwhy's prediction against the
difference. Times are in milliseconds.
"""

from contextlib import contextmanager

from support import H100, explained
from synthetic import SyntheticTrace

import gpuwhy
from gpuwhy.trace.events import IN_GRAPH, PAGEABLE, Kind

CALL, LATENCY, GAP, WAKE = 0.003, 0.005, 0.001, 0.003
#: Work in this stream waits for all the others, and they wait for it.
DEFAULT_STREAM = 7


class SimulatedProgram:
    def __init__(self, traced=True):
        self.trace, self.now, self._streams = SyntheticTrace(), 1.0, {}
        self._addresses = {}
        ceilings = explained(H100).profile.ceilings
        self._tracing = traced * 1e3 * (ceilings.traced_launch_seconds - ceilings.launch_seconds)
        added = ceilings.traced_copy_call_seconds - ceilings.copy_call_seconds
        self._copy_call = 1e3 * (ceilings.copy_call_seconds + traced * added) - 0.0002

    def host(self, length):
        self.now += length

    def call(self, kind, length, name, line=9, **columns):
        self.trace.call(kind, self.now, self.now + length, name, line, **columns)
        self.now += length + 0.0002

    def _run(self, kind, queued, length, stream, **columns):
        before = self._streams if stream == DEFAULT_STREAM else (stream, DEFAULT_STREAM)
        ready = max((self._streams.get(other, 0) for other in before), default=0) + GAP
        start = max(queued + self._tracing + LATENCY, ready)
        self._streams[stream] = start + length
        self.trace.event(kind, start, start + length, stream=stream, **columns)

    def _given(self, pointers, at):
        """Each is a name for an address. They are the call's first parameters."""
        for index, name in enumerate(pointers):
            address = self._addresses.setdefault(name, 2**40 + 2**30 * len(self._addresses))
            self.trace.event(Kind.POINTER, at, at, bytes=8 * index, content=address)

    def launch(
        self,
        name,
        length,
        line=2,
        stream=DEFAULT_STREAM,
        blocks=10_000,
        threads=256,
        pointers=(),
        **site,
    ):
        queued = self.now
        self.call(Kind.LAUNCH, CALL + self._tracing, name, line, **site)
        self._given(pointers, queued)
        shape = self.trace.shape(name, blocks, threads)
        self._run(Kind.KERNEL, queued, length, stream, name=shape)

    def graph(self, name, nodes, length, line=2):
        """Launches a graph of so many equal kernels in a row."""
        queued = self.now
        self.call(Kind.LAUNCH, CALL + nodes * self._tracing, "cuGraphLaunch", line, flags=IN_GRAPH)
        for _ in range(nodes):
            shape = self.trace.shape(name, 10_000)
            self._run(
                Kind.KERNEL,
                queued + (nodes - 1) * self._tracing,
                length,
                DEFAULT_STREAM,
                name=shape,
                flags=IN_GRAPH,
            )

    def copy(
        self, kind, size, length, line=3, stream=DEFAULT_STREAM, waits=False, content=0, pointers=()
    ):
        queued, start = self.now, max(self.now + self._tracing + LATENCY, self.gpu_done + GAP)
        in_call = start + length + WAKE - self.now if waits else self._copy_call
        name = "cuMemcpy" if waits else "cuMemcpyAsync"
        self.call(Kind.COPY_CALL, in_call, name, line, content=content)
        self._given(pointers, queued)
        self._run(kind, queued, length, stream, bytes=size, flags=PAGEABLE * waits)

    def fill(self, line=4, stream=DEFAULT_STREAM):
        self.copy(Kind.COPY_ON_DEVICE, 4, 0.001, line, stream)

    @property
    def gpu_done(self):
        return max(self._streams.values(), default=0)

    def sync(self, line=5, **site):
        self.call(
            Kind.SYNC, max(self.gpu_done - self.now, 0) + WAKE, "cuCtxSynchronize", line, **site
        )

    @contextmanager
    def range(self, name):
        start = self.now - 0.0001
        yield
        self.trace.range(name, start, self.now - 0.0001)

    def timed(self, step, steps):
        """Runs a loop between two syncs, and returns what a timer around it shows, in seconds."""
        self.sync(line=90)
        start = self.now
        for number in range(steps):
            step(number)
        self.sync(line=91)
        return 1e-3 * (self.now - start)

    def profile(self, **options):
        return self.trace.digest(max(self.now, self.gpu_done) + 1, **options).profile

    def result(self, **options):
        return gpuwhy.diagnose(self.profile(**options)).result
