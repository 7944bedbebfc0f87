"""The E-step for any patterns and any item curves.

Four items have 81 joint outcomes (missing, wrong, right). With the likelihood of each in a
table, a posterior is the group's prior times one table row for each four items: no exponentials,
and nothing to do for stretches of the test that a run of examinees did not see.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from lci_dask.irt.curves import Curves
from lci_dask.irt.families import Families, bit
from lci_dask.irt.products import SLAB, Factors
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
        # A row of ones, the priors, each variant wrong and right, and nine for each two items.
        first_duo = 1 + n_groups + 2 * len(families.keys)
        parts = np.empty((first_duo + 18 * n_quartets, n_nodes))
        parts[0], parts[1 : 1 + n_groups] = 1, np.exp(curves.log_prior)
        outcomes = np.ones((4 * n_quartets, 3, n_nodes))
        outcomes[:n_items, 1], outcomes[:n_items, 2] = (
            curves.wrong[:n_items],
            curves.right[:n_items],
        )
        if families:
            variants = parts[1 + n_groups : first_duo]
            variants[::2], variants[1::2] = curves.wrong[n_items:], curves.right[n_items:]
            outcomes[families.structure[0]] = 1
        duos = parts[first_duo:].reshape(-1, 3, 3, n_nodes)
        np.multiply(outcomes[::2, None], outcomes[1::2, :, None], duos)
        recipes = _recipes(n_groups, first_duo, n_quartets)
        return cls(n_items, n_groups, families, Factors.of(parts, recipes))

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
        quartets = counts[:, self.n_groups : self._first_variant].reshape(len(counts), -1, 81, SLAB)
        margins = _MARGINS @ quartets
        answered = Factors.as_rows(margins[:, :, :4])[: self.n_items]
        right = Factors.as_rows(margins[:, :, 4:])[: self.n_items]
        if self.families:
            children = self.families.structure[0]
            variants = Factors.as_rows(counts[:, self._first_variant :])
            answered[children] = right[children] = 0
            answered = np.concatenate([answered, variants[::2] + variants[1::2]])
            right = np.concatenate([right, variants[1::2]])
        return Counts(log_likelihood, answered, right, Factors.as_rows(counts[:, : self.n_groups]))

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


@lru_cache(maxsize=16)
def _recipes(n_groups: int, first_duo: int, n_quartets: int) -> Integers:
    """The two parts whose product is each row of the tables."""
    alone = np.column_stack([np.arange(1, first_duo), np.zeros(first_duo - 1, np.int64)])
    quartet, outcome = np.divmod(np.arange(81 * n_quartets), 81)
    duos = first_duo + 18 * quartet[:, None] + np.column_stack([outcome % 9, 9 + outcome // 9])
    return np.concatenate([alone[:n_groups], duos, alone[n_groups:]])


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
