"""Distinct response patterns: the view of a chunk that the numerical code reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import Self

import numpy as np

from lci_dask.jit import inline, kernel, mix
from lci_dask.responses.arrays import Flags, Floats, Integers, Words, items_of, totals_by

# From this many patterns on, it pays to treat a booklet by itself. A sole booklet always is.
LARGE_BOOKLET = 512
_TILE_CELLS = 49_152


class Hash(IntEnum):
    """Each use has its own: patterns chosen by a hash would crowd a table of the same one."""

    LOTS = 0
    TABLE = 1
    PARTITION = 2


@dataclass(frozen=True)
class Patterns:
    """Response patterns, with how many examinees stand behind each."""

    answered: Words  # (patterns, words)
    correct: Words  # (patterns, words), 0 where not answered
    group: Integers  # (patterns,) int32
    count: Floats  # (patterns,) whole numbers, exact up to 2**53
    weight: Floats  # (patterns,) summed sampling weights; `count` itself when there are none

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, rows: slice | Integers) -> Self:
        def pick(values: np.ndarray) -> np.ndarray:
            return values[rows] if isinstance(rows, slice) else values.take(rows, axis=0)

        count = pick(self.count)
        weight = pick(self.weight) if self.weighted else count
        return type(self)(pick(self.answered), pick(self.correct), pick(self.group), count, weight)

    @property
    def weighted(self) -> bool:
        return self.weight is not self.count

    def unweighted(self) -> Self:
        return type(self)(self.answered, self.correct, self.group, self.count, self.count)

    def pooled(self) -> Self:
        """As if all were of the first group."""
        return replace(self, group=np.zeros_like(self.group))

    def lots(self) -> Floats:
        """A number from 0 to 1 for each pattern, as good as random, and the same in any chunk."""
        return self.slots(2**32, Hash.LOTS) / 2**32

    def slots(self, size: int, use: Hash, kept: Words | None = None) -> Integers:
        """One of `size` for each pattern. It is the same for those of one group and booklet that
        agree on the items in the mask `kept`, by default all."""
        slots = np.empty(len(self), np.int64)
        kept = ~np.zeros(self.answered.shape[1], np.uint64) if kept is None else kept
        _hash_slots(self.answered, self.correct, self.group, kept, int(use), size, slots)
        return slots

    def _label(self) -> tuple[Integers, Integers]:
        """Number the distinct ones as they appear: each one's number, and each number's first."""
        labels, first = self.slots(2 * len(self), Hash.TABLE), np.empty(len(self), np.int64)
        table = np.full(2 * len(self), -1, np.int32)
        found = _probe(self.answered, self.correct, self.group, table, labels, first)
        return labels, first[:found]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        count = np.concatenate([part.count for part in parts])
        weighted = any(part.weighted for part in parts)
        return cls(
            np.concatenate([part.answered for part in parts]),
            np.concatenate([part.correct for part in parts]),
            np.concatenate([part.group for part in parts]),
            count,
            np.concatenate([part.weight for part in parts]) if weighted else count,
        )

    def distinct(self) -> tuple[Self, Integers]:
        """Equal patterns merged, and where each of the present ones went."""
        labels, first = self._label()
        count = totals_by(labels, self.count, len(first))
        weight = totals_by(labels, self.weight, len(first)) if self.weighted else count
        answered, correct = self.answered.take(first, axis=0), self.correct.take(first, axis=0)
        return type(self)(answered, correct, self.group[first], count, weight), labels

    def booklet_order(self) -> tuple[Integers | None, tuple[int, ...]]:
        """An order that puts large booklets first (None: as it is), and their bounds.

        A booklet is the patterns of one group that answered the same items. Like booklets lie side
        by side. The other patterns follow by group, and empty ones are left out.
        """
        if self.one_booklet() and (self.group == self.group[:1]).all() and self.answered[:1].any():
            return None, (0, len(self))
        labels, first = replace(self, correct=np.empty((len(self), 0), np.uint64))._label()
        masks = self.answered[first]
        sizes = np.bincount(labels, minlength=len(first))
        empty = ~masks.any(axis=1)
        large: Flags = ((sizes >= LARGE_BOOKLET) | ((~empty).sum() == 1)) & ~empty
        groups = self.group[first]
        ranked = np.lexsort((groups, *masks.T, groups * ~large, ~large, empty))
        starts = np.empty(len(first), np.int64)
        starts[ranked] = np.cumsum(sizes[ranked]) - sizes[ranked]
        bounds = (0, *np.cumsum(sizes[ranked[: large.sum()]]).tolist())
        order = np.empty(len(self), np.int64)
        deal(labels, starts, order)
        return order[: sizes[~empty].sum()], bounds

    def by_group(self) -> Iterator[Self]:
        """Runs of neighbouring patterns that share a group."""
        changes = np.flatnonzero(self.group[1:] != self.group[:-1]) + 1
        for start, stop in pairwise((0, *changes.tolist(), len(self))):
            if stop > start:
                yield self[start:stop]

    def seen_items(self) -> Integers:
        return items_of(np.bitwise_or.reduce(self.answered, axis=0))

    def tiles(self) -> Iterator["Tile"]:
        """Slices that are small enough to unpack within the processor's cache."""
        if not len(self):
            return
        uniform = self.one_booklet()
        items = items_of(self.answered[0]) if uniform else self.seen_items()
        # A height that is a power of two would put all items in the same cache lines.
        height = min(2048, max(256, _TILE_CELLS // max(1, len(items)))) // 32 * 32 + 16
        for start in range(0, len(self), height):
            part = self[start : start + height]
            if uniform:
                yield Tile(part, items, complete=True)
            else:
                yield Tile(part, part.seen_items(), part.one_booklet())

    def group_tiles(self) -> Iterator["Tile"]:
        """Likewise, of one group each."""
        return (tile for run in self.by_group() for tile in run.tiles())

    def one_booklet(self) -> bool:
        """Whether all patterns answered the same items, whatever their groups."""
        return bool((self.answered[1:] == self.answered[:-1]).all())


@dataclass(frozen=True)
class Tile:
    """A few patterns, over only the items that any of them answered."""

    patterns: Patterns
    items: Integers
    complete: bool  # every pattern answered all of `items`

    def correct(self, scales: Floats | None = None) -> Floats:
        """(items, patterns): a pattern's scale (by default 1) where it is right, else 0."""
        return self._expand(self.patterns.correct, scales)

    def answered(self, scales: Floats | None = None) -> Floats:
        return self._expand(self.patterns.answered, scales)

    def sum_over_answered(self, values: Floats) -> Floats:
        """[j, k]: the sum of row j of `values` over the patterns that answered item k.

        A complete tile gives its one distinct column, for broadcasting.
        """
        return values @ (np.ones((len(self.patterns), 1)) if self.complete else self.answered().T)

    def _expand(self, words: Words, scales: Floats | None) -> Floats:
        values = np.empty((len(self.items), len(words)))
        scales = np.ones(len(words)) if scales is None else scales
        _expand(np.ascontiguousarray(words.T), self.items, scales, values)
        return values


@kernel
def _expand(words: Words, items: Integers, scales: Floats, values: Floats) -> None:
    for place in range(len(items)):
        word, bit = np.uint64(items[place] >> 6), np.uint64(1) << np.uint64(items[place] & 63)
        for row in range(len(scales)):
            scale = scales[row]
            values[place, row] = scale if words[word, row] & bit else 0.0


@inline
def same_booklet(answered: Words, group: Integers, one: int, other: int) -> bool:
    same: bool = group[one] == group[other]
    for word in range(answered.shape[1]):
        same &= answered[one, word] == answered[other, word]
    return same


@kernel
def _hash_slots(
    answered: Words,
    correct: Words,
    group: Integers,
    kept: Words,
    salt: int,
    size: int,
    slots: Integers,
) -> None:
    for row in range(len(slots)):
        state = np.uint64(group[row] + (salt << 32))
        for word in range(answered.shape[1]):
            state = mix(state, answered[row, word])
        for word in range(correct.shape[1]):
            state = mix(state, correct[row, word] & kept[word])
        slots[row] = ((state >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)


@kernel
def deal(labels: Integers, starts: Integers, order: Integers) -> None:
    """A counting sort: list each label's rows from its start on. `starts` is used up."""
    for row in range(len(labels)):
        order[starts[labels[row]]] = row
        starts[labels[row]] += 1


@kernel
def _probe(
    answered: Words,
    correct: Words,
    group: Integers,
    table: Integers,
    labels: Integers,
    first: Integers,
) -> int:
    """Turn each row's slot in `labels` into its label, by linear probing."""
    found = 0
    for row in range(len(labels)):
        slot = labels[row]
        while True:
            if table[slot] < 0:
                table[slot] = found
                first[found] = row
                found += 1
                break
            other = first[table[slot]]
            same = same_booklet(answered, group, row, other)
            for word in range(correct.shape[1]):
                same &= correct[row, word] == correct[other, word]
            if same:
                break
            slot = slot + 1 if slot + 1 < len(table) else 0
        labels[row] = table[slot]
    return found
