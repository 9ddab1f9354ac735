"""Joins what the passes learned about each kernel to its machine code."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpuwhy.profile.format import MAX_INSTRUCTIONS, Code, Kernel, Missing
from gpuwhy.profile.types import Location
from gpuwhy.record.disassemble import INSTRUCTION_BYTES, Cubins, Listing
from gpuwhy.record.journal import PerInstruction, Probed
from gpuwhy.record.sources import Sources


def _columns(rows: PerInstruction, length: int) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for offset, values in rows:
        index = offset // INSTRUCTION_BYTES
        for name, value in values.items():
            if index < length:
                columns.setdefault(name, [0] * length)[index] = value
    return dict(sorted(columns.items()))


def code_of(listing: Listing, locate: Callable[[str, int], Location]) -> Code:
    places = list(dict.fromkeys(place for place in listing.lines if place))
    index = {place: i for i, place in enumerate(places)}
    locations = [locate(*place) for place in places]
    lines = [index[place] if place else None for place in listing.lines] if places else []
    return Code(listing.instructions, lines, locations, listing.literals, listing.debug)


def absorb(kernel: Kernel, probes: list[Probed], codes: list[Code]) -> None:
    """Copies counters, parameters and samples from the probes, where the kernel has none yet."""
    for probed in probes:
        kernel.counters = kernel.counters or probed.counters
        kernel.parameters = kernel.parameters or probed.parameters
        kernel.blocks_per_sm = kernel.blocks_per_sm or probed.blocks_per_sm
        if kernel.code is not None:
            length = len(codes[kernel.code].instructions)
            kernel.counts = kernel.counts or _columns(probed.counts, length)
            kernel.samples = kernel.samples or _columns(probed.samples, length)


def attach(
    probed: list[tuple[Kernel, list[Probed]]],
    cubins: Cubins,
    sources: Sources,
    codes: list[Code],
    is_worth_it: Callable[[Kernel], bool] = lambda kernel: True,
) -> list[Missing]:
    """Fill in each kernel from its probes, and add the code that it refers to to `codes`.

    `is_worth_it` is asked of each kernel in turn, just before it would be disassembled.
    """
    probed = [(kernel, probes) for kernel, probes in probed if probes]
    cubins.look()
    keys: dict[str, tuple[Path, str]] = {}
    users: dict[tuple[Path, str], list[Kernel]] = {}
    for kernel, probes in probed if cubins.nvdisasm else []:
        symbol = probes[0].launch.symbol
        checksum = next((p.cubin for p in probes if p.cubin is not None), None)
        if path := cubins.find(symbol, checksum):
            keys[kernel.id] = path, symbol
            users.setdefault((path, symbol), []).append(kernel)

    def disassemble(key: tuple[Path, str]) -> Listing | None:
        return cubins.listing(*key) if any(map(is_worth_it, users[key])) else None

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        listings = pool.map(disassemble, users)
    indices: dict[tuple[Path, str] | None, int] = {}
    for key, listing in zip(users, listings, strict=True):
        if listing and len(listing.instructions) <= MAX_INSTRUCTIONS:
            indices[key] = len(codes)
            codes.append(code_of(listing, sources.locate))
    for kernel, probes in probed:
        kernel.code = indices.get(keys.get(kernel.id))
        absorb(kernel, probes, codes)
    if probed and not cubins.nvdisasm:
        return [
            Missing("machine code", "nvdisasm was not found", "pip install nvidia-cuda-nvdisasm")
        ]
    return []
