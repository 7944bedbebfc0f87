"""What the dependence does to the test, and what kind of dependence it looks like."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lci_dask.dependence.network.absent_arcs import ScoreTests
from lci_dask.dependence.network.search import Network
from lci_dask.irt.calibration import Fit
from lci_dask.irt.contract import Integrand
from lci_dask.irt.families import ABSENT
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.census import Census
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import Sums

# A second dimension has an eigenvalue this large among the residual correlations, this many
# times what noise gives, and rests on so many items.
_LEAST_EIGENVALUE, _OVER_NOISE, _LEAST_ITEMS = 0.5, 2.0, 6
# An item is a function of its parents if they leave this share of its rarer answer unexplained.
_MOST_UNEXPLAINED = 0.02


@dataclass(frozen=True)
class _Moments(Sums):
    sums: Floats  # of 1, the EAP, its square, and the posterior variance


def reliability(fit: Fit) -> float:
    """The share of the abilities' variance that their EAP estimates account for."""
    summarise = partial(_moments, fit.likelihood.integrand(fit.model))
    weight, total, squares, error = fit.likelihood.matrix.reduce(summarise).sums
    explained = squares - total**2 / weight
    return float(explained / (explained + error))


def _moments(integrand: Integrand, chunk: Chunk) -> _Moments:
    (means,), (variances,) = integrand.abilities(chunk)
    return _Moments(
        np.array([np.ones_like(means), means, means**2, variances]) @ chunk.patterns.weight
    )


def second_dimension(scores: ScoreTests, census: Census) -> Flags | None:
    """The items that share one, judging by the score tests of a fit with few arcs or none."""
    seen = np.nan_to_num(scores.shift * np.sqrt(2 * np.log(2) * scores.bits)) * (census.n >= 100)
    values, vectors = np.linalg.eigh(seen + seen.T)
    loadings, noise = (
        vectors[:, -1],
        ((census.n >= 100) / np.maximum(census.n, 1)).sum(axis=0).max(),
    )
    large = values[-1] > max(_LEAST_EIGENVALUE, _OVER_NOISE * 2 * np.sqrt(noise))
    sharing: Flags = loadings / loadings[np.abs(loadings).argmax()] > 1 / 4
    return sharing if large and sharing.sum() >= _LEAST_ITEMS else None


def functions_of_others(network: Network) -> dict[int, list[int]]:
    """The items whose answers their parents' all but fix, with those parents."""
    counts, families, found = network.scores.counts, network.fit.layout.families, {}
    answered, right = (
        n[network.fit.model.n_items :].sum(axis=1) for n in (counts.answered, counts.right)
    )
    for family in families:
        complete = (family.states != ABSENT).all(axis=1)
        n, n_right = answered[family.variants][complete], right[family.variants][complete]
        rarer = min(n_right.sum(), (n - n_right).sum())
        # With few answers to each pattern of the parents, any item would look determined.
        if (
            rarer > 10 * len(n)
            and np.minimum(n_right, n - n_right).sum() < _MOST_UNEXPLAINED * rarer
        ):
            found[family.child] = [parent for parent, _ in families.arcs[family.arcs]]
    return found
