"""LCI's search for strata that hold more than one pattern.

A stratum adds to eq. 22 only if two of its patterns differ in exactly the two targets. Patterns
are put in buckets by their answers outside two sets of items, and compared within a bucket.
Crowded buckets are searched again with each set halved, so the work follows the data, from long
tests where every pattern is alone to short ones where all patterns occur.
"""

import numpy as np

from lci_dask.jit import count_ones, inline, kernel, lowest_one
from lci_dask.responses.arrays import Bytes, Floats, Integers, Words, mask_of
from lci_dask.responses.patterns import Hash, Patterns, deal, same_booklet

_CROWDED = 512
_FIRST, _SECOND = 1, 2
_SMALL_COUNTS = np.arange(4096.0)
_N_LOG_N = _SMALL_COUNTS * np.log2(np.maximum(_SMALL_COUNTS, 1))


def sum_strata(
    patterns: Patterns, first: Integers, second: Integers, information: Floats, covered: Floats
) -> None:
    """Add the sums of distinct `patterns` for the pairs of one item in `first`, one in `second`.

    The two sets are disjoint, or the same object. `covered` gains only the examinees whose
    pattern is theirs alone.
    """
    within = first is second
    n_pairs = len(first) * (len(second) - within)
    if len(patterns) < 2 or n_pairs == 0:
        return
    sides = np.zeros(len(information), np.uint8)
    sides[first] |= _FIRST
    sides[second] |= _SECOND
    kept = ~mask_of(sides.nonzero()[0], patterns.answered.shape[1])

    slots = patterns.slots(len(patterns), Hash.TABLE, kept)
    order = np.empty_like(slots)
    sizes = np.bincount(slots, minlength=len(patterns))
    ends = np.cumsum(sizes) - sizes
    deal(slots, ends, order)
    # Unrelated patterns may share a slot, so a single pair takes buckets of any size.
    most = _CROWDED if n_pairs > 1 + within else int(sizes.max())
    neighbours = np.zeros((most, len(sides)))
    crowded = _search(
        patterns.answered,
        patterns.correct,
        patterns.group,
        patterns.count,
        order,
        ends,
        sides,
        first,
        second,
        np.empty(most, np.uint64),
        np.empty(most * most // 2 + 1, np.int64),
        neighbours,
        np.empty((2, most * most // 2 + 1, 4), np.uint32),
        information,
        covered,
    )
    if crowded:
        rest = patterns[order[:crowded]]
        halves = first[::2].copy(), first[1::2].copy()
        if within:
            quarters = [(halves[0], halves[0]), halves, (halves[1], halves[1])]
        else:
            quarters = [(half, second[start::2].copy()) for half in halves for start in (0, 1)]
        for one, other in quarters:
            sum_strata(rest, one, other, information, covered)


@kernel
def _search(
    answered: Words,
    correct: Words,
    group: Integers,
    count: Floats,
    order: Integers,
    ends: Integers,
    sides: Bytes,
    first: Integers,
    second: Integers,
    leading: Words,
    candidates: Integers,
    neighbours: Floats,
    links: np.ndarray,
    information: Floats,
    covered: Floats,
) -> int:
    """Sum over the small buckets; move the crowded ones' rows to the front of `order`.

    `neighbours[p, j]` is the count of the pattern that differs from the bucket's p-th in item j
    alone. It is all 0 between buckets.
    """
    crowded = stop = 0
    masks = _leading_mask(first), _leading_mask(second)
    for slot in range(len(ends)):
        start, stop = stop, ends[slot]
        if stop - start > len(leading):
            for place in range(start, stop):
                order[crowded] = order[place]
                crowded += 1
        if not 1 < stop - start <= len(leading):
            continue
        # Links are (p, q, i, j): patterns p and q differ in items i and j, or in i = j alone.
        n_singles = n_doubles = 0
        for candidate in range(_near(correct, order, start, stop, masks, leading, candidates)):
            p, q = candidates[candidate] >> 32, candidates[candidate] & 0xFFFFFFFF
            one, other = order[start + p], order[start + q]
            distance, i, j = _differences(correct, one, other)
            mates = same_booklet(answered, group, one, other)
            for kind, place in ((0, n_singles), (1, n_doubles)):
                links[kind, place, 0], links[kind, place, 1] = p, q
                links[kind, place, 2], links[kind, place, 3] = i, j
            mates &= (sides[i] > 0) & (sides[j] > 0)
            n_singles += mates & (distance == 1)
            n_doubles += mates & (distance == 2) & (sides[i] | sides[j] == _FIRST | _SECOND)

        for link in range(n_singles):
            p, q, i = links[0, link, 0], links[0, link, 1], links[0, link, 2]
            neighbours[p, i], neighbours[q, i] = count[order[start + q]], count[order[start + p]]
        for link in range(n_doubles):
            p, q, i, j = links[1, link, 0], links[1, link, 1], links[1, link, 2], links[1, link, 3]
            own, opposite = count[order[start + p]], count[order[start + q]]
            across_i, across_j = neighbours[p, i], neighbours[p, j]
            # A full table is met on both of its diagonals.
            share = 0.5 if min(across_i, across_j) > 0 else 1.0
            information[i, j] += share * _table_information(own, across_i, across_j, opposite)
            covered[i, j] += (across_i + across_j == 0) * (int(own == 1) + int(opposite == 1))
        for end in range(2 * n_singles):
            p, i = links[0, end >> 1, end & 1], links[0, end >> 1, 2]
            row = order[start + p]
            if count[row] == 1:
                for k in second if sides[i] & _FIRST else first:
                    seen = answered[row, k >> 6] >> np.uint64(k & 63) & np.uint64(1)
                    # An examinee with neighbours across both items is met twice.
                    covered[i, k] += np.int64(seen) * (1 - 0.5 * (neighbours[p, k] > 0))
        for end in range(2 * n_singles):
            neighbours[links[0, end >> 1, end & 1], links[0, end >> 1, 2]] = 0
    return crowded


@inline
def _leading_mask(items: Integers) -> np.uint64:
    mask = np.uint64(0)
    for item in items:
        mask |= np.uint64(item < 64) << np.uint64(item & 63)
    return mask


@inline
def _near(
    correct: Words,
    order: Integers,
    start: int,
    stop: int,
    masks: tuple[np.uint64, np.uint64],
    leading: Words,
    candidates: Integers,
) -> int:
    """List as p << 32 | q the bucket's pairs that, within the first 64 items, differ in at most
    one item of each mask."""
    for p in range(stop - start):
        leading[p] = correct[order[start + p], 0]
    found, one = np.uint64(0), np.uint64(1)
    for p in range(1, stop - start):
        own = leading[p]
        for first in range(0, p, 64):
            # A loop that only sets bits vectorises.
            close = np.uint64(0)
            for bit in range(np.uint64(min(64, p - first))):
                differ = own ^ leading[np.uint64(first) + bit]
                among = differ & masks[0]
                differ ^= among & (np.uint64(0) - among)
                among = differ & masks[1]
                close |= np.uint64(differ == among & (np.uint64(0) - among)) << bit
            while close:
                candidates[found] = p << 32 | first + lowest_one(close)
                found, close = found + one, close & (close - one)
    return int(np.int64(found))


@inline
def _differences(correct: Words, one: int, other: int) -> tuple[int, int, int]:
    """In how many items two patterns differ, and the first and the last of them."""
    distance, first, last = 0, -1, -1
    for word in range(correct.shape[1]):
        differ = correct[one, word] ^ correct[other, word]
        if differ:
            rest = differ & (differ - np.uint64(1))
            first = first if distance else 64 * word + lowest_one(differ)
            last = 64 * word + lowest_one(rest if rest else differ)
            distance += count_ones(differ)
    return distance, first, last


@inline
def _n_log_n(n: float) -> float:
    value: float = _N_LOG_N[np.uint32(np.int64(n))] if n < len(_N_LOG_N) else n * np.log2(n)
    return value


@inline
def _table_information(a: float, b: float, c: float, d: float) -> float:
    """A stratum's term of eq. 22, for the table [[a, b], [c, d]]."""
    cells = _n_log_n(a) + _n_log_n(b) + _n_log_n(c) + _n_log_n(d) + _n_log_n(a + b + c + d)
    return cells - _n_log_n(a + b) - _n_log_n(c + d) - _n_log_n(a + c) - _n_log_n(b + d)
