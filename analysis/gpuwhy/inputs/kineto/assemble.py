"""Makes a profile of a trace."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Annotated, TextIO

import ijson  # type: ignore[import-untyped]
import msgspec
from msgspec import Meta, Struct, field

from gpuwhy.hardware.cards import card_described
from gpuwhy.inputs.imported import profile_of
from gpuwhy.inputs.kineto.events import TraceEvents
from gpuwhy.inputs.reader import EVENTS_BETWEEN_PROGRESS, InputFile, Options, Unusable
from gpuwhy.profile import limits
from gpuwhy.profile.format import Missing, Profile
from gpuwhy.profile.types import Count

ORIGIN = "torch.profiler trace"

_MALFORMED = (AttributeError, KeyError, OverflowError, TypeError, ValueError)
_DAMAGED = (ijson.JSONError, EOFError, zlib.error, gzip.BadGzipFile)
_NOT_A_NUMBER = re.compile(rb'": (?:-?(?:inf|nan|Infinity)|NaN|N/A)\b')
_OTHER_VENDORS = re.compile(r"\b(AMD|Radeon|Instinct|Intel)\b")


class _Device(Struct, rename="camel"):
    id: int
    name: Annotated[str, Meta(max_length=200)]
    compute_major: Annotated[int, Meta(ge=0, le=99)] = 0
    compute_minor: Annotated[int, Meta(ge=0, le=9)] = 0
    num_sms: Annotated[int, Meta(ge=0, le=10**6)] = 0


class _Job(Struct):
    rank: Count | None = None
    world_size: Count | None = None


class _Header(Struct, rename="camel"):
    schema_version: object = None
    device_properties: list[_Device] = []
    distributed_info: _Job = field(default_factory=_Job)
    roctracer_version: object = field(default=None, name="roctracer_version")


class _Json:
    """The bytes for the parser. Some versions of Kineto write rates that JSON does not allow."""

    def __init__(self, text: TextIO) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        piece = self._text.read(size) + self._text.readline(size)
        return _NOT_A_NUMBER.sub(b'": null', piece.encode())


def _header(stream: TextIO) -> _Header:
    """Kineto writes all that describes the run before the events. In a file whose keys were put in
    another order, the events are skipped to get at it."""
    builder, is_after_events = ijson.ObjectBuilder(), False
    try:
        for prefix, event, value in ijson.parse(_Json(stream), use_float=True):
            if (prefix, event, value) == ("", "map_key", "traceEvents"):
                is_after_events = True
                if builder.value.keys() & {"schemaVersion", "deviceProperties"}:
                    break
            elif not prefix.startswith("traceEvents"):
                builder.event(event, value)
    except _DAMAGED:
        if not is_after_events:
            raise Unusable(f"is a {ORIGIN}, but cut short or damaged before its events") from None
    try:
        return msgspec.convert(builder.value, _Header, strict=False)
    except msgspec.ValidationError as error:
        raise Unusable(f"is a {ORIGIN} whose header is damaged: {error}") from None


def _read_events(
    stream: TextIO, on_progress: Callable[[], None]
) -> tuple[TraceEvents, list[Missing]]:
    """The events, and what is missing of them."""
    events, count, malformed, missing = TraceEvents(), 0, 0, []
    try:
        for item in ijson.items(_Json(stream), "traceEvents.item", use_float=True):
            if count == limits.MAX_TRACE_EVENTS:
                raise Unusable(f"has more than {count:,} events, the limit: profile fewer steps")
            count += 1
            if count % EVENTS_BETWEEN_PROGRESS == 0:
                on_progress()
            try:
                events.add(item)
            except _MALFORMED:
                malformed += 1
    except _DAMAGED:
        reason = f"the file is cut short or damaged after {count:,} events"
        missing.append(Missing("the end of the trace", reason))
    if malformed:
        missing.append(Missing("events", f"{malformed:,} of the file's are malformed"))
    return events, missing


def _lacking(events: TraceEvents) -> Iterator[Missing]:
    if not events.has_shapes:
        reason = "the trace has none, so no operator has a floor"
        yield Missing("shapes", reason, "Profile with record_shapes=True.")
    if not events.has_stacks:
        yield Missing("source lines", "the trace has no stacks", "Profile with with_stack=True.")
    elif events.has_first_lines:
        reason = "the trace gives only the first line of each function, and that is shown"
        yield Missing("the lines of calls", reason, "`gpuwhy run` finds them.")


def read(file: InputFile, options: Options) -> Profile:
    with file.streamed(limits.MAX_TRACE_BYTES) as stream:
        header = _header(stream)
    names = " ".join(device.name for device in header.device_properties)
    if header.roctracer_version is not None or _OTHER_VENDORS.search(names):
        raise Unusable("is a trace from another vendor's GPU, and gpuwhy knows only NVIDIA's")
    with file.streamed(limits.MAX_TRACE_BYTES) as stream:
        events, damage = _read_events(stream, lambda: options.on_progress(file.share_read(stream)))
    cards = {
        own.id: card_described(own.name, 10 * own.compute_major + own.compute_minor, own.num_sms)
        for own in header.device_properties
        if own.compute_major and own.num_sms
    }
    profile = profile_of(events, ORIGIN, cards, options, is_torch=True)
    if profile is None or profile.program is None:
        if header.schema_version is None and not (
            events.recording.has_calls or events.host.operators.values.any()
        ):
            raise Unusable("is not a gpuwhy profile, and not one of torch.profiler's traces")
        advice = "profile with ProfilerActivity.CUDA, on an NVIDIA GPU"
        raise Unusable(f"is a trace with no kernels: {damage[0].reason if damage else advice}")
    job = header.distributed_info
    profile.program.rank, profile.program.world_size = job.rank, job.world_size
    profile.complete, profile.missing = not damage, [*damage, *profile.missing, *_lacking(events)]
    return profile
