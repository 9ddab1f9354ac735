"""A trace is the same whether it is built from columns or read from the collector's journals."""

import numpy as np
import pytest
from msgspec.structs import replace
from synthetic import SyntheticTrace
from synthetic_journals import CollectedTrace

from gpuwhy.record.program.trace_reader import read_trace
from gpuwhy.record.sources import Sources
from gpuwhy.trace.events import MANAGED, Events, Kind


def fill(trace):
    trace.call(Kind.CONTEXT, 0, 10)
    trace.call(Kind.ALLOCATE, 10, 11, bytes=2**40, flags=MANAGED)
    for at in range(12, 40, 4):
        trace.sample(at, at + 4, line=7)
    trace.call(Kind.COMPILE, 40.5, 41, "cuModuleLoadData", line=7)
    for at in range(50, 90, 10):
        trace.range("step", at, at + 9)
        trace.copy(Kind.COPY_TO_DEVICE, at, at + 1, 10**6, content=2**62 + 1, pageable=True)
        trace.kernel(at + 2, at + 6)
        trace.call(Kind.SYNC, at + 2.1, at + 6.1)
    return trace


def test_the_journals_give_the_profile_that_the_columns_give(tmp_path):
    built, read = (
        fill(t).digest(100).profile for t in (SyntheticTrace(), CollectedTrace(tmp_path))
    )
    assert read == replace(built, card=None)  # These journals name no card.
    assert read.program.ledger["kernels"] == pytest.approx(0.016)
    assert read.program.ledger["compile"] == pytest.approx(0.029)
    assert sum(calls.repeated_bytes for calls in read.program.calls) == 3 * 10**6


def test_devices_are_kept_and_streams_threads_and_contexts_are_told_apart(tmp_path):
    journals = []
    for process, device in enumerate((3, 1)):
        one = CollectedTrace(tmp_path, process)
        one.call(Kind.SYNC, process, 5, name=f"call {process}", lane=7)
        one.event(Kind.KERNEL, process, 5, lane=7, device=device)
        one.event(Kind.SWITCHED_IN, process, process, lane=7)
        journals.append(one.write())
    trace = read_trace(journals, Sources())
    expected = {Kind.KERNEL: "stream", Kind.SYNC: "thread", Kind.SWITCHED_IN: "context"}
    for kind, own in expected.items():
        for column in expected.values():
            ids = [7, 1 << 32 | 7] if column == own else [0, 0]
            assert getattr(trace[kind], column).tolist() == ids
    assert trace[Kind.KERNEL].device.tolist() == [3, 1]
    assert [trace.names.values[name] for name in trace[Kind.SYNC].name] == ["call 0", "call 1"]


def test_a_column_of_one_value_is_never_copied():
    first = Events.of(Kind.KERNEL, [5, 1], [6, 2], device=2, stream=7, operator=[1, 2])
    second = Events.of(Kind.KERNEL, [3, 7], [4, 8], device=2, stream=8)
    events = Events.joined([first, second])[np.array([True, True, True, False])]
    assert events.start.tolist() == [1, 3, 5]
    assert (events.stream.tolist(), events.operator.tolist()) == ([7, 8, 7], [2, 0, 1])
    assert (events.device.tolist(), events.thread.tolist()) == ([2] * 3, [0] * 3)
    assert events.device.strides == events.thread.strides == (0,)


def test_columns_of_the_wrong_length_or_name_are_refused():
    with pytest.raises(ValueError, match="broadcast"):
        Events.of(Kind.KERNEL, [1, 2, 3], [4, 5, 6], stream=[1, 2])
    with pytest.raises(TypeError, match="lane"):
        Events.of(Kind.KERNEL, [1], [2], lane=1)
