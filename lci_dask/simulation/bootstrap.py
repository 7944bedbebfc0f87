"""The parametric bootstrap: exams drawn from the fitted network, with the real exam's gaps.

Pairs with no arc share the draws from the whole network. Each arc has its own, from the network
with that arc gone and its child refitted.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lci_dask.dependence.core import Exam, Findings, examine
from lci_dask.dependence.lci import lci_of_pair
from lci_dask.dependence.network.verdicts import Verdicts
from lci_dask.errors import InputError
from lci_dask.irt.families import Arc
from lci_dask.irt.layout import ItemModel
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Floats, Integers, pack, unpack
from lci_dask.responses.chunk import Chunk, Rows
from lci_dask.responses.matrix import MemoryMatrix, Sums
from lci_dask.simulation.generator import draw_abilities, respond
from lci_dask.simulation.streams import Streams

STATISTICS = ("lci", "q3", "g2")
_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Tails(Sums):
    """How draws compare with the observed statistics; LCI, Q3 and G² in that order."""

    above: Floats  # (3, pairs) draws at or above
    below: Floats  # (3, pairs) draws at or below
    drawn: Floats  # (3, pairs) draws that had the statistic
    largest: Floats  # (rank, pairs) the largest LCI values, ascending

    def __add__(self, other: Self) -> Self:
        largest = np.sort(np.concatenate([self.largest, other.largest]), axis=0)[
            len(self.largest) :
        ]
        return type(self)(
            self.above + other.above, self.below + other.below, self.drawn + other.drawn, largest
        )

    def p_values(self) -> Floats:
        """(3, pairs). Q3's is two-sided."""
        drawn = np.where(self.drawn > 0, self.drawn, np.nan)
        upper, lower = (1 + self.above) / (1 + drawn), (1 + self.below) / (1 + drawn)
        upper[1] = np.minimum(2 * np.minimum(upper[1], lower[1]), 1)
        return np.asarray(upper)


@dataclass(frozen=True)
class Null:
    """One set of draws, and the pairs that it judges."""

    model: Model
    arc: Arc | None  # the one left out
    pairs: tuple[Integers, Integers]  # among the network's items
    observed: Floats  # (3, pairs)


@dataclass(frozen=True)
class Bootstrap:
    """All that a worker needs, besides a null."""

    sheets: Rows  # who answered which of the network's items, with counts and no answers
    stats: tuple[str, ...]
    rank: int  # LCI's threshold is the draw of this rank from the top
    streams: Streams
    item_model: ItemModel
    bank: Model | None

    @classmethod
    def of(
        cls,
        exam: Exam,
        verdicts: Verdicts,
        stats: tuple[str, ...],
        n_draws: int,
        alpha: float,
        streams: Streams,
        item_model: ItemModel = "2pl",
    ) -> Self:
        sheets = _sheets(Rows.join(verdicts.network.base.matrix.map_rows(_sheets_of)))
        bank = None if exam.bank is None else exam.bank.select(verdicts.screening.fitted)
        # Draws have no sampling units, so they would understate the spread of Q3 and G².
        wanted = tuple(
            name for name in STATISTICS[: 1 if exam.design.clustered else 3] if name in stats
        )
        return cls(sheets, wanted, int(alpha * (n_draws + 1) + 1e-9), streams, item_model, bank)

    def tails(self, null: Null, draws: range) -> Tails:
        found = np.array([self._measure(null, self._draw(null, number)) for number in draws])
        # A draw in which an item is constant shows no dependence.
        found[:, ::2] = np.nan_to_num(found[:, ::2])
        found[:, np.isnan(null.observed)] = np.nan
        found[:, [name not in self.stats for name in STATISTICS]] = np.nan
        padded = np.concatenate([np.zeros((self.rank, found.shape[2])), np.nan_to_num(found[:, 0])])
        slack = 1e-12 * np.abs(null.observed) + 1e-14
        return Tails(
            (found >= null.observed - slack).sum(axis=0, dtype=np.float64),
            (found <= null.observed + slack).sum(axis=0, dtype=np.float64),
            (~np.isnan(found)).sum(axis=0, dtype=np.float64),
            np.sort(padded, axis=0)[-self.rank :],
        )

    def _draw(self, null: Null, number: int) -> Rows:
        case = f"{self.streams.case}/bootstrap/{self.streams.replicate}/{null.arc}"
        generator, model = Streams(self.streams.seed, case, number).for_block(0), null.model
        assert self.sheets.count is not None
        ends, parts = np.cumsum(self.sheets.count), []
        for start in range(0, int(ends[-1]), _BLOCK_ROWS):
            examinees = np.arange(start, min(start + _BLOCK_ROWS, ends[-1]))
            rows = replace(self.sheets[np.searchsorted(ends, examinees, "right")], count=None)
            assert rows.group is not None
            answered = unpack(rows.answered, np.arange(model.n_items)).view(np.bool_)
            theta = draw_abilities(model.abilities, rows.group, generator)
            parts.append(replace(rows, correct=pack(respond(model, theta, answered, generator))))
        return Rows.join(parts)

    def _measure(self, null: Null, rows: Rows) -> Floats:
        chunk, found = Chunk.of(rows, null.model.n_items), np.full(null.observed.shape, np.nan)
        stats = set(self.stats)
        if null.arc is not None and "lci" in stats:
            found[0] = lci_of_pair(chunk, *null.arc)
            stats.remove("lci")
        if stats:
            exam = Exam.of(MemoryMatrix(chunk), len(null.model.abilities), bank=self.bank)
            try:
                drawn = _statistics(examine(exam, stats, item_model=self.item_model), chunk.n_items)
            except InputError:
                # Too few of its items vary: the draw counts, with no statistic.
                return found
            found = np.fmax(found, drawn[:, null.pairs[0], null.pairs[1]])
        return found


def nulls(findings: Findings, verdicts: Verdicts) -> Iterator[Null]:
    network, items = verdicts.network, verdicts.screening.fitted
    observed = _statistics(findings, len(verdicts.verdict))[:, items[:, None], items]
    arcs, unlinked = (
        network.fit.layout.families.arcs,
        np.triu(np.ones(observed.shape[1:], np.bool_), 1),
    )
    for arc in arcs:
        unlinked[arc] = False
    first, second = unlinked.nonzero()
    yield Null(network.fit.model, None, (first, second), observed[:, first, second])
    for arc in arcs:
        model = network.base.without_arc(network.fit, arc)
        yield Null(
            model, arc, (np.array(arc[:1]), np.array(arc[1:])), observed[:, arc[0], arc[1], None]
        )


@dataclass(frozen=True)
class Calibrated:
    """Symmetric matrices over all the exam's items."""

    p_values: Floats  # (3, items, items)
    threshold: Floats  # (items, items): LCI at or above it is significant

    @classmethod
    def of(cls, verdicts: Verdicts, results: list[tuple[Null, Tails]]) -> Self:
        items, whole = verdicts.screening.fitted, np.full((4, *verdicts.verdict.shape), np.nan)
        for null, tails in results:
            threshold = np.where(tails.drawn[0] > 0, tails.largest[0] * (1 + 1e-12) + 1e-14, np.nan)
            whole[:, items[null.pairs[0]], items[null.pairs[1]]] = [*tails.p_values(), threshold]
        whole = np.fmax(whole, whole.transpose(0, 2, 1))
        return cls(whole[:3], whole[3])


def _statistics(findings: Findings, n_items: int) -> Floats:
    found = (findings.lci and findings.lci.value, findings.q3, findings.g2)
    return np.array([np.full((n_items, n_items), np.nan) if v is None else v for v in found])


def _sheets_of(chunk: Chunk) -> Rows:
    return _sheets(chunk.rows)


def _sheets(rows: Rows) -> Rows:
    """Rows that differ only in their answers, merged, in an order that chunking does not change."""
    plain = rows.as_patterns()
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    # Rounded, since the weights' scale is a sum whose last bits depend on the chunks.
    keys = weight.astype(np.float32).view(np.uint32).astype(np.uint64)[:, None]
    present = np.flatnonzero(rows.answered.any(axis=1))
    merged = replace(plain.unweighted(), correct=keys)[present].distinct()[0]
    merged = merged[np.lexsort((merged.correct[:, 0], *merged.answered.T, merged.group))]
    weight = merged.correct[:, 0].astype(np.uint32).view(np.float32).astype(np.float64)
    blank = np.zeros_like(merged.answered)
    return Rows(
        merged.answered, blank, merged.group, merged.count, None if rows.weight is None else weight
    )
