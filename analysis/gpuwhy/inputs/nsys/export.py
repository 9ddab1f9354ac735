"""Makes a profile of an SQLite export."""

import re
from collections.abc import Iterator

from gpuwhy.hardware.cards import card_described
from gpuwhy.inputs.imported import profile_of
from gpuwhy.inputs.nsys import database
from gpuwhy.inputs.nsys.database import Database
from gpuwhy.inputs.nsys.events import KERNELS, TABLES, Events, pid_of
from gpuwhy.inputs.reader import InputFile, Options, Unusable
from gpuwhy.profile import limits
from gpuwhy.profile.format import Card, Missing, Profile
from gpuwhy.record.program.ranks import Rank, rank_in

ORIGIN = "export of Nsight Systems"
NO_LINES = Missing("source lines", "Nsight Systems records none", "`gpuwhy run` finds them.")

_GPU = "id smCount computeMajor computeMinor smMajor smMinor clockRate memoryBandwidth l2CacheSize"
_MPI_THREAD = re.compile(r"MPI Rank (\d{1,9})")


def _cards(tables: Database) -> dict[int, Card]:
    """By Nsight Systems' own number for each."""
    cards = {}
    for table in ("TARGET_INFO_CUDA_GPU", "TARGET_INFO_GPU"):
        for id, sms, major, minor, old_major, old_minor, clock, rate, l2, name in tables.rows(
            table, _GPU, "name"
        ):
            major, minor = (major, minor) if major else (old_major, old_minor)
            if not (0 < major < 100 and 0 <= minor < 10 and 0 < sms < 10**6):
                continue
            card = cards[id] = card_described(str(name)[:200], 10 * major + minor, sms)
            if (
                not card.clock_khz
                and 10**8 < clock < 10**10
                and 10**9 < rate < 10**15
                and 0 < l2 < 2**40
            ):
                # The file gives only the product of the memory's clock and its width.
                card.memory_bus_bits, card.memory_clock_khz = 256, rate // (2 * 32 * 1000)
                card.clock_khz, card.l2_bytes = clock // 1000, l2
    return cards


def _rank(tables: Database, events: Events) -> Rank | None:
    """Of the environment, only the variables that give a rank are used."""
    if len(events.pids) != 1:
        return None
    variables = [
        str(value).partition("=") for (value,) in tables.rows("META_DATA_CAPTURE", "", "value")
    ]
    if rank := rank_in({name: value.strip('"') for name, _, value in variables}):
        return rank
    threads = tables.rows("ThreadNames", "globalTid nameId")
    names = (
        events.strings.get(name, "") for thread, name in threads if pid_of(thread) in events.pids
    )
    named = next(filter(None, map(_MPI_THREAD.search, names)), None)
    return Rank(int(named[1]), is_alone=False) if named else None


def _lacking(events: Events) -> Iterator[Missing]:
    if events.malformed:
        yield Missing("events", f"{events.malformed:,} of the file's are malformed")
    if events.has_whole_graphs:
        reason = "each launch of a graph was recorded as a whole, and counts as one kernel"
        yield Missing("the kernels in graphs", reason, "Profile with --cuda-graph-trace=node.")
    yield NO_LINES


def _without_kernels(tables: Database) -> Unusable:
    if not tables.tables & {"STRINGIDS", "ANALYSIS_DETAILS", KERNELS}:
        return Unusable("is an SQLite file, but not an export of Nsight Systems")
    return Unusable(
        f"is an {ORIGIN} with no kernels: profile with --trace=cuda, on an NVIDIA GPU, and with an"
        " nsys that is as new as the driver"
    )


def read(file: InputFile, options: Options) -> Profile:
    with database.opened(file) as tables:
        if (count := sum(map(tables.count, TABLES))) > limits.MAX_TRACE_EVENTS:
            limit = f"the limit is {limits.MAX_TRACE_EVENTS:,}"
            raise Unusable(f"has {count:,} events, and {limit}: profile a shorter time")
        cards = _cards(tables)
        listed = tables.rows("TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId")
        devices = {(pid, ordinal): id for pid, ordinal, id in listed}
        # The ordinals serve, unless two processes gave one to different cards.
        by_ordinal = {ordinal: id for (_, ordinal), id in devices.items()}
        if devices and all(by_ordinal[ordinal] == id for (_, ordinal), id in devices.items()):
            cards = {ordinal: cards[id] for ordinal, id in by_ordinal.items() if id in cards}
            devices = {}
        events = Events(tables, devices, lambda rows: options.on_progress(rows / count))
        rank = _rank(tables, events)
        profile = profile_of(events, ORIGIN, cards, options, events.recording.has_torch_kernels)
        if profile is None or profile.program is None:
            raise _without_kernels(tables)
    program = profile.program
    program.managed_memory |= events.has_migrations
    program.processes = max(len(events.pids), 1)
    if rank:
        program.rank, program.world_size = rank.number, rank.size
    profile.missing += _lacking(events)
    return profile
