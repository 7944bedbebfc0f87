"""The integration rule of one dimension: equally spaced nodes that everyone shares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lci_dask.irt import estep, information
from lci_dask.irt.contract import Expectation, Scores, Square
from lci_dask.irt.curves import Curves
from lci_dask.irt.em import TOLERANCE
from lci_dask.irt.families import NO_FAMILIES, Families
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.model import Model
from lci_dask.irt.quadrature import Exposure, grid_for, orders_for, suffices
from lci_dask.irt.scores import tile_scores
from lci_dask.responses.arrays import Floats
from lci_dask.responses.chunk import Chunk


@dataclass(frozen=True)
class GridIntegrand:
    curves: Curves
    orders: int  # of the missing information's expansion

    def expect(self, chunk: Chunk) -> Expectation:
        return estep.expect(chunk, self.curves)

    def missing_information(self, chunk: Chunk) -> Square:
        return information.missing_information(chunk, self.curves, self.orders)

    def scores(self, chunk: Chunk) -> Iterator[Scores]:
        return (scores for _, scores in tile_scores(chunk, self.curves))

    def abilities(self, chunk: Chunk) -> tuple[Floats, Floats]:
        nodes = self.curves.nodes
        moments = estep.posterior_means(chunk, self.curves, np.array([nodes, nodes**2]))
        return moments[:1], moments[1:] - moments[:1] ** 2


@dataclass(frozen=True)
class Grid:
    nodes: Floats
    exposure: Exposure
    tolerance: float = TOLERANCE
    patience: int | None = None
    families: Families = NO_FAMILIES

    @classmethod
    def of(cls, model: Model, exposure: Exposure) -> Self:
        return cls(grid_for(model, exposure), exposure)

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    def integrand(self, model: Model, n_terms: int, accuracy: float | None = None) -> GridIntegrand:
        curves = Curves.of(model, self.nodes, n_terms, self.families)
        if accuracy is None or not n_terms or (curves.logistic and self.exposure.complete):
            # For known items, or for complete answers, the whole expansion has a closed form.
            return GridIntegrand(curves, self.n_nodes)
        return GridIntegrand(curves, orders_for(model, self.exposure, accuracy))

    def refined(self, model: Model) -> Self | None:
        # A histogram lives on its own nodes.
        if isinstance(model.abilities[0], Histogram) or suffices(self.nodes, model, self.exposure):
            return None
        return replace(self, nodes=grid_for(model, self.exposure))
