"""Starting values from the pair tables alone, so the same for any chunking or row order."""

import numpy as np
from scipy.special import ndtri

from lci_dask.irt.model import PAPER_SCALING, Model
from lci_dask.responses.arrays import Flags, Integers
from lci_dask.responses.census import Census

_SWEEPS = 15


def starting_model(census: Census, linked_sets: Integers, suspect: Flags | None = None) -> Model:
    """A one-factor fit to rough tetrachoric correlations, as a 2PL.

    Within each of the `linked_sets` (a label an item), most slopes come out positive.
    `suspect` pairs, (items, items), have no say.
    """
    cells = census.cells + 0.5
    # Digby's approximation of the tetrachoric correlation from the odds ratio.
    odds = (cells[0] * cells[3] / (cells[1] * cells[2])) ** 0.75
    trust = np.where(census.n > 0, 1 / (1 / cells).sum(axis=0), 0.0) ** 0.5
    np.fill_diagonal(trust, 0)
    if suspect is not None:
        trust[suspect] *= 1e-3
    weighted = trust * (odds - 1) / (odds + 1)
    loadings = np.full(len(trust), 0.5)
    for _ in range(_SWEEPS):
        fitted = weighted @ loadings / (trust @ loadings**2 + 1e-12)
        loadings = np.minimum(np.maximum(loadings + fitted, -1.8), 1.8) / 2
    loadings *= np.where(np.bincount(linked_sets, np.sign(loadings)) < 0, -1, 1)[linked_sets]
    # At slopes of 0 the gradient vanishes whatever the data.
    loadings = np.copysign(np.maximum(np.abs(loadings), 0.1), loadings)
    scale = PAPER_SCALING / np.sqrt(1 - loadings**2)
    right = census.smoothed_proportion()
    return Model.two_parameter(loadings * scale, ndtri(right) * scale)
