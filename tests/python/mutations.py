"""Small profiles of every kind, and seeded damage to them. All that comes out is synthetic."""

import functools
import json
from collections import defaultdict
from pathlib import Path

import msgspec
from msgspec.structs import replace
from support import H100, PROFILES
from test_cpu_bench import SIZES, SYNTHETIC_CPU, synthetic_sample

import gpuwhy
from gpuwhy.profile import io
from gpuwhy.profile.program import CpuBaseline, Range

PROGRAMS = (
    "applications/plasma_sheet", "applications/neuron_patch", "applications/merchant_revenue",
    "examples/round_trip", "examples/host_loop", "examples/argmin", "examples/unchecked_launch",
    "examples/recompile",
)  # fmt: skip
#: A terminal would obey it, and Markdown would make a tag, a link, a mention and a cell of it.
MARKUP = "\x1b]0;x\x07[red]<img src=x>[a](b) @you|`\n# \u202e"
recorded = functools.cache(gpuwhy.load_profile)


@functools.cache
def short_variants():
    bench = recorded(H100)
    long = {k.variant for k in bench.kernels if len(k.counts.get("executed", ())) > 400}
    return [variant for variant in bench.variants if variant.id not in long]


def bench(chance):
    whole, at = recorded(H100), chance.randrange(len(short_variants()) - 1)
    variants = short_variants()[at : at + 2]
    kernels = [k for k in whole.kernels if k.variant in {variant.id for variant in variants}]
    used = sorted({kernel.code for kernel in kernels} - {None})
    return replace(
        whole,
        cases=[case for case in whole.cases if case.name in {v.case for v in variants}],
        variants=variants,
        kernels=[k if k.code is None else replace(k, code=used.index(k.code)) for k in kernels],
        codes=[whole.codes[index] for index in used],
        sources={},
    )


def bench_against_cpu(chance):
    profile, pace = bench(chance), 10 ** chance.uniform(-12, -8)
    first, second = profile.variants
    sizes = sorted({first.size, *chance.sample(SIZES, chance.randrange(4))})
    first = replace(first, sweep=[synthetic_sample(size, pace) for size in sizes])
    return replace(profile, variants=[first, second], cpu=SYNTHETIC_CPU)


def listing(chance):
    profile = bench(chance)
    less = chance.choice([{}, {"code": None, "counts": {}, "samples": {}}])
    return replace(
        profile,
        origin="synthetic",
        cases=[],
        variants=[],
        ceilings=chance.choice([None, profile.ceilings]),
        kernels=[replace(kernel, variant=None, **less) for kernel in profile.kernels],
    )


def program(chance):
    profile = recorded(PROFILES / f"{chance.choice(PROGRAMS)}.json.gz")
    return replace(profile, program=replace(profile.program, timeline=None))


def program_against_cpu(chance):
    profile, source = program(chance), chance.choice(["command", "time", "range"])
    seconds, own = 10 ** chance.uniform(-6, 1), profile.program
    own.cpu_baseline = CpuBaseline(source, seconds)
    if source == "range":
        first = {category: spent / 2 for category, spent in own.ledger.items()}
        own.ranges = [Range("gpu", chance.choice([1, 3]), own.ledger, {"kernels": 1e-3}, first)]
        own.only_range, own.cpu_baseline = "gpu", CpuBaseline(source, seconds, 2 * seconds, "cpu")
    return profile


KINDS = (bench, bench_against_cpu, listing, program, program_against_cpu)


def garbled(instructions, chance):
    """With words swapped, lines cut off or copied, and branches to anywhere."""
    texts = list(instructions)
    odd = ["", "RZ,", "R999,", "[R2+-0x10]", "-0x10", "0x" + "f" * 20, "@!PT", "c[0x2][R0]", "[["]
    for _ in range(chance.choice([1, 3, 20])):
        at, other = chance.randrange(len(texts)), chance.choice(instructions)
        words = texts[at].split() or [""]
        words[chance.randrange(len(words))] = chance.choice(other.split() + odd)
        jump = chance.choice(["BRA", "@P0 BRA", "CALL.REL.NOINC", "BSSY B0,"])
        jump += f" {16 * chance.randrange(len(texts) + 2):#x}"
        texts[at] = chance.choice([" ".join(words), other, other[: chance.randrange(20)], jump])
    return texts


def places(value, part=()):
    """(Part of the profile, container, key) for each value. A column stands as one."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        own = (*part, key)[:2] if isinstance(key, str) else part
        yield own, value, key
        is_column = isinstance(item, list) and len(item) > 3 and not isinstance(item[0], dict)
        if isinstance(item, dict | list) and not is_column and key != "sources":
            yield from places(item, own)


def _other(old, chance):
    if isinstance(old, bool):
        return not old
    if isinstance(old, int):
        return chance.choice([0, 0, 1, 33, 1000 * old, 2**32 - 1, 2**50, 2**63 - 1])
    if isinstance(old, float):
        return chance.choice([0, 0, 5e-324, 1e-12, old / 1000, old / 3, 3 * old, 1000 * old, 1e24])
    if isinstance(old, str):
        return chance.choice(["", "a/b", "_ZN9<(::", MARKUP])
    if isinstance(old, list) and len(old) > 3 and isinstance(old[0], str):
        return garbled(old, chance)
    if isinstance(old, list) and len(old) > 3 and not isinstance(old[0], dict):
        return chance.choice([chance.sample(old, len(old)), [0] * len(old), [2**62] * len(old)])
    return chance.choice([type(old)(), old + old[:1] if isinstance(old, list) else None])


def as_read(document):
    return io.decode(msgspec.json.encode(document), Path("mutated"))


def mutated(profile, chance):
    """With those of some changes that the reader lets pass."""
    document, parts = json.loads(msgspec.json.encode(profile)), defaultdict(list)
    for part, container, key in places(document):
        parts[part].append((container, key))
    choices = [*parts.values(), *[[place for own in parts.values() for place in own]] * len(parts)]
    for _ in range(chance.choice([1, 5, 15])):
        container, key = chance.choice(chance.choice(choices))
        old = container[key]
        container[key] = _other(old, chance)
        try:
            profile = as_read(document)
        except gpuwhy.GpuwhyError:
            container[key] = old
    return profile
