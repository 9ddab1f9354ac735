"""Gives each of a trace's CUDA calls its site and its operator."""

from functools import cache

import msgspec
import numpy as np

from gpuwhy.inputs.pytorch.activity import Activity
from gpuwhy.inputs.pytorch.arguments import inputs_of
from gpuwhy.inputs.pytorch.frames import FileNames
from gpuwhy.library_names import library_of
from gpuwhy.profile.operators import Operator
from gpuwhy.profile.types import Location, Site
from gpuwhy.trace.events import OF_PROCESS, Events, Ints, Kind, each_distinct

_CALLERS = 2
_SAMPLES, _MIN_SAMPLE_PERIOD = 20_000, 100_000


class _Placer:
    def __init__(self, events: Activity, framework: str) -> None:
        self._framework = framework
        self._host, self._trace = events.host, events.recording.trace
        self._frames, self._files = events.functions.values(), FileNames()
        self._operators, self._modules = events.operators.values(), events.modules.values()

    def _site(self, library: str | None, *frames: int) -> int:
        own = [frame for number in frames if (frame := self._frames[number])]
        lines = list(dict.fromkeys(Location(self._files[f.path], f.line) for f in own if f.path))
        location, function = next(iter(lines), None), own[0].function if own else None
        return self._trace.sites.add(Site(location, function, self._framework, library, lines[1:]))

    def sites(self, functions: Ints, libraries: list[str | None], library: Ints) -> Ints:
        """`functions` are spans, and `library` has an index into `libraries` for each."""
        spans, stack = self._host.functions, [functions]
        for _ in range(_CALLERS):
            stack.append(spans.parents[stack[-1]])
        columns = [library, *(spans.values[frames] for frames in stack)]
        return each_distinct(columns, lambda n, *frames: self._site(libraries[n], *frames))

    def place(self, calls: Events) -> None:
        host, trace = self._host, self._trace
        found = host.origins(calls.thread & OF_PROCESS, calls.start, calls.end)
        operator, outer = (host.operators.values[own] for own in (found.operator, found.outer))

        # A kernel that no vendor's name marks is PyTorch's own if one of its operators launched it.
        of_names = [library_of(name) for name in trace.names.values]
        libraries = list(dict.fromkeys([None, "PyTorch", *of_names]))
        library = np.array([libraries.index(name) for name in of_names])[calls.name]
        is_aten = np.array([name.startswith("aten::") for name, _ in self._operators])[operator]
        library = np.where(calls.kind == Kind.LAUNCH, library, 0)
        calls.site = self.sites(found.function, libraries, np.where(library, library, is_aten))

        inputs = cache(lambda number: inputs_of(msgspec.json.decode(self._operators[number][1])))

        def entered(own: int, outer: int, site: int, backward: int, *modules: int) -> int:
            name, called = self._operators[own][0], self._operators[outer][0]
            module = "/".join(filter(None, (self._modules[number] for number in modules)))
            outer_name = called if called != name else None
            made = Operator(name, inputs(own), outer_name, module or None, site, bool(backward))
            return trace.operators.add(made) if own else 0

        # Some of an operator's calls may go through a library and some not, but it has one site.
        spans, first = np.unique(found.operator, return_index=True)
        modules = [host.modules.parents[found.module], found.module]
        columns = [operator, outer, calls.site, found.node.clip(max=1)]
        columns += [host.modules.values[own] for own in modules]
        trace.operator_of_call = np.zeros(len(host.operators.values), np.int64)
        trace.operator_of_call[spans] = each_distinct([c[first] for c in columns], entered)
        calls.operator = found.operator

    def samples(self, calls: Events) -> Events:
        """Where the thread that made the first calls was, at even intervals."""
        start, end = int(calls.start[0]), int(calls.end.max())
        times = np.arange(start, end, max((end - start) // _SAMPLES, _MIN_SAMPLE_PERIOD))
        thread = np.full_like(times, calls.thread[np.argmax(calls.thread > 0)])
        functions = self._host.functions.innermost(thread, times, times)
        sites = self.sites(functions, [None], np.zeros_like(times))
        return Events.of(Kind.HOST_SAMPLE, times, times, site=sites)


def add_origins(events: Activity, calls: Events, framework: str) -> None:
    placer = _Placer(events, framework)
    placer.place(calls)
    if events.has_stacks:
        events.recording.trace[Kind.HOST_SAMPLE] = placer.samples(calls)
