"""LCI's search for strata that hold more than one pattern.

A stratum adds to eq. 22 only if two of its patterns differ in exactly the two targets. Patterns
are put in buckets by their answers outside two sets of items, and compared within a bucket.
Crowded buckets are searched again with each set halved, so the work follows the data, from long
tests where every pattern is alone to short ones where all patterns occur.
"""

import numpy as np

from lci_dask.jit import count_ones, inline, kernel, lowest_one
from lci_dask.responses.arrays import Bytes, Floats, Integers, Words, mask_of
from lci_dask.responses.patterns import Patterns, deal, hash_slots, same_booklet

_CROWDED = 96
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

    size = len(patterns)
    slots, order = np.empty((2, size), np.int64)
    hash_slots(patterns.answered, patterns.correct, patterns.group, kept, size, slots)
    sizes = np.bincount(slots, minlength=size)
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
        np.empty((most, len(kept)), np.uint64),
        neighbours,
        np.empty((most * most, 4), np.int64),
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
    bucket: Words,
    neighbours: Floats,
    links: Integers,
    information: Floats,
    covered: Floats,
) -> int:
    """Sum over the small buckets; move the crowded ones' rows to the front of `order`.

    `neighbours[p, j]` is the count of the pattern that differs from the bucket's p-th in item j
    alone. It is all 0 between buckets.
    """
    crowded = stop = 0
    for slot in range(len(ends)):
        start, stop = stop, ends[slot]
        if stop - start > len(bucket):
            for place in range(start, stop):
                order[crowded] = order[place]
                crowded += 1
        if not 1 < stop - start <= len(bucket):
            continue
        n_links = _link(answered, correct, group, order, start, stop, sides, bucket, links)
        for link in range(n_links):
            p, q, i, j = links[link, 0], links[link, 1], links[link, 2], links[link, 3]
            if j < 0:
                neighbours[p, i] = count[order[start + q]]
        for link in range(n_links):
            p, q, i, j = links[link, 0], links[link, 1], links[link, 2], links[link, 3]
            own = count[order[start + p]]
            if j >= 0:
                opposite = count[order[start + q]]
                across_i, across_j = neighbours[p, i], neighbours[p, j]
                # A full table is met on both of its diagonals.
                share = 0.5 if across_i > 0 and across_j > 0 else 1.0
                information[i, j] += share * _table_information(own, across_i, across_j, opposite)
                if across_i + across_j == 0:
                    covered[i, j] += int(own == 1) + int(opposite == 1)
            elif own == 1:
                partners = second if sides[i] & _FIRST else first
                row = order[start + p]
                for k in partners:
                    seen = answered[row, k >> 6] >> np.uint64(k & 63) & np.uint64(1)
                    # With neighbours across both items, the earlier item counts the examinee.
                    if seen and (k > i or neighbours[p, k] == 0):
                        covered[i, k] += 1
        for link in range(n_links):
            neighbours[links[link, 0], links[link, 2]] = 0
    return crowded


@inline
def _link(
    answered: Words,
    correct: Words,
    group: Integers,
    order: Integers,
    start: int,
    stop: int,
    sides: Bytes,
    bucket: Words,
    links: Integers,
) -> int:
    """List (p, q, i, j): patterns p and q differ in a wanted pair; or, both ways, in i alone."""
    for p in range(stop - start):
        for word in range(bucket.shape[1]):
            bucket[p, word] = correct[order[start + p], word]
    n_links = 0
    for p in range(1, stop - start):
        leading = bucket[p, 0]
        for q in range(p):
            if count_ones(leading ^ bucket[np.uint64(q), 0]) > 2:
                continue
            distance, i, j = 0, -1, -1
            for word in range(bucket.shape[1]):
                differ = bucket[p, word] ^ bucket[q, word]
                while differ and distance < 3:
                    distance, i, j = distance + 1, 64 * word + lowest_one(differ), i
                    differ &= differ - np.uint64(1)
            if not (0 < distance < 3 and sides[i]):
                continue
            if distance == 2 and not (sides[j] and sides[i] | sides[j] == _FIRST | _SECOND):
                continue
            if same_booklet(answered, group, order[start + p], order[start + q]):
                for turn in range(3 - distance):
                    links[n_links, 0], links[n_links, 1] = (p, q) if turn == 0 else (q, p)
                    links[n_links, 2], links[n_links, 3] = i, j
                    n_links += 1
    return n_links


@inline
def _n_log_n(n: float) -> float:
    value: float = _N_LOG_N[np.uint64(n)] if n < len(_N_LOG_N) else n * np.log2(n)
    return value


@inline
def _table_information(a: float, b: float, c: float, d: float) -> float:
    """A stratum's term of eq. 22, for the table [[a, b], [c, d]]."""
    cells = _n_log_n(a) + _n_log_n(b) + _n_log_n(c) + _n_log_n(d) + _n_log_n(a + b + c + d)
    return cells - _n_log_n(a + b) - _n_log_n(c + d) - _n_log_n(a + c) - _n_log_n(b + d)
