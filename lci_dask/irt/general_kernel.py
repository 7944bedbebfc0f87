"""The E-step for any patterns and any item curves.

Four items have 81 joint outcomes (missing, wrong, right). With the likelihood of each in a
table, a pattern's likelihood is a product of one table row for each four items: no exponentials,
and nothing to do for stretches that the examinee did not see.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lci_dask.irt.curves import Curves
from lci_dask.jit import inline, kernel
from lci_dask.responses.arrays import Bytes, Floats
from lci_dask.responses.patterns import Patterns

_OUTCOMES = np.arange(81) // 3 ** np.arange(4)[:, None] % 3  # (4, 81): 0 missing, 1 wrong, 2 right
_MARGINS = np.concatenate([_OUTCOMES > 0, _OUTCOMES == 2]).astype(np.float64)
_TERNARY = ((np.arange(16)[:, None] >> np.arange(4) & 1) @ 3 ** np.arange(4)).astype(np.uint64)
# A product is rescaled at least every eight table rows, so this floor keeps it from underflow.
_FLOOR = 1e-32


@dataclass(frozen=True)
class OutcomeTables:
    n_items: int
    likelihoods: Floats  # (quartets, 81, nodes), each row scaled to a sum of 1
    log_scales: Floats  # (quartets, 81)
    priors: Floats  # (groups, nodes)

    @classmethod
    def of(cls, curves: Curves) -> Self:
        n_items, n_nodes = curves.right.shape
        n_quartets = 2 * -(-n_items // 8)
        outcomes = np.ones((4 * n_quartets, 3, n_nodes))
        outcomes[:n_items, 1], outcomes[:n_items, 2] = np.exp(curves.log_wrong), curves.right
        likelihoods = np.empty((n_quartets, 81, n_nodes))
        log_scales = np.empty((n_quartets, 81))
        _tabulate(np.maximum(outcomes, 1e-70), likelihoods, log_scales)
        return cls(n_items, likelihoods, log_scales, np.exp(curves.log_prior))

    def posteriors(self, patterns: Patterns) -> Floats:
        """(patterns, nodes), by Hanson's eq. 6."""
        posteriors = np.empty((len(patterns), self.priors.shape[1]))
        self._sweep(patterns, posteriors, np.empty((0, 0, 0)), np.empty((0, 0)))
        return posteriors

    def expected_counts(self, patterns: Patterns) -> tuple[float, Floats, Floats, Floats]:
        """The log-likelihood; answers and right answers, (items, nodes); and (groups, nodes)."""
        by_outcome, by_group = np.zeros_like(self.likelihoods), np.zeros_like(self.priors)
        n_nodes = self.priors.shape[1]
        log_likelihood = self._sweep(patterns, np.empty((1, n_nodes)), by_outcome, by_group)
        margins = _MARGINS @ by_outcome
        answered = margins[:, :4].reshape(-1, n_nodes)[: self.n_items]
        right = margins[:, 4:].reshape(-1, n_nodes)[: self.n_items]
        return log_likelihood, answered, right, by_group

    def _sweep(
        self, patterns: Patterns, posteriors: Floats, by_outcome: Floats, by_group: Floats
    ) -> float:
        return _sweep(
            patterns.answered.view(np.uint8),
            patterns.correct.view(np.uint8),
            patterns.group,
            patterns.weight,
            self.likelihoods,
            self.log_scales,
            self.priors,
            posteriors,
            by_outcome,
            by_group,
        )


@kernel
def _tabulate(outcomes: Floats, likelihoods: Floats, log_scales: Floats) -> None:
    for quartet in range(len(likelihoods)):
        item = 4 * quartet
        for code in range(81):
            a, b, c, d = code % 3, code // 3 % 3, code // 9 % 3, code // 27
            total = 0.0
            for node in range(outcomes.shape[2]):
                value = outcomes[item, a, node] * outcomes[item + 1, b, node]
                value *= outcomes[item + 2, c, node] * outcomes[item + 3, d, node]
                likelihoods[quartet, code, node] = value
                total += value
            scale = 1 / total
            for node in range(outcomes.shape[2]):
                likelihoods[quartet, code, node] = likelihoods[quartet, code, node] * scale + _FLOOR
            log_scales[quartet, code] = np.log(total)


@inline
def _codes(answered: np.uint8, correct: np.uint8) -> tuple[np.uint64, np.uint64]:
    """The outcomes of the two quartets in a byte."""
    return (
        _TERNARY[answered & 15] + _TERNARY[correct & 15],
        _TERNARY[answered >> 4] + _TERNARY[correct >> 4],
    )


@kernel
def _sweep(
    answered: Bytes,
    correct: Bytes,
    group: np.ndarray,
    weight: Floats,
    likelihoods: Floats,
    log_scales: Floats,
    priors: Floats,
    posteriors: Floats,
    by_outcome: Floats,
    by_group: Floats,
) -> float:
    """Sum the weighted posteriors by outcome and group or, given no room for that, keep each."""
    n_bytes, n_nodes = len(likelihoods) // 2, priors.shape[1]
    summing = len(by_group) > 0
    log_likelihood = 0.0
    for row in range(len(weight)):
        out, own_group = np.uint64(0 if summing else row), np.uint64(group[row])
        for node in range(n_nodes):
            posteriors[out, node] = priors[own_group, node]
        log_marginal, total, scale, factors = 0.0, 1.0, 1.0, 0
        for byte in range(n_bytes):
            if answered[row, byte] == 0:
                continue
            low, high = _codes(answered[row, byte], correct[row, byte])
            first, second = np.uint64(2 * byte), np.uint64(2 * byte + 1)
            log_marginal += log_scales[first, low] + log_scales[second, high]
            factors += 1
            if factors % 4 == 0 and total < 1e-30:
                log_marginal += np.log(total)
                scale = 1 / total
                for node in range(n_nodes):
                    posteriors[out, node] *= scale
            total = 0.0
            for node in range(n_nodes):
                value = likelihoods[first, low, node] * likelihoods[second, high, node]
                value *= posteriors[out, node]
                posteriors[out, node] = value
                total += value
        log_likelihood += weight[row] * (log_marginal + np.log(total))
        if not summing:
            scale = 1 / total
            for node in range(n_nodes):
                posteriors[out, node] *= scale
            continue
        scale = weight[row] / total
        for node in range(n_nodes):
            by_group[own_group, node] += scale * posteriors[out, node]
        for byte in range(n_bytes):
            if answered[row, byte]:
                low, high = _codes(answered[row, byte], correct[row, byte])
                first, second = np.uint64(2 * byte), np.uint64(2 * byte + 1)
                for node in range(n_nodes):
                    value = scale * posteriors[out, node]
                    by_outcome[first, low, node] += value
                    by_outcome[second, high, node] += value
    return log_likelihood
