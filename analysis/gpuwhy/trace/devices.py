"""Reduces each card's part of a trace: its own work, and its exchanges with other cards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuwhy.profile.communication import (
    MAX_COLLECTIVES,
    MAX_RUNS,
    MAX_STEPS,
    Collective,
    Communication,
    Runs,
    Steps,
)
from gpuwhy.profile.format import MAX_DEVICES, Card, Device, Kernel, Profile
from gpuwhy.trace.events import Events, Ints, Kind, Trace
from gpuwhy.trace.messages import communicating_shapes
from gpuwhy.trace.spans import Spans, covered_by

MAX_KERNELS_OF_A_DEVICE = 30


def explained_process(trace: Trace) -> int | None:
    """Where processes run side by side, each on cards of its own, their calls cannot be read as
    one program's. This is then the one to explain: the one that waits least for the others, or
    else the busiest."""
    if not trace.has_several_cards:
        return None
    kernels = trace[Kind.KERNEL]
    process, lengths = kernels.correlation >> 32, kernels.end - kernels.start
    numbers = np.flatnonzero(np.bincount(process))
    main_cards = {
        int(np.bincount(kernels.device[process == n], 1 + lengths[process == n]).argmax())
        for n in numbers
    }
    if len(main_cards) < 2:
        return None
    exchanges = communicating_shapes(trace)[kernels.name]
    communicating, computing = (np.bincount(process, lengths * m) for m in (exchanges, ~exchanges))
    return int(min(numbers, key=lambda n: (communicating[n] or np.inf, -computing[n])))


@dataclass(frozen=True)
class DeviceSource:
    trace: Trace
    #: The run or the range that was asked for, and the job in it.
    window: Spans
    job: Spans
    #: When each iteration of the main loop began, and when the last ended.
    step_times: Ints
    #: When the program started.
    start: int
    kernels: Sequence[Kernel]
    #: The index of each shape's kernel in `kernels`, or -1.
    of_shape: Ints
    #: As `explained_process` gave it.
    process: int | None

    def _with_origins(self, kernels: Events) -> Events:
        launches = self.trace[Kind.LAUNCH]
        call = launches.matching(kernels.correlation)
        site, operator = (np.append(c, 0)[call] for c in (launches.site, launches.operator))
        return replace(kernels, site=site, operator=self.trace.operator_of_call[operator])

    def _collective(self, runs: Events, exposed: Ints) -> Collective:
        trace, lengths, host_library = self.trace, runs.end - runs.start, None
        if runs.kind[0] == Kind.HOST_EXCHANGE:
            host_library = trace.names.values[runs.name[0]]
        operator = trace.operators.values[runs.operator[0]]
        return Collective(
            message=trace.messages.values[runs.content[0]],
            host_library=host_library,
            calls=len(runs),
            seconds=1e-9 * int(lengths.sum()),
            shortest_seconds=1e-9 * int(lengths.min()),
            exposed_seconds=1e-9 * int(exposed.sum()),
            site=int(runs.site[0]) or None,
            operator=operator.outer or operator.name or None,
        )

    def _communication(self, runs: Events, exposed: Spans) -> Communication:
        """`runs` are in order of their start."""
        seconds = int(self.window.within(runs.start, runs.end).sum())
        whole = Communication(1e-9 * seconds, 1e-9 * (exposed & self.window).length)
        runs = runs[self.job.within(runs.start, runs.end) > 0]
        earlier_ends = np.append(0, np.maximum.accumulate(runs.end))[:-1]
        own = (exposed & self.job).within(np.maximum(runs.start, earlier_ends), runs.end)
        keys = np.stack([runs.content, runs.site, runs.operator], axis=1)
        kinds = np.unique(keys, axis=0, return_inverse=True)[1].reshape(-1)
        costs = np.bincount(kinds, own + (runs.end - runs.start) / 100)
        numbers = np.full(len(costs), -1)
        for number, kind in enumerate(np.argsort(-costs, kind="stable")[:MAX_COLLECTIVES]):
            numbers[kind] = number
            whole.collectives.append(self._collective(runs[kinds == kind], own[kinds == kind]))
        last = np.argsort(runs.end, kind="stable")
        last = last[numbers[kinds[last]] >= 0][-MAX_RUNS:]
        ends = (runs.end - self.start).clip(min=0)
        columns = (numbers[kinds], ends, runs.end - runs.start, own)
        whole.runs = Runs(*(column[last].tolist() for column in columns))
        return whole

    def _steps(self, exposed: Spans) -> Steps | None:
        times = self.step_times[-MAX_STEPS - 1 :]
        columns = (1e-9 * np.diff(spans.until(times)) for spans in (self.job, exposed & self.job))
        return Steps(*(column.round(9).tolist() for column in columns)) if len(times) else None

    def _costliest(self, kernels: Events) -> dict[str, float]:
        times = np.bincount(
            self.of_shape[kernels.name] + 1, self.job.within(kernels.start, kernels.end), 1
        )[1:]
        order = np.argsort(-times, kind="stable")[:MAX_KERNELS_OF_A_DEVICE]
        return {self.kernels[n].id: 1e-9 * float(times[n]) for n in order if times[n]}

    def devices(self) -> list[Device]:
        every, on_host = self.trace[Kind.KERNEL], self.trace[Kind.HOST_EXCHANGE]
        indices = np.flatnonzero(np.bincount(every.device))[:MAX_DEVICES].tolist()
        by_card = [every[every.device == n] if len(indices) > 1 else every for n in indices]
        working = [own[own.content == 0] if own.content.any() else own for own in by_card]
        computing = list(map(covered_by, working))
        once = twice = Spans.between(0, 0)
        for spans in computing:
            twice, once = twice | once & spans, once | spans if once.length else spans
        found = []
        for index, own, work, spans in zip(indices, by_card, working, computing, strict=True):
            process, in_job = int(own.correlation[len(own) // 2]) >> 32, spans & self.job
            device = Device(
                index,
                busy_seconds=1e-9
                * ((spans if own is work else covered_by(own)) & self.window).length,
                job_seconds=1e-9 * self.job.length,
                compute_seconds=1e-9 * in_job.length,
                alone_seconds=1e-9 * (in_job - twice).length,
                kernels=self._costliest(work),
                of_other_process=self.process not in (None, process),
            )
            runs = Events.joined(
                [self._with_origins(own[own.content > 0]), on_host[on_host.thread >> 32 == process]]
            )
            exposed = covered_by(runs) - spans
            device.communication = self._communication(runs, exposed) if len(runs) else None
            device.steps = self._steps(exposed)
            found.append(device)
        return found


def set_cards(profile: Profile, cards: Mapping[int, Card]) -> Device | None:
    """Gives the profile the card of the busiest device that it explains, and returns that device.
    A device of another model gets its own. `cards` are by the index of their device."""
    known = [device for device in profile.devices if device.index in cards]
    main = max(known, key=lambda d: (not d.of_other_process, d.busy_seconds), default=None)
    if main:
        profile.card = cards[main.index]
        for device in known:
            own = cards[device.index]
            device.card = (
                None if (own.name, own.sms) == (profile.card.name, profile.card.sms) else own
            )
    return main
