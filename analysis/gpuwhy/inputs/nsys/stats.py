"""Makes a profile of what `nsys stats` prints: its trace of the GPU, or else its sum of kernels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpuwhy import units
from gpuwhy.files import open_text
from gpuwhy.hardware.cards import card_called, card_named
from gpuwhy.inputs.imported import lacking_peaks, profile_of
from gpuwhy.inputs.nsys.export import NO_LINES
from gpuwhy.inputs.nsys.tables import Row, Table, tables
from gpuwhy.inputs.pytorch.activity import MAX_NAME, Activity
from gpuwhy.inputs.reader import Declined, InputFile, Options, Unusable
from gpuwhy.library_names import library_of
from gpuwhy.names import header_library
from gpuwhy.profile import limits
from gpuwhy.profile.format import Card, Kernel, Missing, Profile
from gpuwhy.profile.io import empty_profile
from gpuwhy.profile.types import MIN_POSITIVE, Launch
from gpuwhy.trace.events import OF_PROCESS, PAGEABLE, Kind
from gpuwhy.trace.nesting import MAX_TIME

ORIGIN = "report of nsys stats"
MAX_ROWS = 2_000_000

_EXPORT = "Give gpuwhy the file from `nsys export --type sqlite`."
_CUT = Missing("the end of the file", "a table is cut short, or some of its rows were left out")
_MEMORY = re.compile(r"\[CUDA (mem\w+|Unified)", re.IGNORECASE)
_WAYS = {Kind.COPY_TO_DEVICE: r"Hto[DA]|Host-to-[DA]", Kind.COPY_TO_HOST: r"[DA]toH|[ey]-to-Host"}
_DEVICE = re.compile(r"(.*) \((\d{1,3})\)")
_MAX_LISTED = 3


def _kernel_rows(table: Table) -> list[Row]:
    """NVTX ranges and MPI's calls have instances too, but also a column of their own."""
    if not table.has("total time", "instances", "name") or table.units.keys() & {"source", "style"}:
        return []
    rows = [
        row for row in table.rows if row.get("category", "cuda_kernel").lower() == "cuda_kernel"
    ]
    return [row for row in rows if not _MEMORY.match(row["name"])]


def _lacks_rows(table: Table) -> bool:
    """Whether the shares, which are rounded to a tenth of a percent, fall short of the whole."""
    if not table.has("time"):
        return False
    shares = [table.value(row, "time") for row in table.rows]
    if max(shares) <= 1 and all("%" not in row["time"] for row in table.rows):
        return False  # A spreadsheet may have made fractions of them.
    top = max(range(len(shares)), key=shares.__getitem__)
    times = [table.seconds(row, "total time") for row in table.rows]
    return sum(times) * (shares[top] + 0.06) / 100 < times[top]


def _kernel(table: Table, rows: Sequence[Row], number: int) -> Kernel:
    """Older versions give a row for each shape that a kernel was launched in."""
    times = [max(table.seconds(row, "total time"), MIN_POSITIVE) for row in rows]
    main = rows[max(range(len(rows)), key=times.__getitem__)]
    launches = [table.whole(row, "instances") for row in rows]
    if not all(0 < count < 2**40 for count in launches):
        raise ValueError("its count of instances cannot be right")
    median = (
        table.seconds(main, "med")
        if table.has("med")
        else max(times) / table.whole(main, "instances")
    )
    name = main["name"]
    return Kernel(
        id=f"k{number}",
        name=name,
        launches=sum(launches),
        first_seconds=max(median, MIN_POSITIVE),
        median_seconds=max(median, MIN_POSITIVE),
        total_seconds=sum(times),
        launch=Launch((0, 0, 0), (0, 0, 0)),
        typical_seconds=max(median, MIN_POSITIVE),
        shape_seconds=sum(times),
        library=header_library(name) or library_of(name),
    )


def _other_totals(every: Sequence[Table]) -> Iterator[str]:
    for table in (table for table in every if table.has("total time", "name")):
        copies = [row for row in table.rows if _MEMORY.match(row["name"])]
        if copies:
            seconds = sum(table.seconds(row, "total time") for row in copies)
            yield f"copies and fills took the GPU {units.seconds(seconds)}"
        calls = [row for row in table.rows if table.has("calls") and row["name"].startswith("cu")]
        costliest = sorted(calls, key=lambda row: -table.seconds(row, "total time"))[:_MAX_LISTED]
        if times := [
            f"{units.seconds(table.seconds(r, 'total time'))} in {r['name'][:60]}"
            for r in costliest
        ]:
            yield f"the host spent {', '.join(times)}"


def _of_summary(table: Table, every: Sequence[Table], options: Options) -> Profile:
    by_name: dict[object, list[Row]] = defaultdict(list)
    for place, row in enumerate(_kernel_rows(table)):
        # Long names are cut, and may then be the same for different kernels.
        by_name[row["name"] if table.has("gridxyz") else place].append(row)
    if len(by_name) > limits.MAX_KERNELS:
        raise Unusable(f"has {len(by_name):,} kernels, and the limit is {limits.MAX_KERNELS:,}")
    profile = empty_profile()
    profile.origin, profile.recorded = ORIGIN, ""
    profile.kernels = [_kernel(table, rows, n) for n, rows in enumerate(by_name.values(), 1)]
    profile.card = card_named(options.card) if options.card else None
    profile.complete = not (table.is_cut or _lacks_rows(table))
    reason = "; ".join(["the file has only totals", *list(dict.fromkeys(_other_totals(every)))[:2]])
    profile.missing = [Missing("a timeline", reason, _EXPORT), *lacking_peaks(profile.card)]
    if sum(bool(_kernel_rows(other)) and other.units == table.units for other in every) > 1:
        profile.missing.append(
            Missing("the later runs", "only the file's first sum of kernels is read")
        )
    return profile


def _span(table: Table, row: Row, origin: float) -> tuple[int, int]:
    start = round(1e9 * (table.seconds(row, "start") - origin)) + MAX_TIME // 2
    end = start + round(1e9 * table.seconds(row, "duration"))
    if not 0 <= start <= end < MAX_TIME:
        raise ValueError("its start cannot be right")
    return start, end


def _add_work(
    activity: Activity, table: Table, row: Row, span: tuple[int, int], device: int
) -> None:
    name, recording = row["name"], activity.recording
    places = (table.whole(row, "corrid") & OF_PROCESS, device, table.whole(row, "strm"))
    if not (_MEMORY.match(name) or row.get("srcmemkd") not in (None, "", "None")):
        x, y, z, *block = (
            table.whole(row, f"{part}{axis}") for part in ("grd", "blk") for axis in "xyz"
        )
        shared = table.size(row, "stcsmem") + table.size(row, "dymsmem")
        shape = recording.shape(
            name, (x, y, z), (block[0], block[1], block[2]), table.whole(row, "reg/trd"), shared
        )
        recording.add_work(Kind.KERNEL, *span, *places, shape=shape)
    elif "Unified" not in name:
        kind = next(
            (kind for kind, way in _WAYS.items() if re.search(way, name)), Kind.COPY_ON_DEVICE
        )
        flags = PAGEABLE * ("Pageable" in (row.get("srcmemkd"), row.get("dstmemkd")))
        recording.add_work(
            kind, *span, *places, size=min(table.size(row, "bytes"), 2**60), flags=flags
        )


def _of_trace(table: Table, every: Sequence[Table], options: Options) -> Profile | None:
    activity, origin = Activity(), table.seconds(table.rows[0], "start")
    cards: dict[int, Card | None] = {}
    for row in table.rows:
        named = _DEVICE.fullmatch(row.get("device", ""))
        device = int(named[2]) if named else 0
        if named and device not in cards:
            cards[device] = card_called(named[1][:200])
        _add_work(activity, table, row, _span(table, row, origin), device)
    for calls in [other for other in every if other.has("start", "corrid", "tid", "name")][:1]:
        for row in calls.rows:
            correlation, thread = (
                calls.whole(row, "corrid") & OF_PROCESS,
                activity.thread(row["tid"]),
            )
            activity.recording.add_call(
                row["name"][:MAX_NAME], *_span(calls, row, origin), correlation, thread
            )
    is_torch = activity.recording.has_torch_kernels
    known = {device: card for device, card in cards.items() if card}
    if profile := profile_of(activity, ORIGIN, known, options, is_torch):
        profile.complete = not table.is_cut
        if not activity.recording.has_calls:
            profile.missing.append(
                Missing("the host's calls", "the file has only the GPU's work", _EXPORT)
            )
        profile.missing.append(NO_LINES)
    return profile


def read(file: InputFile, options: Options) -> Profile:
    if file.content.count(b"\n") > MAX_ROWS:
        raise Declined(Unusable(f"has more than {MAX_ROWS:,} lines, the limit for a {ORIGIN}"))
    every = list(tables(open_text(file.content).readlines(), options.decimal))
    summary = next((table for table in every if _kernel_rows(table)), None)
    trace = next((t for t in every if t.has("start", "duration", "strm", "name") and t.rows), None)
    try:
        # Some versions round the starts so far that the kernels would overlap.
        is_exact = trace and (summary is None or trace.units["start"] == "ns")
        profile = _of_trace(trace, every, options) if trace and is_exact else None
        if summary and not profile:
            profile = _of_summary(summary, every, options)
    except KeyError as error:
        raise Unusable(f"is a {ORIGIN} with a row that lacks its {error}") from None
    except ValueError as error:
        raise Unusable(f"is a {ORIGIN} with a damaged row: {str(error)[:80]}") from None
    if not profile:
        is_own = any(
            table.has("name") or table.has("range") or table.has("api function") for table in every
        )
        advice = "run it with --report cuda_gpu_kern_sum, or use `nsys export --type sqlite`"
        raise Declined(
            Unusable(f"is a {ORIGIN} with no table of kernels: {advice}") if is_own else None
        )
    profile.missing[:0] = [_CUT] * (not profile.complete)
    return profile
