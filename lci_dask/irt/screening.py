"""Which items a model can be fitted to."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np

from lci_dask.responses.arrays import Flags, Integers
from lci_dask.responses.census import Census

LEAST_ITEMS = 3


class Obstacle(Enum):
    UNANSWERED = "nobody answered it"
    ALL_RIGHT = "every answer is right"
    ALL_WRONG = "every answer is wrong"
    ISOLATED = "it is linked to fewer than two other usable items"


@dataclass(frozen=True)
class Screening:
    """An exact copy of an earlier item stays out of the fit and borrows that item's parameters.

    Left in, the two would pull ability onto themselves and distort every other pair.
    """

    obstacles: dict[int, Obstacle]  # the items that cannot be used
    originals: Integers  # (items,) the item itself, or the one that it copies
    fitted: Integers  # the items in the fit
    linked_sets: Integers  # (fitted,) a label for each set of items that examinees connect

    @classmethod
    def of(cls, census: Census) -> Self:
        cells = census.cells
        wrong, right = cells[0].diagonal() > 0, cells[3].diagonal() > 0
        answers = census.n.diagonal()
        same_examinees = (census.n == answers) & (answers[:, None] == census.n)
        originals = (same_examinees & (cells[1] + cells[2] == 0)).argmax(axis=0)
        candidates = np.flatnonzero(wrong & right & (originals == np.arange(len(answers))))
        sets = _linked_sets(census.together[np.ix_(candidates, candidates)] > 0)
        enough = np.bincount(sets)[sets] >= LEAST_ITEMS
        obstacles = {}
        for item in np.flatnonzero(~np.isin(originals, candidates[enough])).tolist():
            if wrong[item]:
                obstacles[item] = Obstacle.ISOLATED if right[item] else Obstacle.ALL_WRONG
            else:
                obstacles[item] = Obstacle.ALL_RIGHT if right[item] else Obstacle.UNANSWERED
        return cls(obstacles, originals, candidates[enough], sets[enough])

    @classmethod
    def of_known_items(cls, n_items: int) -> Self:
        """Items with known parameters all take part."""
        return cls({}, np.arange(n_items), np.arange(n_items), np.zeros(n_items, np.int64))

    @cached_property
    def usable(self) -> Flags:
        return np.isin(self.originals, self.fitted)

    @cached_property
    def places(self) -> Integers:
        """(items,) where in the fit each item's parameters are; any place for an unusable item."""
        return np.searchsorted(self.fitted, self.originals).clip(0, len(self.fitted) - 1)

    def copies(self) -> dict[int, int]:
        copied = np.flatnonzero(self.usable & (self.originals != np.arange(len(self.originals))))
        return dict(zip(copied.tolist(), self.originals[copied].tolist(), strict=True))


def _linked_sets(seen_together: Flags) -> Integers:
    if seen_together.all():
        return np.zeros(len(seen_together), np.int64)
    # Imported late: it would add a tenth of a second to every small run.
    from scipy.sparse.csgraph import connected_components

    labels: Integers = connected_components(seen_together, directed=False)[1]
    return labels
