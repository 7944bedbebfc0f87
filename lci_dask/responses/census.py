"""The first pass over the responses: every pair's two-by-two table, and who is there."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from lci_dask.responses.arrays import Flags, Floats, Integers, totals_by
from lci_dask.responses.blocks import add_block
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import ResponseMatrix, Sums
from lci_dask.responses.patterns import Patterns, Tile


@dataclass(frozen=True)
class Census(Sums):
    """[j, k] is a sum over the examinees who answered both j and k; [j, j] is item j's own."""

    n: Floats  # (items, items) examinees, without sampling weights
    together: Floats  # (items, items) their weight
    right: Floats  # (items, items) the weight of those with j right
    both_right: Floats  # (items, items)
    lengths: Floats  # (items + 1,) examinees by the number of items answered
    group_n: Floats  # (groups,) examinees with any answer
    group_weight: Floats  # (groups,) their weight

    def select(self, items: Integers) -> Self:
        """The tables of these items; the other fields still describe all items."""
        if np.array_equal(items, np.arange(len(self.n))):
            return self
        block = np.ix_(items, items)
        tables = ("n", "together", "right", "both_right")
        return replace(self, **{name: getattr(self, name)[block] for name in tables})

    @cached_property
    def cells(self) -> Floats:
        """(4, items, items): the weight of the answers 00, 01, 10 and 11."""
        cells = fourfold(self.together, self.right, self.both_right)
        # An empty cell must be exactly 0, whatever subtracting weights leaves behind.
        cells[cells <= 1e-11 * self.together] = 0
        return cells

    def varies(self) -> Flags:
        """[j, k]: item j has right and wrong answers among those who answered both."""
        cells = self.cells
        varies: Flags = (cells[0] + cells[1] > 0) & (cells[2] + cells[3] > 0)
        return varies

    def smoothed_proportion(self) -> Floats:
        """The proportion correct, kept off 0 and 1 so that it can start a fit."""
        return ratio(self.right.diagonal() + 0.25, self.together.diagonal() + 0.5)

    def proportion_correct(self) -> Floats:
        return ratio(self.right.diagonal(), self.together.diagonal())


def fourfold(together: Floats, right: Floats, both_right: Floats) -> Floats:
    """The cells 00, 01, 10 and 11 of each pair's table, from its margins."""
    first_only, second_only = right - both_right, right.T - both_right
    return np.stack([together - right - second_only, second_only, first_only, both_right])


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, NaN where the denominator is not above 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def take_census(matrix: ResponseMatrix, n_groups: int = 1, *, with_pairs: bool = True) -> Census:
    """Without pairs, the tables of right answers stay 0."""
    return matrix.reduce(partial(_count, n_groups=n_groups, with_pairs=with_pairs))


def answered_together(patterns: Patterns, n_items: int) -> Floats:
    """[j, k]: the weight of the patterns that answered both items."""
    total = np.zeros((n_items, n_items))
    for tile in patterns.tiles():
        add_block(total, tile.items, _together(tile, tile.patterns.weight))
    return total


def _together(tile: Tile, weight: Floats) -> Floats:
    if tile.complete:
        return np.full((1, 1), weight.sum())
    return tile.sum_over_answered(tile.answered(weight))


def _count(chunk: Chunk, n_groups: int, with_pairs: bool) -> Census:
    n, together, right, both_right = np.zeros((4, chunk.n_items, chunk.n_items))
    for tile in chunk.tiles():
        patterns = tile.patterns
        counted = _together(tile, patterns.count)
        add_block(n, tile.items, counted)
        add_block(
            together, tile.items, _together(tile, patterns.weight) if patterns.weighted else counted
        )
        if with_pairs:
            correct = tile.correct()
            weighted = correct if (patterns.weight == 1).all() else tile.correct(patterns.weight)
            add_block(right, tile.items, tile.sum_over_answered(weighted))
            add_block(both_right, tile.items, weighted @ correct.T)
    patterns = chunk.patterns
    answers = np.bitwise_count(patterns.answered).sum(axis=1, dtype=np.int64)
    lengths = totals_by(answers, patterns.count, chunk.n_items + 1)
    everyone = len(chunk.rows) if chunk.rows.count is None else chunk.rows.count.sum()
    lengths[0] = everyone - patterns.count.sum()
    group_n = totals_by(patterns.group, patterns.count, n_groups)
    group_weight = totals_by(patterns.group, patterns.weight, n_groups)
    return Census(n, together, right, both_right, lengths, group_n, group_weight)
