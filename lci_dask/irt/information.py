"""The information that is missing because ability is not observed (Louis's identity).

It is the sum over examinees of the posterior covariance of the complete-data score. The score is
smooth in ability, so its covariance is expanded in the first few orthogonal polynomials of each
posterior, and each order costs one matrix product.
"""

from collections.abc import Iterable

import numpy as np

from lci_dask.irt.contract import Square
from lci_dask.irt.curves import Curves
from lci_dask.irt.estep import split_by_kernel
from lci_dask.irt.general_kernel import OutcomeTables
from lci_dask.irt.score_kernel import Ladder
from lci_dask.irt.scores import ScoreTable, scored_tiles, size_of
from lci_dask.jit import kernel
from lci_dask.responses.arrays import Floats
from lci_dask.responses.blocks import add_block
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.patterns import Patterns, Tile

_BLOCK_ROWS = 1024


def missing_information(chunk: Chunk, curves: Curves, orders: int) -> Square:
    total = np.zeros((size_of(curves), size_of(curves)))
    booklets, rest = split_by_kernel(chunk, curves)
    for booklet in booklets:
        ladder = Ladder.of(booklet, curves)
        places = ScoreTable(curves, ladder.items).places(booklet.group[0])
        add_block(total, places, _of_booklet(ladder, curves, orders))
    if rest:
        _add_scattered(total, rest, curves, orders)
    return Square(total)


def _add_scattered(total: Floats, parts: list[Patterns], curves: Curves, orders: int) -> None:
    tables = OutcomeTables.of(curves)
    tiles = (tile for part in parts for tile in part.group_tiles())
    for tile, score in scored_tiles(tiles, curves):
        posteriors = tables.posteriors(tile.patterns)
        if not curves.n_terms:
            block = _of_shared(posteriors, tile.patterns.weight, curves.statistics)
        elif curves.logistic and tile.complete and orders >= len(curves.nodes):
            block = _of_complete(tile, posteriors, score.if_all_wrong, curves)
        else:
            block = _expanded(score, tile.patterns, posteriors, curves, orders)
        add_block(total, score.places(tile.patterns.group[0]), block)
    if curves.n_terms and curves.model.guessing.any():
        # With guessing, the observed complete-data information differs from the expected.
        counts = tables.expected_counts(parts)
        bend = curves.bend(counts.right - counts.answered * curves.right)
        rows, columns = curves.families.curvature_places(curves.n_items, curves.n_terms)
        total[rows, columns] += curves.families.fold_curvature(bend, curves.n_items)


def _expanded(
    score: ScoreTable, patterns: Patterns, posteriors: Floats, curves: Curves, orders: int
) -> Floats:
    block: Floats = np.zeros((1, 1))
    height = max(64, _BLOCK_ROWS // orders)
    for start in range(0, len(posteriors), height):
        part = patterns[start : start + height]
        basis = _basis(posteriors[start : start + height], curves, orders, np.sqrt(part.weight))
        loadings = score.integrate(part, basis)
        block = block + loadings.T @ loadings
    return block


def _of_shared(posteriors: Floats, weight: Floats, score: Floats) -> Floats:
    """A (nodes, columns) score that is the same function for everyone needs no expansion."""
    if score.shape[1] > len(score) / 2:
        # The same product, by way of the nodes' covariance.
        return score.T @ (np.diag(weight @ posteriors) - posteriors.T * weight @ posteriors) @ score
    means = posteriors @ score
    return score.T * (weight @ posteriors) @ score - means.T * weight @ means


def _of_complete(tile: Tile, posteriors: Floats, shared: Floats, curves: Curves) -> Floats:
    """Without guessing, a score is a shared function of ability plus ability times answers."""
    weight, (centred, variances) = tile.patterns.weight, _centred(posteriors, curves.nodes)
    block = _of_shared(posteriors, weight, shared)
    _add_answers(block, tile.correct(weight) @ centred @ shared, [tile], weight * variances)
    return block


def _of_booklet(ladder: Ladder, curves: Curves, orders: int) -> Floats:
    """Likewise, with the posteriors of a ladder's rungs.

    It is cut at the same order as for scattered patterns, since which those are depends on chunks.
    """
    shared, booklet = ScoreTable(curves, ladder.items).if_all_wrong, ladder.booklet
    centred, variances = _centred(ladder.posteriors, curves.nodes)
    on_rungs, variances = ladder.spread(variances)
    if not curves.n_terms:
        return _of_shared(ladder.posteriors, on_rungs, shared)
    if orders >= len(curves.nodes):
        block = _of_shared(ladder.posteriors, on_rungs, shared)
    else:
        basis = _basis(ladder.posteriors, curves, orders, np.ones(len(on_rungs)))
        flat = basis.reshape(-1, len(curves.nodes))
        block = shared.T @ ((flat.T * np.repeat(on_rungs, orders)) @ flat) @ shared
    cross = ladder.spread_by_item() @ centred @ shared
    _add_answers(block, cross, booklet.tiles(), booklet.weight * variances)
    return block


def _centred(posteriors: Floats, nodes: Floats) -> tuple[Floats, Floats]:
    """Each posterior times the departure from its mean; and its variance."""
    centred = posteriors * (nodes - (posteriors @ nodes)[:, None])
    return centred, centred @ nodes


def _add_answers(block: Floats, cross: Floats, tiles: Iterable[Tile], variances: Floats) -> None:
    """Add the slopes' terms: `cross` is the covariance of ability times answers with the shared
    score, and `variances` are the patterns' of ability, weighted."""
    slopes, deviations, start = slice(0, 2 * len(cross), 2), np.sqrt(variances.clip(0)), 0
    block[slopes] += cross
    block[:, slopes] += cross.T
    for tile in tiles:
        scaled = tile.correct(deviations[start : start + len(tile.patterns)])
        block[slopes, slopes] += scaled @ scaled.T
        start += len(tile.patterns)


def _basis(posteriors: Floats, curves: Curves, orders: int, scales: Floats) -> Floats:
    """(rows, orders, nodes): each posterior times its orthonormal polynomials, and its scale."""
    basis = np.empty((len(posteriors), orders, len(curves.nodes)))
    _orthonormalise(
        posteriors, curves.nodes, scales, np.empty((orders + 1, len(curves.nodes))), basis
    )
    return basis


@kernel
def _orthonormalise(
    posteriors: Floats, nodes: Floats, scales: Floats, polynomials: Floats, basis: Floats
) -> None:
    for row in range(len(posteriors)):
        for node in range(len(nodes)):
            polynomials[0, node] = 1.0
        for order in range(1, len(polynomials)):
            for node in range(len(nodes)):
                polynomials[order, node] = polynomials[order - 1, node] * nodes[node]
            # The three-term recurrence alone would drift at high orders.
            for lower in range(order - 1, -1, -1):
                overlap = 0.0
                for node in range(len(nodes)):
                    product = polynomials[order, node] * polynomials[lower, node]
                    overlap += posteriors[row, node] * product
                for node in range(len(nodes)):
                    polynomials[order, node] -= overlap * polynomials[lower, node]
            norm = 0.0
            for node in range(len(nodes)):
                norm += posteriors[row, node] * polynomials[order, node] ** 2
            # A posterior on a few nodes has no more polynomials than that.
            shrink, scale = 1 / np.sqrt(norm) if norm > 1e-12 else 0.0, scales[row]
            for node in range(len(nodes)):
                value = polynomials[order, node] * shrink
                polynomials[order, node] = value
                basis[row, order - 1, node] = scale * posteriors[row, node] * value
