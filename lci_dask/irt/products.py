"""Posteriors as products of table rows.

A table row is a function of ability, such as a prior or the likelihood of a few answers. Each
pattern names the rows that multiply to its posterior. Nodes are handled sixteen at a time, so
that the slab of the table in use stays in the fastest cache.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lci_dask.jit import kernel
from lci_dask.lanes import LANES, aligned_empty, load, splat, store, total
from lci_dask.responses.arrays import Floats, Integers

SLAB = 2 * LANES
_STRIP = 256
# A slab with less of a posterior than this is lost in rounding anyway.
_NEGLIGIBLE = 1e-17


@dataclass(frozen=True)
class Factors:
    slabs: Floats  # (nodes / SLAB, rows, SLAB), each row scaled to a peak of 1
    log_scales: Floats  # (rows,)

    @classmethod
    def of(cls, parts: Floats, recipes: Integers) -> Self:
        """Each row is the product of two of the (parts, nodes), which (rows, 2) `recipes` name."""
        slabs = aligned_empty(parts.shape[1] // SLAB, len(recipes), SLAB)
        log_scales = np.empty(len(recipes))
        _tabulate(parts, recipes, slabs, log_scales)
        return cls(slabs, log_scales)

    def posteriors(self, choices: Integers) -> Floats:
        """(patterns, nodes) by Hanson's eq. 6; `choices` is (patterns, factors) int32."""
        joint, masses, _ = self._joint(choices)
        joint /= masses[:, None]
        return joint

    def log_likelihoods(self, choices: Integers) -> Floats:
        _, masses, log_factors = self._joint(choices)
        return np.asarray(np.log(masses) + log_factors)

    def _joint(self, choices: Integers) -> tuple[Floats, Floats, Floats]:
        joint = aligned_empty(len(choices), len(self.slabs) * SLAB)
        masses, log_factors = np.empty((2, len(choices)))
        for start in range(0, len(choices), _STRIP):
            strip = slice(start, start + _STRIP)
            outputs = joint[strip], masses[strip], log_factors[strip]
            _multiply(choices[strip], self.slabs, self.log_scales, *outputs)
        return joint, masses, log_factors

    def new_counts(self) -> Floats:
        counts = aligned_empty(*self.slabs.shape)
        counts.fill(0)
        return counts

    def count(self, choices: Integers, weight: Floats, counts: Floats) -> float:
        """Add each weighted posterior to its rows of `counts`; return the log-likelihood."""
        joint, sums = aligned_empty(_STRIP, len(self.slabs) * SLAB), np.empty((2, _STRIP))
        return _count(choices, weight, self.slabs, self.log_scales, joint, sums[0], sums[1], counts)

    @staticmethod
    def as_rows(counts: Floats) -> Floats:
        """From (slabs, ..., SLAB) to (rows, nodes)."""
        by_slab = counts.reshape(len(counts), -1, SLAB)
        return by_slab.transpose(1, 0, 2).reshape(-1, len(counts) * SLAB)


@kernel
def _tabulate(parts: Floats, recipes: Integers, slabs: Floats, log_scales: Floats) -> None:
    n_nodes = parts.shape[1]
    for row in range(len(recipes)):
        one, other = np.uint64(recipes[row, 0]), np.uint64(recipes[row, 1])
        # Positive floats are ordered as their bits are, whose maximum vectorises.
        bits = np.float64(1e-300).view(np.int64)
        for node in range(n_nodes):
            bits = max(bits, np.float64(parts[one, node] * parts[other, node]).view(np.int64))
        peak = np.int64(bits).view(np.float64)
        log_scales[row], scale = np.log(peak), splat(1 / peak)
        for node in range(0, n_nodes, LANES):
            left = load(parts, recipes[row, 0] * n_nodes + node)
            value = left * load(parts, recipes[row, 1] * n_nodes + node) * scale
            store(slabs, (node // SLAB * len(recipes) + row) * SLAB + node % SLAB, value)


@kernel
def _multiply(
    choices: Integers,
    slabs: Floats,
    log_scales: Floats,
    joint: Floats,
    sums: Floats,
    log_factors: Floats,
) -> None:
    """Each pattern's product at the nodes, its sum, and the log of the scale that it lacks."""
    n_rows, n_nodes = slabs.shape[1], joint.shape[1]
    for slab in range(len(slabs)):
        for pattern in range(len(choices)):
            low = high = splat(1.0)
            for factor in range(choices.shape[1]):
                place = (slab * n_rows + choices[pattern, factor]) * SLAB
                low, high = low * load(slabs, place), high * load(slabs, place + LANES)
            store(joint, pattern * n_nodes + slab * SLAB, low)
            store(joint, pattern * n_nodes + slab * SLAB + LANES, high)
    for pattern in range(len(choices)):
        partial, log_factor = splat(0.0), 0.0
        for node in range(0, n_nodes, LANES):
            partial = partial + load(joint, pattern * n_nodes + node)
        for factor in range(choices.shape[1]):
            log_factor += log_scales[np.uint32(choices[pattern, factor])]
        mass = total(partial)
        if mass < 1e-250:
            # A very long or very odd pattern underflows, and is done again in logarithms.
            peak, mass = -np.inf, 0.0
            for node in range(n_nodes):
                value = 0.0
                for factor in range(choices.shape[1]):
                    entry = slabs[node // SLAB, choices[pattern, factor], node % SLAB]
                    value += np.log(max(entry, 1e-300))
                joint[pattern, node], peak = value, max(peak, value)
            for node in range(n_nodes):
                joint[pattern, node] = np.exp(joint[pattern, node] - peak)
                mass += joint[pattern, node]
            log_factor += peak
        sums[pattern], log_factors[pattern] = mass, log_factor


@kernel
def _count(
    choices: Integers,
    weight: Floats,
    slabs: Floats,
    log_scales: Floats,
    joint: Floats,
    sums: Floats,
    log_factors: Floats,
    counts: Floats,
) -> float:
    n_rows, n_nodes = slabs.shape[1], joint.shape[1]
    log_likelihood = 0.0
    for start in range(0, len(choices), _STRIP):
        strip = choices[start : start + _STRIP]
        _multiply(strip, slabs, log_scales, joint, sums, log_factors)
        for pattern in range(len(strip)):
            log_likelihood += weight[start + pattern] * (
                log_factors[pattern] + np.log(sums[pattern])
            )
            sums[pattern] = 1 / sums[pattern]
        for slab in range(len(slabs)):
            for pattern in range(len(strip)):
                low = load(joint, pattern * n_nodes + slab * SLAB)
                high = load(joint, pattern * n_nodes + slab * SLAB + LANES)
                if total(low + high) * sums[pattern] < _NEGLIGIBLE:
                    continue
                scale = splat(sums[pattern] * weight[start + pattern])
                low, high = low * scale, high * scale
                for factor in range(strip.shape[1]):
                    place = (slab * n_rows + strip[pattern, factor]) * SLAB
                    store(counts, place, load(counts, place) + low)
                    store(counts, place + LANES, load(counts, place + LANES) + high)
    return log_likelihood
