"""Joins what the passes learned about each kernel to its machine code."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpuwhy.names import function_name
from gpuwhy.profile.format import MAX_INSTRUCTIONS, Code, InlinedCall, Kernel, Missing
from gpuwhy.profile.types import Location
from gpuwhy.record import summed_counters
from gpuwhy.record.disassemble import Cubins
from gpuwhy.record.journal import PerInstruction, Probed
from gpuwhy.record.listing import INSTRUCTION_BYTES, Inlined, Line, Listing
from gpuwhy.record.products import product_of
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
    code = Code(
        listing.instructions,
        literals=listing.literals,
        debug=listing.debug,
        callees=listing.callees,
    )
    places: dict[Line, int] = {}
    chains: dict[tuple[Inlined, ...], int] = {}

    def innermost(chain: tuple[Inlined, ...]) -> int | None:
        """Enters each call of the chain in the code's table, once."""
        index = None
        for depth, call in enumerate(chain, 1):
            if chain[:depth] not in chains:
                chains[chain[:depth]] = len(code.inlined_calls)
                line = places.setdefault(call.line, len(places))
                code.inlined_calls.append(InlinedCall(line, call.function, index))
            index = chains[chain[:depth]]
        return index

    if any(listing.lines):
        code.lines = [places.setdefault(at, len(places)) if at else None for at in listing.lines]
    if any(listing.inlined):
        code.inlined_from = [chains.get(chain) or innermost(chain) for chain in listing.inlined]
    code.locations = [locate(*place) for place in places]
    return code


def _by_function(probed: Probed) -> dict[str, dict[str, int]]:
    """The samples outside the kernel's own code, under the names that `Code.callees` uses."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for symbol, by_reason in probed.callee_samples.items():
        totals[function_name(symbol)].update(by_reason)
    return {name: dict(by_reason) for name, by_reason in totals.items()}


def absorb(kernel: Kernel, probes: list[Probed], codes: list[Code]) -> None:
    """Copies counters, parameters and samples from the probes, where the kernel has none yet."""
    for probed in probes:
        kernel.counters = kernel.counters or probed.counters
        kernel.parameters = kernel.parameters or probed.parameters
        kernel.product = kernel.product or product_of(probed.product)
        kernel.library = "cuBLAS" if kernel.product else kernel.library
        kernel.blocks_per_sm = kernel.blocks_per_sm or probed.blocks_per_sm
        if kernel.code is not None:
            length = len(codes[kernel.code].instructions)
            kernel.counts = kernel.counts or _columns(probed.counts, length)
            kernel.samples = kernel.samples or _columns(probed.samples, length)
            kernel.callee_samples = kernel.callee_samples or _by_function(probed)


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
        if kernel.code is not None:
            summed_counters.add_to(kernel, codes[kernel.code])
    if probed and not cubins.nvdisasm:
        return [
            Missing("machine code", "nvdisasm was not found", "pip install nvidia-cuda-nvdisasm")
        ]
    return []
