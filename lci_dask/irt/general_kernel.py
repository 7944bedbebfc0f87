"""The E-step for any patterns and any item curves.

Four items have 81 joint outcomes (missing, wrong, right). With the likelihood of each in a
table, a posterior is the group's prior times one table row for each four items: no exponentials,
and nothing to do for stretches of the test that a run of examinees did not see.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lci_dask.irt.curves import Curves
from lci_dask.irt.families import Families, bit
from lci_dask.irt.products import Factors
from lci_dask.jit import kernel
from lci_dask.responses.arrays import Floats, Integers, Words
from lci_dask.responses.matrix import Sums
from lci_dask.responses.patterns import Patterns

_OUTCOMES = np.arange(81) // 3 ** np.arange(4)[:, None] % 3  # (4, 81): 0 missing, 1 wrong, 2 right
_MARGINS = np.concatenate([_OUTCOMES > 0, _OUTCOMES == 2]).astype(np.float64)
_TERNARY = (np.arange(16)[:, None] >> np.arange(4) & 1) @ 3 ** np.arange(4)
_RUN = 8192


@dataclass(frozen=True)
class Counts(Sums):
    """Posterior weight at each node."""

    log_likelihood: float
    answered: Floats  # (items + variants, nodes)
    right: Floats  # (items + variants, nodes)
    by_group: Floats  # (groups, nodes)


@dataclass(frozen=True)
class OutcomeTables:
    n_items: int
    n_groups: int
    families: Families
    # The groups' priors, then 81 rows for each four items, then each variant wrong and right.
    factors: Factors

    @classmethod
    def of(cls, curves: Curves) -> Self:
        n_items, n_nodes, n_groups = curves.n_items, len(curves.nodes), len(curves.log_prior)
        n_quartets, families = -(-n_items // 4), curves.families
        chances = np.stack([np.exp(curves.log_wrong), curves.right], axis=1)
        outcomes = np.ones((4 * n_quartets, 3, n_nodes))
        outcomes[:n_items, 1:] = chances[:n_items]
        outcomes[families.structure[0]] = 1
        first_variant = n_groups + 81 * n_quartets
        rows = np.empty((first_variant + 2 * len(families.keys), n_nodes))
        rows[:n_groups] = np.exp(curves.log_prior)
        duos = (outcomes[::2, None] * outcomes[1::2, :, None]).reshape(-1, 9, n_nodes)
        quartets = rows[n_groups:first_variant].reshape(-1, 9, 9, n_nodes)
        np.multiply(duos[::2, None], duos[1::2, :, None], quartets)
        rows[first_variant:] = chances[n_items:].reshape(-1, n_nodes)
        return cls(n_items, n_groups, families, Factors.of(rows))

    @property
    def _first_variant(self) -> int:
        return self.n_groups + 81 * -(-self.n_items // 4)

    def posteriors(self, patterns: Patterns) -> Floats:
        """(patterns, nodes)."""
        return self.factors.posteriors(self._choices(patterns))

    def log_likelihoods(self, patterns: Patterns) -> Floats:
        """(patterns,)."""
        found = [self.factors.log_likelihoods(self._choices(run)) for run in _runs([patterns])]
        return np.concatenate([np.empty(0), *found])

    def expected_counts(self, parts: Iterable[Patterns]) -> Counts:
        counts, log_likelihood = self.factors.new_counts(), 0.0
        for run in _runs(parts):
            log_likelihood += self.factors.count(self._choices(run), run.weight, counts)
        rows = Factors.as_rows(counts)
        margins = _MARGINS @ rows[self.n_groups : self._first_variant].reshape(
            -1, 81, rows.shape[1]
        )
        answered = margins[:, :4].reshape(-1, rows.shape[1])[: self.n_items]
        right = margins[:, 4:].reshape(-1, rows.shape[1])[: self.n_items]
        if self.families:
            children, variants = self.families.structure[0], rows[self._first_variant :]
            answered[children] = right[children] = 0
            answered = np.concatenate([answered, variants[::2] + variants[1::2]])
            right = np.concatenate([right, variants[1::2]])
        return Counts(log_likelihood, answered, right, rows[: self.n_groups])

    def _choices(self, patterns: Patterns) -> Integers:
        items = patterns.seen_items()
        quartets, families = np.flatnonzero(np.bincount(items // 4)), self.families.seen_in(items)
        choices = np.empty((len(patterns), 1 + len(quartets) + len(families)), np.int32)
        _choose(
            patterns.answered, patterns.correct, patterns.group, quartets, self.n_groups, choices
        )
        if len(families):
            variants, children = (
                self.families.variants_in(patterns, families),
                self.families.structure[0][families],
            )
            _choose_variants(
                patterns.correct, children, variants, self._first_variant, self.n_groups, choices
            )
        return choices


def _runs(parts: Iterable[Patterns]) -> Iterator[Patterns]:
    return (part[at : at + _RUN] for part in parts for at in range(0, len(part), _RUN))


@kernel
def _choose_variants(
    correct: Words,
    children: Integers,
    variants: Integers,
    first_row: int,
    row_of_ones: int,
    choices: Integers,
) -> None:
    """Fill the last columns."""
    for at in range(len(children)):
        column, child = choices.shape[1] - len(children) + at, children[at]
        for pattern in range(len(choices)):
            variant = variants[at, pattern]
            row = first_row + 2 * variant + bit(correct, pattern, child)
            choices[pattern, column] = row if variant >= 0 else row_of_ones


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
