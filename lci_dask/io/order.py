"""One order for items that examinees met in several."""

from collections.abc import Iterable, Sequence

import numpy as np

from lci_dask.responses.arrays import Flags, Integers


def precedence(booklets: Iterable[Sequence[int]], n_items: int) -> Flags:
    """[j, k]: some booklet has item j before item k."""
    before = np.zeros((n_items, n_items), np.bool_)
    for items in booklets:
        before[np.ix_(items, items)] |= ~np.tri(len(items), dtype=np.bool_)
    return before


def common_order(before: Flags) -> Integers:
    """An order that keeps every pair that all booklets agree on, and else the items' own.

    Rotated blocks (AB, BC, CA) have no such order, and then some pairs end up reversed.
    """
    agreed = before & ~before.T
    waiting, left, order = agreed.sum(axis=0), np.ones(len(before), np.bool_), []
    for _ in range(len(before)):
        ready = left & (waiting == 0)
        item = int((ready if ready.any() else left).argmax())
        order.append(item)
        left[item] = False
        waiting -= agreed[item]
    return np.array(order, np.int64)
