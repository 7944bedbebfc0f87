"""The variance of the gradient between sampling units: the meat of a sandwich estimator."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lci_dask.irt.contract import Integrand
from lci_dask.irt.distributions import Derivatives
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Floats
from lci_dask.responses.matrix import ResponseMatrix, Sums
from lci_dask.responses.units import Design, Units, reduce_units


@dataclass(frozen=True)
class GradientSpread(Sums):
    products: Floats  # (places, places) of the units' gradients
    n_units: Floats  # (places,) that have a say in each


def gradient_spread(
    matrix: ResponseMatrix, design: Design, model: Model, integrand: Integrand, n_places: int
) -> GradientSpread:
    centres = Derivatives.of(model.abilities).centre
    return reduce_units(matrix, design, partial(_summarise, integrand, centres, n_places))


def _summarise(
    integrand: Integrand, centres: Floats, n_places: int, units: Units
) -> GradientSpread:
    from scipy.sparse import csr_array

    shape = len(units.copies), len(units.chunk.patterns)
    members = csr_array((units.multipliers, units.patterns, units.starts), shape).tocsc()
    totals, start = np.zeros((shape[0], n_places)), 0
    for scores in integrand.scores(units.chunk):
        values = scores.centred(centres[scores.group])
        part = members[:, start : start + len(values)]
        present = np.unique(part.indices)
        totals[present[:, None], scores.places] += part.tocsr()[present] @ values
        start += len(values)
    used = np.flatnonzero(totals.any(axis=0))
    products, compact = np.zeros((n_places, n_places)), totals[:, used]
    products[used[:, None], used] = compact.T @ compact
    return GradientSpread(products, units.copies @ (totals != 0))
