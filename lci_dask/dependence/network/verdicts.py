"""The network's estimates on all of an exam's items, and what they come to."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from scipy.special import entr, stdtrit

from lci_dask.dependence.network.search import Network, Standard
from lci_dask.irt.screening import Screening
from lci_dask.responses.arrays import Floats, Integers
from lci_dask.responses.census import ratio

# One-sided 95% for showing that an effect is small, and 80% power for what could be seen.
_CONFIDENCE, _POWER = 0.95, 0.8


class Verdict(IntEnum):
    NONE = 0
    NEGLIGIBLE = 1
    INCONCLUSIVE = 2
    DEPENDENT = 3


@dataclass(frozen=True)
class Verdicts:
    """Symmetric (items, items) matrices; NaN, or NONE, for a pair that is not testable."""

    network: Network  # of the screening's fitted items
    screening: Screening
    verdict: Integers
    cmi: Floats
    log_odds: Floats
    log_odds_se: Floats
    p_value: Floats
    p_adjusted: Floats  # Bonferroni's, over the testable pairs
    detectable_cmi: Floats  # the least effect that would be significant four times in five

    @classmethod
    def of(cls, network: Network, screening: Screening, standard: Standard) -> Self:
        scores, worth = network.scores, network.scores.worth
        freedom = (
            np.full_like(worth, 1e9)
            if scores.n_units is None
            else np.maximum(scores.n_units - 1, 1)
        )
        own = (network.cmi, network.log_odds, network.log_odds_se, network.p_value, network.bits)
        whole = np.full((len(own) + 2, len(screening.originals), len(screening.originals)), np.nan)
        whole[:, screening.fitted[:, None], screening.fitted] = (*own, worth, freedom)
        cmi, shift, error, p_value, bits, worth, freedom = whole
        for copy, original in screening.copies().items():
            twins = np.flatnonzero(screening.originals[:copy] == original)
            cmi[twins, copy], p_value[twins, copy] = _of_copy(network, int(screening.places[copy]))
        family = max(int((~np.isnan(p_value)).sum()), 1)
        adjusted = np.minimum(p_value * family, 1)
        # However little room the fitted curves leave, no sample shows more than its size allows.
        least_error = np.sqrt(ratio(np.ones_like(worth), 2 * np.log(2) * worth))
        size, size_error = (
            np.sqrt(bits) * np.abs(shift),
            np.maximum(np.sqrt(bits) * error, least_error),
        )
        reach = _quantile(freedom, _POWER) - _quantile(freedom, standard.alpha / family / 2)
        detectable = np.minimum((size_error * reach) ** 2, 1)

        # Only a refit can confirm an arc, and only a fit that converged can clear one.
        confirmed = np.isnan(shift)
        for parent, child in network.fit.layout.families.arcs:
            confirmed[screening.fitted[parent], screening.fitted[child]] = True
        small = (size + _quantile(freedom, _CONFIDENCE) * size_error) ** 2 < standard.min_effect
        dependent = confirmed & (adjusted < standard.alpha) & (cmi >= standard.min_effect)
        verdict = np.select(
            [np.isnan(p_value), np.full(small.shape, not network.fit.converged), dependent, small],
            [Verdict.NONE, Verdict.INCONCLUSIVE, Verdict.DEPENDENT, Verdict.NEGLIGIBLE],
            Verdict.INCONCLUSIVE,
        )
        matrices = (np.fmax(m, m.T) for m in (cmi, shift, error, p_value, adjusted, detectable))
        return cls(network, screening, verdict + verdict.T, *matrices)

    @property
    def flags(self) -> Floats:
        """1 if dependent, else 0."""
        return np.where(self.verdict == Verdict.NONE, np.nan, self.verdict == Verdict.DEPENDENT)

    def flagged(self) -> list[tuple[int, int]]:
        """The dependent pairs, strongest first."""
        pairs = [
            (j, k) for j, k in np.argwhere(np.triu(self.verdict == Verdict.DEPENDENT)).tolist()
        ]
        return sorted(pairs, key=lambda pair: -self.cmi[pair])


def _quantile(freedom: Floats, level: float) -> Floats:
    """Of Student's t, computed once for each distinct number of degrees of freedom."""
    distinct, places = np.unique(np.nan_to_num(freedom, nan=1), return_inverse=True)
    return np.asarray(stdtrit(distinct, level)[places].reshape(freedom.shape))


def _of_copy(network: Network, item: int) -> tuple[float, float]:
    """An exact copy shares all that ability leaves open. Also the chance of agreeing throughout."""
    counts, families, n_items = (
        network.scores.counts,
        network.fit.layout.families,
        network.fit.model.n_items,
    )
    answered = families.fold(counts.answered, n_items)[item]
    right = families.fold(counts.answered * network.fit.curves().right, n_items)[item]
    right = (right / np.maximum(answered, 1e-300)).clip(0, 1)
    shares = answered / answered.sum()
    agreement = shares @ (right**2 + (1 - right) ** 2)
    bits = shares @ (entr(right) + entr(1 - right)) / np.log(2)
    return float(bits), float(agreement ** network.base.census.n[item, item])
