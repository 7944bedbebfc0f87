"""What lci-dask is timed against. The peer is PyPI's `mirt`: `pip install mirt`."""

import itertools
from functools import partial

import numpy as np


def peer_codes(x):
    """The peer's own format: integers, with -1 for missing."""
    return (np.nan_to_num(x, nan=-1) if x.dtype.kind == "f" else x).astype(np.int_, copy=False)


def peer_analysis(x, model="2PL"):
    """The peer's fastest fit (SQUAREM, no standard errors), Q3 and G²: (slopes, intercepts)."""
    import mirt
    from mirt.diagnostics.ld import compute_ld_statistics

    x = peer_codes(x)
    fit = mirt.fit_mirt(x, model, n_quadpts=61, accelerate="squarem", compute_standard_errors=False)
    compute_ld_statistics(fit.model, x)
    slopes = np.ravel(fit.model.parameters["discrimination"])
    return slopes, -slopes * np.ravel(fit.model.parameters["difficulty"])


def peer_latent(x, bank):
    """A call that estimates a normal distribution of ability, with the items held."""
    import mirt
    from mirt.estimation import EMEstimator, GaussianDensity

    slopes = bank.filter(regex="^slope(_(?!se$).*)?$").to_numpy()
    size = slopes.shape[1]
    if size == 1:
        model = mirt.TwoParameterLogistic(len(bank))
        model.set_parameters(
            discrimination=slopes[:, 0], difficulty=-bank.intercept.to_numpy() / slopes[:, 0]
        )
    else:
        model = mirt.MultidimensionalModel(len(bank), size)
        model.set_parameters(slopes=slopes, intercepts=bank.intercept.to_numpy())
    model.set_free_parameter_masks(
        {name: values != values for name, values in model.parameters.items()}
    )
    density = GaussianDensity(estimate_mean=True, estimate_cov=True, n_dimensions=size)
    nodes = 61 if size == 1 else 15
    estimator = EMEstimator(nodes, latent_density=density, compute_standard_errors=False)
    return partial(estimator.fit, model, x, start="model")


def numpy_lci(x, pairs=None):
    """LCI of complete responses to at most 64 items, by one sort of packed keys for each pair."""
    n_rows, n_items = x.shape
    bits = np.uint64(1) << np.arange(n_items, dtype=np.uint64)
    patterns, counts = np.unique(x.astype(np.uint64) @ bits, return_counts=True)
    values = np.full((n_items, n_items), np.nan)
    for i, j in pairs or itertools.combinations(range(n_items), 2):
        _, stratum = np.unique(patterns & ~(bits[i] | bits[j]), return_inverse=True)
        cell = 4 * stratum + 2 * (patterns & bits[i] > 0) + (patterns & bits[j] > 0)
        table = np.bincount(cell, counts, 4 * stratum.max() + 4).reshape(-1, 4).T
        margins = table[0] + table[1], table[2] + table[3], table[0] + table[2], table[1] + table[3]
        total = _n_log_n(table) + _n_log_n(margins[0] + margins[1]) - sum(map(_n_log_n, margins))
        values[i, j] = values[j, i] = total / n_rows
    return values


def _n_log_n(counts):
    counts = counts[counts > 1]
    return counts @ np.log2(counts)
