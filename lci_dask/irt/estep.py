"""The E-step on a one-dimensional grid, by whichever kernel suits each pattern."""

import numpy as np

from lci_dask.irt.contract import Expectation
from lci_dask.irt.curves import Curves
from lci_dask.irt.general_kernel import OutcomeTables
from lci_dask.irt.score_kernel import Ladder
from lci_dask.responses.arrays import Floats
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.patterns import Patterns


def split_by_kernel(chunk: Chunk, curves: Curves) -> tuple[list[Patterns], list[Patterns]]:
    """The booklets for the score kernel, and the patterns after them for the general one."""
    return (chunk.booklets(), chunk.scattered()) if curves.logistic else ([], chunk.parts())


def expect(chunk: Chunk, curves: Curves) -> Expectation:
    booklets, rest = split_by_kernel(chunk, curves)
    log_likelihood = 0.0
    answered, by_group = np.zeros(curves.right.shape), np.zeros(curves.log_prior.shape)
    scores = np.zeros(curves.odds_slope.shape[:2])
    if rest:
        counts = OutcomeTables.of(curves).expected_counts(rest)
        log_likelihood, answered, by_group = counts.log_likelihood, counts.answered, counts.by_group
        scores = np.vecdot(curves.odds_slope, counts.right[:, None])
    for booklet in booklets:
        ladder = Ladder.of(booklet, curves)
        on_rungs, by_item = ladder.spread(ladder.posteriors @ curves.nodes)
        log_likelihood += float(on_rungs @ ladder.log_marginals)
        log_likelihood += float(by_item[:, 1] @ curves.model.intercepts[ladder.items])
        on_nodes = on_rungs @ ladder.posteriors
        answered[ladder.items] += on_nodes
        by_group[booklet.group[0]] += on_nodes
        scores[ladder.items] += by_item[:, : curves.n_terms]
    scores -= np.vecdot(curves.odds_slope, (answered * curves.right)[:, None])
    return Expectation(
        float(log_likelihood),
        scores,
        curves.information(answered),
        by_group.sum(axis=1),
        by_group @ curves.statistics,
    )


def posterior_means(chunk: Chunk, curves: Curves, functions: Floats) -> Floats:
    """(functions, patterns) posterior means of `functions`, given as (functions, nodes)."""
    booklets, rest = split_by_kernel(chunk, curves)
    parts = [np.empty((len(functions), 0))]
    for booklet in booklets:
        ladder = Ladder.of(booklet, curves)
        parts.append(np.array([ladder.interpolate(ladder.posteriors @ f) for f in functions]))
    if rest:
        tables = OutcomeTables.of(curves)
        parts += [
            functions @ tables.posteriors(tile.patterns).T for run in rest for tile in run.tiles()
        ]
    return np.concatenate(parts, axis=1)
