"""The E-step's contract, which the one-dimensional grid and the adaptive rule both keep.

"Places" number every item's terms, then two shifts for every arc, then every group's statistics.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Floats, Integers
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import Sums


@dataclass(frozen=True)
class Expectation(Sums):
    """Weighted sums over examinees of posterior expectations (Hanson's eq. 5)."""

    log_likelihood: float
    item_scores: Floats  # (items + variants, terms) the gradient
    item_information: Floats  # (items + variants, terms, terms) of the complete data
    group_weights: Floats  # (groups,)
    group_statistics: Floats  # (groups, statistics)


@dataclass(frozen=True)
class Square(Sums):
    matrix: Floats  # (places, places)


@dataclass(frozen=True)
class Scores:
    """The next patterns of a chunk, all of one group."""

    group: int
    places: Integers  # ending with the group's statistics
    values: Floats  # (patterns, places) posterior means of item scores and of statistics

    def centred(self, centre: Floats) -> Floats:
        """The values, changed in place: the statistics less their expectation in the group."""
        self.values[:, -len(centre) :] -= centre
        return self.values


class Integrand(Protocol):
    """A model made ready for a rule, and sent to the chunks."""

    @property
    def orders(self) -> int:
        """Of the missing information's expansion. Without one, the same for any accuracy."""

    def expect(self, chunk: Chunk) -> Expectation: ...

    def missing_information(self, chunk: Chunk) -> Square: ...

    def scores(self, chunk: Chunk) -> Iterator[Scores]: ...

    def abilities(self, chunk: Chunk) -> tuple[Floats, Floats]:
        """Posterior means and variances, each (dimensions, patterns)."""


class Rule(Protocol):
    """A way to integrate over ability, fixed while the EM climbs."""

    @property
    def n_nodes(self) -> int: ...

    @property
    def tolerance(self) -> float:
        """How closely to converge on this rule."""

    @property
    def patience(self) -> int | None:
        """The most passes to spend on it before it is refined, if there is a limit."""

    def integrand(self, model: Model, n_terms: int, accuracy: float | None = None) -> Integrand:
        """`accuracy` is the share of missing information that may be left out, if it is wanted."""

    def refined(self, model: Model) -> "Rule | None":
        """A better rule, unless this one will do for the model."""
