"""Groups of dependent items, and the fewest items whose removal parts them."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lci_dask.irt.families import Arc
from lci_dask.responses.arrays import Floats

_MOST_BRANCHES = 2000


def clusters_of(flagged: Sequence[Arc], n_items: int) -> list[list[int]]:
    """The connected sets of items, in the order of their first pair in `flagged`."""
    graph = coo_array((np.ones(len(flagged)), np.array(flagged).T), (n_items, n_items))
    labels = connected_components(graph, directed=False)[1]
    ranked = dict.fromkeys(labels[first] for first, _ in flagged)
    return [np.flatnonzero(labels == label).tolist() for label in ranked]


def removals(flagged: Sequence[Arc], worth: Floats, kept: Collection[int]) -> set[int]:
    """A smallest set that touches every pair, but for pairs of two `kept` items.

    Among sets of one size it takes the items of least `worth`.
    """
    pairs = np.array([pair for pair in flagged if not set(pair) <= set(kept)])
    if not len(pairs):
        return set()
    n_items, rows = len(worth), np.repeat(np.arange(len(pairs)), 2)
    touches = coo_array((np.ones(pairs.size), (rows, pairs.ravel())), (len(pairs), n_items))
    ranks = np.argsort(np.argsort(worth, kind="stable"))
    found = milp(
        1 + ranks / (n_items * (len(pairs) + 1)),
        constraints=LinearConstraint(touches, lb=1),
        integrality=np.ones(n_items),
        bounds=Bounds(0, ~np.isin(np.arange(n_items), list(kept))),
        options={"node_limit": _MOST_BRANCHES, "mip_rel_gap": 0},
    )
    return set(np.flatnonzero(found.x > 0.5).tolist())
