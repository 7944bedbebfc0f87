"""Each pattern's complete-data score, integrated over ability."""

from collections.abc import Iterable, Iterator

import numpy as np

from lci_dask.irt.contract import Scores
from lci_dask.irt.curves import Curves
from lci_dask.irt.families import ABSENT, RIGHT, bit
from lci_dask.irt.general_kernel import OutcomeTables
from lci_dask.jit import kernel
from lci_dask.responses.arrays import Floats, Integers, Words
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.patterns import Patterns, Tile


def size_of(curves: Curves) -> int:
    """The number of places."""
    n_statistics: int = curves.statistics.shape[1]
    return _first_statistic(curves) + len(curves.log_prior) * n_statistics


def _first_statistic(curves: Curves) -> int:
    return curves.n_items * curves.n_terms + 2 * len(curves.families.arcs)


class ScoreTable:
    """The score as a function of ability, for patterns that answered only these items.

    Its columns are the items' terms, the shifts of the children among them, and the statistics.
    """

    def __init__(self, curves: Curves, items: Integers) -> None:
        self.curves, self.items, n_nodes = curves, items, len(curves.nodes)
        self.families = curves.families.seen_in(items)
        starts = curves.families.structure[1]
        spans = [np.arange(2 * starts[family], 2 * starts[family + 1]) for family in self.families]
        self.shifts = np.concatenate([np.empty(0, np.int64), *spans])
        self._first_shifts = len(items) * curves.n_terms + np.cumsum([0, *map(len, spans)])
        # Guessing's score follows from the intercept's, and needs no column of its own.
        slopes = curves.odds_slope[items, :2]
        wrong = (-curves.right[items, None] * slopes).reshape(-1, n_nodes)
        # Without guessing or parents: the score of one who had all wrong, (nodes, columns).
        self.if_all_wrong = np.concatenate([wrong, curves.statistics.T]).T
        # Without guessing, a right answer adds the same to every item's terms.
        if_right = (slopes if curves.model.guessing.any() else slopes[:1]).reshape(-1, n_nodes)
        self._functions = np.concatenate([wrong, if_right, np.ones((1, n_nodes))]).T
        self._guessing = curves.model.guessing[items]

    def places(self, group: int) -> Integers:
        curves, n_statistics = self.curves, self.curves.statistics.shape[1]
        terms = self.items[:, None] * curves.n_terms + np.arange(curves.n_terms)
        statistics = _first_statistic(curves) + group * n_statistics + np.arange(n_statistics)
        return np.concatenate(
            [terms.ravel(), curves.n_items * curves.n_terms + self.shifts, statistics]
        )

    def integrate(self, patterns: Patterns, measures: Floats) -> Floats:
        """Sum each score over (patterns, k, nodes) `measures`, giving (patterns * k, columns)."""
        curves, flat = self.curves, measures.reshape(-1, measures.shape[2])
        first_shift, first_statistic = self._first_shifts[[0, -1]]
        scores = np.empty((len(flat), first_statistic + curves.statistics.shape[1]))
        scores[:, first_shift:first_statistic], scores[:, first_statistic:] = (
            0,
            flat @ curves.statistics,
        )
        if curves.n_terms:
            _apply_answers(
                patterns.answered,
                patterns.correct,
                self.items,
                self._guessing,
                curves.n_terms,
                flat @ self._functions,
                scores,
            )
        if len(self.families):
            families, n_items = curves.families, curves.n_items
            children = families.structure[0][self.families]
            _apply_variants(
                patterns.correct,
                children,
                np.searchsorted(self.items, children),
                self._first_shifts,
                families.variants_in(patterns, self.families),
                families.states,
                np.ascontiguousarray(curves.odds_slope[n_items:]),
                curves.right[n_items:],
                flat,
                scores,
            )
        return scores


def scored_tiles(tiles: Iterable[Tile], curves: Curves) -> Iterator[tuple[Tile, ScoreTable]]:
    table = None
    for tile in tiles:
        if table is None or not np.array_equal(table.items, tile.items):
            table = ScoreTable(curves, tile.items)
        yield tile, table


def tile_scores(chunk: Chunk, curves: Curves) -> Iterator[tuple[Tile, Scores]]:
    """The posterior mean score of every pattern, in order."""
    tables = OutcomeTables.of(curves)
    for tile, score in scored_tiles(chunk.group_tiles(), curves):
        group = tile.patterns.group[0]
        values = score.integrate(tile.patterns, tables.posteriors(tile.patterns)[:, None])
        yield tile, Scores(group, score.places(group), values)


@kernel
def _apply_answers(
    answered: Words,
    correct: Words,
    items: Integers,
    guessing: Floats,
    n_terms: int,
    sums: Floats,
    scores: Floats,
) -> None:
    """From the `sums` of two functions for a wrong answer to each item, two that a right one adds
    (to each, or to all alike), and 1."""
    repeats, first_gain, one = len(scores) // len(answered), 2 * len(items), np.uint64(1)
    stride = 2 if sums.shape[1] > first_gain + 3 else 0
    for row in range(len(answered)):
        for repeat in range(repeats):
            line = np.uint64(row * repeats + repeat)
            mass = sums[line, sums.shape[1] - 1]
            for at in range(len(items)):
                seen = float(bit(answered, row, items[at]))
                right = float(bit(correct, row, items[at]))
                place, wrong = np.uint64(at * n_terms), np.uint64(2 * at)
                gain = np.uint64(first_gain + at * stride)
                by_logit = sums[line, gain + one]
                scores[line, place] = seen * sums[line, wrong] + right * sums[line, gain]
                scores[line, place + one] = seen * sums[line, wrong + one] + right * by_logit
                if n_terms == 3:
                    floor = guessing[at]
                    by_floor = mass - (1 - floor) * by_logit
                    scores[line, place + one + one] = right * by_floor - seen * floor * mass


@kernel
def _apply_variants(
    correct: Words,
    children: Integers,
    columns: Integers,
    first_shifts: Integers,
    variants: Integers,
    states: Integers,
    odds_slope: Floats,
    right: Floats,
    measures: Floats,
    scores: Floats,
) -> None:
    """Give each child the score of the variant answered, and its shifts that of its intercept."""
    repeats, n_terms = len(scores) // len(correct), odds_slope.shape[1]
    for row in range(len(correct)):
        for at in range(len(children)):
            if variants[at, row] < 0:
                continue
            variant, answer = np.uint64(variants[at, row]), float(bit(correct, row, children[at]))
            for repeat in range(repeats):
                line = np.uint64(row * repeats + repeat)
                for term in range(n_terms):
                    score = 0.0
                    for node in range(measures.shape[1]):
                        residual = answer - right[variant, node]
                        score += measures[line, node] * residual * odds_slope[variant, term, node]
                    scores[line, columns[at] * n_terms + term] = score
                score = scores[line, columns[at] * n_terms + 1]
                for parent in range((first_shifts[at + 1] - first_shifts[at]) // 2):
                    place, state = first_shifts[at] + 2 * parent, states[variant, parent]
                    scores[line, place] = score * (state == RIGHT)
                    scores[line, place + 1] = score * (state == ABSENT)
