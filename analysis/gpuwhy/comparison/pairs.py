"""Pairs the old side's kernels and variants with the new side's."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from gpuwhy.diagnosis.kernels import MIN_SHARE
from gpuwhy.names import base_name, scoped_name
from gpuwhy.profile.cases import Variant
from gpuwhy.profile.format import Kernel

Item = TypeVar("Item", Kernel, Variant)


@dataclass(frozen=True)
class Pair(Generic[Item]):
    """One side is absent where it was added or removed."""

    old: Item | None
    new: Item | None
    guessed: bool = False


class _Matcher(Generic[Item]):
    def __init__(self, old: list[Item], new: list[Item]) -> None:
        self._old: dict[str, Item] = {item.id: item for item in old}
        self._new: list[Item] = new
        self._pairs: dict[str, Pair[Item]] = {}

    def left(self) -> tuple[list[Item], list[Item]]:
        return list(self._old.values()), [item for item in self._new if item.id not in self._pairs]

    def join(self, old: Item, new: Item, guessed: bool) -> None:
        self._pairs[new.id] = Pair(self._old.pop(old.id), new, guessed)

    def by(self, key: Callable[[Item], Hashable], guessed: bool = False) -> None:
        """Pairs the items that share a key, in order. It is a guess if their numbers differ."""
        groups: dict[Hashable, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate(self.left()):
            for item in items:
                groups[key(item)][side].append(item)
        for olds, news in groups.values():
            for old, new in zip(olds, news, strict=False):
                self.join(old, new, guessed or len(olds) != len(news))

    def pairs(self) -> list[Pair[Item]]:
        """In the new side's order, and then what was removed."""
        kept = [self._pairs.get(item.id) or Pair(None, item) for item in self._new]
        return kept + [Pair(item, None) for item in self._old.values()]


def shape(kernel: Kernel) -> Hashable:
    return kernel.launch.grid, kernel.launch.block


def _significant(kernels: list[Kernel], among: list[Kernel]) -> list[Kernel]:
    min_seconds = MIN_SHARE * sum(kernel.total_seconds for kernel in among)
    return [kernel for kernel in kernels if kernel.total_seconds >= min_seconds]


def of_kernels(old: list[Kernel], new: list[Kernel]) -> list[Pair[Kernel]]:
    """Pairs kernels by name. The short name survives a change of parameters or template arguments,
    and another tool's spelling. If one significant kernel is left on each side, it is assumed to
    have been renamed."""
    matcher = _Matcher(old, new)
    matcher.by(lambda kernel: (kernel.name, shape(kernel)))
    matcher.by(lambda kernel: kernel.name)
    matcher.by(lambda kernel: (scoped_name(kernel.name), shape(kernel)))
    matcher.by(lambda kernel: scoped_name(kernel.name))
    matcher.by(lambda kernel: base_name(kernel.name), guessed=True)
    gone, added = map(_significant, matcher.left(), (old, new))
    if len(gone) == len(added) == 1:
        matcher.join(gone[0], added[0], guessed=True)
    return matcher.pairs()


def of_variants(old: list[Variant], new: list[Variant]) -> list[Pair[Variant]]:
    """Pairs variants by id, or whatever their names if each side ran only one of a case."""
    matcher = _Matcher(old, new)
    matcher.by(lambda variant: variant.id)
    for variant in matcher.left()[1]:
        olds, news = ([v for v in side if v.case == variant.case] for side in (old, new))
        if len(olds) == len(news) == 1:
            matcher.join(olds[0], variant, guessed=True)
    return matcher.pairs()
