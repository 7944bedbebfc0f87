"""A run of examinees, bit-packed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np

from lci_dask.responses.arrays import Flags, Floats, Integers, Words, pack, unpack
from lci_dask.responses.patterns import Patterns, Tile

_REPACK_ROWS = 8192


@dataclass(frozen=True)
class Rows:
    """Scored rows in input order. A field that is None has the plain value for everyone."""

    answered: Words  # (rows, words)
    correct: Words  # (rows, words), 0 where not answered
    group: Integers | None = None  # (rows,) int32 codes
    count: Floats | None = None  # (rows,) examinees that a row stands for
    weight: Floats | None = None  # (rows,) sampling weight of each of them
    unit: Words | None = None  # (rows,) a hash of the sampling unit's name
    ids: np.ndarray | None = None  # (rows,) identifiers, kept only for per-examinee output

    @classmethod
    def from_flags(cls, answered: Flags, correct: Flags, **design: Any) -> Self:
        """From (rows, items) flags."""
        seen = pack(answered)
        return cls(seen, pack(correct) & seen, **design)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        joined = {
            name: _concatenate([getattr(part, name) for part in parts])
            for name in parts[0]._columns()
        }
        return cls(**joined)

    def __len__(self) -> int:
        return len(self.answered)

    def __getitem__(self, rows: slice | Integers) -> Self:
        return type(self)(**{name: values[rows] for name, values in self._columns().items()})

    def _columns(self) -> dict[str, Any]:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in columns.items() if values is not None}

    def select(self, items: Integers) -> Self:
        """The same examinees on these items alone."""

        def repack(words: Words) -> Words:
            starts = range(0, max(1, len(words)), _REPACK_ROWS)
            parts = (unpack(words[start : start + _REPACK_ROWS], items) for start in starts)
            return np.concatenate([pack(part.view(np.bool_)) for part in parts])

        return replace(self, answered=repack(self.answered), correct=repack(self.correct))

    def as_patterns(self) -> Patterns:
        """One pattern a row."""
        group = np.zeros(len(self), np.int32) if self.group is None else self.group
        count = np.ones(len(self)) if self.count is None else self.count
        weight = count if self.weight is None else count * self.weight
        return Patterns(self.answered, self.correct, group, count, weight)


@dataclass(frozen=True)
class Chunk:
    """Rows, and their distinct patterns with the large booklets first."""

    n_items: int
    rows: Rows
    patterns: Patterns  # without empty patterns
    bounds: tuple[int, ...]  # where each large booklet starts, then where the last one ends
    first_row: int  # the place in the whole input

    @classmethod
    def of(cls, rows: Rows, n_items: int, first_row: int = 0) -> Self:
        return cls.indexed(rows, n_items, first_row)[0]

    @classmethod
    def indexed(cls, rows: Rows, n_items: int, first_row: int = 0) -> tuple[Self, Integers]:
        """The chunk, and the pattern of each row (-1 for a row without answers)."""
        patterns, labels = rows.as_patterns().distinct()
        order, bounds = patterns.booklet_order()
        if order is not None:
            places = np.full(len(patterns), -1)
            places[order] = np.arange(len(order))
            patterns, labels = patterns[order], places[labels]
        return cls(n_items, rows, patterns, bounds, first_row), labels

    def select(self, items: Integers) -> Self:
        return self.of(self.rows.select(items), len(items), self.first_row)

    def slice_of_patterns(self, start: int, stop: int) -> Self:
        """For sums over patterns alone: its `rows` are still the whole chunk's."""
        return replace(self, patterns=self.patterns[start:stop], bounds=(0,))

    def booklets(self) -> list[Patterns]:
        if self.bounds == (0, len(self.patterns)):
            return [self.patterns]
        return [self.patterns[start:stop] for start, stop in pairwise(self.bounds)]

    def scattered(self) -> list[Patterns]:
        """The patterns outside the large booklets, if there are any."""
        return [self.patterns[self.bounds[-1] :]] if self.bounds[-1] < len(self.patterns) else []

    def parts(self) -> list[Patterns]:
        """All patterns, in order: runs of booklets with the same items, then the rest."""
        bounds = self.bounds
        if len(bounds) > 2:
            masks = self.patterns.answered[list(bounds[:-1])]
            bounds = (0, *compress(bounds[1:], (masks[1:] != masks[:-1]).any(axis=1)), bounds[-1])
        return [self.patterns[start:stop] for start, stop in pairwise(bounds)] + self.scattered()

    def tiles(self) -> Iterator[Tile]:
        return (tile for part in self.parts() for tile in part.tiles())

    def group_tiles(self) -> Iterator[Tile]:
        """The same patterns in the same order, with no tile across two groups."""
        return (tile for part in self.parts() for tile in part.group_tiles())

    def __sizeof__(self) -> int:
        # Dask's workers decide from this figure when to spill.
        arrays = (*vars(self.rows).values(), *vars(self.patterns).values())
        return sum(array.nbytes for array in arrays if array is not None)


def _concatenate(columns: list[np.ndarray]) -> np.ndarray:
    """Identifiers that are text in one part become text in all."""
    text = next((column.dtype for column in columns if column.dtype.kind == "T"), None)
    return np.concatenate(columns, dtype=text, casting="unsafe")
