"""The E-step for any patterns and any item curves.

Four items have 81 joint outcomes (missing, wrong, right). With the likelihood of each in a
table, a posterior is the group's prior times one table row for each four items: no exponentials,
and nothing to do for stretches of the test that a run of examinees did not see.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lci_dask.irt.curves import Curves
from lci_dask.irt.products import Factors
from lci_dask.jit import kernel
from lci_dask.responses.arrays import Floats, Integers, Words
from lci_dask.responses.patterns import Patterns

_OUTCOMES = np.arange(81) // 3 ** np.arange(4)[:, None] % 3  # (4, 81): 0 missing, 1 wrong, 2 right
_MARGINS = np.concatenate([_OUTCOMES > 0, _OUTCOMES == 2]).astype(np.float64)
_TERNARY = (np.arange(16)[:, None] >> np.arange(4) & 1) @ 3 ** np.arange(4)
_RUN = 8192


@dataclass(frozen=True)
class Counts:
    """Posterior weight at each node."""

    log_likelihood: float
    answered: Floats  # (items, nodes)
    right: Floats  # (items, nodes)
    by_group: Floats  # (groups, nodes)


@dataclass(frozen=True)
class OutcomeTables:
    n_items: int
    n_groups: int
    factors: Factors  # the groups' priors, then 81 rows for each four items

    @classmethod
    def of(cls, curves: Curves) -> Self:
        (n_items, n_nodes), n_groups = curves.right.shape, len(curves.log_prior)
        n_quartets = -(-n_items // 4)
        outcomes = np.ones((4 * n_quartets, 3, n_nodes))
        outcomes[:n_items, 1], outcomes[:n_items, 2] = np.exp(curves.log_wrong), curves.right
        rows = np.empty((n_groups + 81 * n_quartets, n_nodes))
        rows[:n_groups] = np.exp(curves.log_prior)
        duos = (outcomes[::2, None] * outcomes[1::2, :, None]).reshape(-1, 9, n_nodes)
        np.multiply(
            duos[::2, None], duos[1::2, :, None], rows[n_groups:].reshape(-1, 9, 9, n_nodes)
        )
        return cls(n_items, n_groups, Factors.of(rows))

    def posteriors(self, patterns: Patterns) -> Floats:
        """(patterns, nodes)."""
        return self.factors.posteriors(self._choices(patterns))

    def expected_counts(self, patterns: Patterns) -> Counts:
        counts, log_likelihood = self.factors.new_counts(), 0.0
        for start in range(0, len(patterns), _RUN):
            run = patterns[start : start + _RUN]
            log_likelihood += self.factors.count(self._choices(run), run.weight, counts)
        rows = Factors.as_rows(counts)
        margins = _MARGINS @ rows[self.n_groups :].reshape(-1, 81, rows.shape[1])
        answered = margins[:, :4].reshape(-1, rows.shape[1])[: self.n_items]
        right = margins[:, 4:].reshape(-1, rows.shape[1])[: self.n_items]
        return Counts(log_likelihood, answered, right, rows[: self.n_groups])

    def _choices(self, patterns: Patterns) -> Integers:
        quartets = np.flatnonzero(np.bincount(patterns.seen_items() // 4))
        choices = np.empty((len(patterns), 1 + len(quartets)), np.int32)
        _choose(
            patterns.answered, patterns.correct, patterns.group, quartets, self.n_groups, choices
        )
        return choices


@kernel
def _choose(
    answered: Words,
    correct: Words,
    group: Integers,
    quartets: Integers,
    first_row: int,
    choices: Integers,
) -> None:
    for pattern in range(len(choices)):
        choices[pattern, 0] = group[pattern]
    for column in range(len(quartets)):
        word, shift = np.uint64(quartets[column] // 16), np.uint64(4 * (quartets[column] % 16))
        first = first_row + 81 * quartets[column]
        for pattern in range(len(choices)):
            outcome = _TERNARY[answered[pattern, word] >> shift & np.uint64(15)]
            outcome += _TERNARY[correct[pattern, word] >> shift & np.uint64(15)]
            choices[pattern, column + 1] = first + outcome
