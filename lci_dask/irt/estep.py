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
    if rest:
        counts = OutcomeTables.of(curves).expected_counts(rest)
        log_likelihood, by_group = counts.log_likelihood, counts.by_group
        answered, right = counts.answered, counts.right
    else:
        log_likelihood, by_group = 0.0, np.zeros(curves.log_prior.shape)
        answered, right = np.zeros(curves.right.shape), np.zeros(curves.right.shape)
    # A booklet's right answers count only through their sums of ability and of 1.
    sums = np.zeros((len(answered), 2))
    for booklet in booklets:
        ladder = Ladder.of(booklet, curves)
        on_rungs, abilities = ladder.spread(ladder.posteriors @ curves.nodes)
        ladder.sum_over_right(abilities, sums)
        log_likelihood += float(on_rungs @ ladder.log_marginals)
        on_nodes = on_rungs @ ladder.posteriors
        answered[ladder.items] += on_nodes
        by_group[booklet.group[0]] += on_nodes
    scores, information = curves.derivatives(answered, right)
    if booklets:
        log_likelihood += float(sums[:, 1] @ curves.model.intercepts)
        scores += sums[:, : curves.n_terms]
    return Expectation(
        log_likelihood,
        scores,
        information,
        by_group.sum(axis=1),
        by_group @ curves.statistics,
    )


def posterior_means(chunk: Chunk, curves: Curves, functions: Floats) -> Floats:
    """(functions, patterns) posterior means of `functions`, given as (functions, nodes)."""
    booklets, rest = split_by_kernel(chunk, curves)
    parts = [np.empty((len(functions), 0))]
    for booklet in booklets:
        ladder = Ladder.of(booklet, curves)
        parts.append(np.array([ladder.spread(ladder.posteriors @ f)[1] for f in functions]))
    if rest:
        tables = OutcomeTables.of(curves)
        parts += [
            functions @ tables.posteriors(tile.patterns).T for run in rest for tile in run.tiles()
        ]
    return np.concatenate(parts, axis=1)
