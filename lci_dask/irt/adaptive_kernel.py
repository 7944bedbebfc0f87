"""The loops of adaptive Gauss-Hermite integration.

`terms` holds each item's slopes, intercept and guessing. Nodes are mode + factor @ standard with
a lower triangular factor, so dimension d takes only points ** (d + 1) distinct values.
"""

import numpy as np

from lci_dask.jit import exp, inline, kernel
from lci_dask.responses.arrays import Floats

_MOST_STEPS = 40
# The squared distance from the mode, in standard deviations, that is near enough for a centre.
_NEAR = 1e-2


@kernel
def find_modes(
    answered: Floats,
    correct: Floats,
    terms: Floats,
    mean: Floats,
    precision: Floats,
    by_item: Floats,
    work: Floats,
    modes: Floats,
    factors: Floats,
) -> None:
    """Fisher scoring for each pattern. `answered` and `correct` are (patterns, items)."""
    size, n_items = len(mean), terms.shape[1]
    information, gradient, whitened = work[:size], work[size], work[size + 1]
    for row in range(len(modes)):
        for d in range(size):
            modes[row, d] = mean[d]
        pace, last = 1.0, np.inf
        for _ in range(_MOST_STEPS):
            for item in range(n_items):
                by_item[0, item] = terms[size, item]
            for d in range(size):
                ability = modes[row, d]
                for item in range(n_items):
                    by_item[0, item] += terms[d, item] * ability
            for item in range(n_items):
                odds, floor = exp(by_item[0, item]), terms[size + 1, item]
                right, pull = (floor + odds) / (1 + odds), odds / (floor + odds)
                by_item[1, item] = answered[row, item] * (correct[row, item] - right) * pull
                by_item[2, item] = answered[row, item] * right * (1 - right) * pull * pull
            for d in range(size):
                score = 0.0
                for item in range(n_items):
                    score += by_item[1, item] * terms[d, item]
                for e in range(size):
                    score -= precision[d, e] * (modes[row, e] - mean[e])
                gradient[d] = score
                for e in range(d + 1):
                    entry = precision[d, e]
                    for item in range(n_items):
                        entry += by_item[2, item] * terms[d, item] * terms[e, item]
                    information[d, e] = entry
            factor = factors[row]
            _factor_inverse(information, factor)
            distance = 0.0
            for e in range(size):
                whitened[e] = 0.0
                for d in range(e, size):
                    whitened[e] += factor[d, e] * gradient[d]
                distance += whitened[e] ** 2
            # Steep items can make full steps swing to and fro.
            pace, last = pace / 2 if distance > 0.8 * last else pace, distance
            for d in range(size):
                step = 0.0
                for e in range(d + 1):
                    step += factor[d, e] * whitened[e]
                modes[row, d] += pace * min(max(step, -2.0), 2.0)
            if distance < _NEAR:
                break


@inline
def _factor_inverse(matrix: Floats, factor: Floats) -> None:
    """The lower factor of the inverse of a matrix given by its lower triangle, which is used up."""
    size = len(matrix)
    # matrix = R' R with R lower triangular, and the factor is R's inverse.
    for d in range(size - 1, -1, -1):
        for e in range(d, -1, -1):
            rest = matrix[d, e]
            for k in range(d + 1, size):
                rest -= matrix[k, d] * matrix[k, e]
            matrix[d, e] = np.sqrt(rest) if e == d else rest / matrix[d, d]
    for e in range(size):
        for d in range(e, size):
            rest = 1.0 if d == e else 0.0
            for k in range(e, d):
                rest -= matrix[d, k] * factor[k, e]
            factor[d, e] = rest / matrix[d, d]


@kernel
def integrate(
    modes: Floats,
    factors: Floats,
    standard: Floats,
    log_weights: Floats,
    points: int,
    whiten: Floats,
    mean: Floats,
    tables: Floats,
    table_nodes: Floats,
    answered: Floats,
    correct: Floats,
    terms: Floats,
    weight: Floats,
    work: Floats,
    log_marginals: Floats,
    means: Floats,
    products: Floats,
) -> None:
    """`answered`, `correct` and `terms` have a row for each item that loads on several dimensions.

    `work`'s rows take the statistics at the nodes, and three more are scratch.
    """
    size, n_nodes, n_statistics = len(mean), len(log_weights), means.shape[1]
    joint, scratch, chance = work[n_statistics], work[n_statistics + 1], work[n_statistics + 2]
    for row in range(len(modes)):
        log_scale, width, joint[0] = 0.0, 1, 0.0
        for d in range(size):
            log_scale += np.log(factors[row, d, d])
            _combine(modes[row, d], factors[row, d], standard, d + 1, work[d])
            for copy in range(1, points):
                target = joint[copy * width :]
                for node in range(width):
                    target[node] = joint[node]
            width *= points
            _add_interpolated(tables[d, row], table_nodes, work[d], width, joint)
        for d in range(size):
            offset = 0.0
            for e in range(d + 1):
                offset -= whiten[d, e] * mean[e]
            _combine(offset, whiten[d], work, d + 1, scratch)
            for node in range(n_nodes):
                joint[node] -= scratch[node] ** 2 / 2
        waiting = 0
        for item in range(len(terms)):
            if answered[item, row]:
                _combine(terms[item, size], terms[item], work, size, scratch)
                floor, right = terms[item, size + 1], correct[item, row]
                base = floor if right else 1 - floor
                for node in range(n_nodes):
                    odds = exp(scratch[node])
                    chance[node] = (
                        (chance[node] if waiting else 1.0) * (base + right * odds) / (1 + odds)
                    )
                waiting += 1
            # Eleven chances of at least exp(-60) each cannot underflow.
            if waiting == 11 or (waiting and item == len(terms) - 1):
                waiting = 0
                for node in range(n_nodes):
                    joint[node] += np.log(chance[node])
        peak, mass = -np.inf, 0.0
        for node in range(n_nodes):
            joint[node] += log_weights[node]
        # Any value near the top serves to scale the terms.
        for node in range(0, n_nodes, 1 + n_nodes // 100):
            peak = max(peak, joint[node])
        for node in range(n_nodes):
            joint[node] = exp(joint[node] - peak)
            mass += joint[node]
        log_marginals[row] = log_scale + peak + np.log(mass)
        _add_moments(work, joint, size, 1 / mass, weight[row], means[row], products)


@kernel
def _combine(start: float, weights: Floats, rows: Floats, n_rows: int, out: Floats) -> None:
    first = weights[0]
    for node in range(len(out)):
        out[node] = start + first * rows[0, node]
    for row in range(1, n_rows):
        weight = weights[row]
        if weight != 0:
            for node in range(len(out)):
                out[node] += weight * rows[row, node]


@inline
def _add_interpolated(
    table: Floats, nodes: Floats, abilities: Floats, width: int, out: Floats
) -> None:
    """Cubic within the table; beyond it, where the prior leaves nothing, the value at its end."""
    scale, last = 1 / (nodes[1] - nodes[0]), len(nodes) - 2.000001
    for node in range(width):
        place = min(max((abilities[node] - nodes[0]) * scale, 1.0), last)
        at = np.uint32(np.int32(place))
        t = place - at
        before, here = table[np.uint32(at - 1)], table[at]
        after, beyond = table[np.uint32(at + 1)], table[np.uint32(at + 2)]
        bend = (before - 2 * here + after) * (2 - t) + (here - 2 * after + beyond) * (1 + t)
        out[node] += here + t * (after - here + (t - 1) * bend * (1 / 6))


@kernel
def _add_moments(
    statistics: Floats,
    joint: Floats,
    size: int,
    scale: float,
    weight: float,
    means: Floats,
    products: Floats,
) -> None:
    at = size
    for d in range(size):
        first = 0.0
        for node in range(len(joint)):
            first += joint[node] * statistics[d, node]
        means[d] = first * scale
        for e in range(d, size):
            second = 0.0
            for node in range(len(joint)):
                second += joint[node] * statistics[d, node] * statistics[e, node]
            means[at] = second * scale
            if len(products):
                for node in range(len(joint)):
                    statistics[at, node] = statistics[d, node] * statistics[e, node]
            at += 1
    for one in range(len(products)):
        for other in range(one + 1):
            product = 0.0
            for node in range(len(joint)):
                product += joint[node] * statistics[one, node] * statistics[other, node]
            products[one, other] += weight * scale * product
