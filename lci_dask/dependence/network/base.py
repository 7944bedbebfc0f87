"""The network model for a given set of arcs.

Misfit of any kind looks like dependence in a large sample. So every item has a lower asymptote,
each group's ability distribution has a free shape, and known parameters are never taken on trust.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from lci_dask.irt.calibration import Fit, calibrate, estimable_groups, reference_group
from lci_dask.irt.dense import submatrix
from lci_dask.irt.em import MAX_PASSES
from lci_dask.irt.families import ABSENT, Arc, Families
from lci_dask.irt.grid import Grid
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.layout import Layout, with_guessing
from lci_dask.irt.model import Model
from lci_dask.irt.quadrature import Exposure, finer_grid, grid_for
from lci_dask.irt.sample import draw_sample
from lci_dask.irt.start import starting_model
from lci_dask.responses.arrays import Floats, Integers
from lci_dask.responses.census import Census, ratio
from lci_dask.responses.matrix import ResponseMatrix

# Stiff enough that the tails, of which the data say little, cannot grow a spike.
_SHAPE_INTERVALS, _SHAPE_PENALTY = 16, 100.0
# Among many groups each is normal. Their shapes would gain, under the penalty, by stretching the
# scale, and no one group could hold it.
_MOST_SHAPED_GROUPS = 5
# It keeps a slope from running off after a dependent pair, and hardly touches a real one.
_SLOPE_PRIOR_SD = 5.0
# Guessing forced on an exam without any would be offset by a false shape of ability.
_GUESSING_LEVEL_SD = 2.0
# Close enough to choose arcs by; and so close that no trace of the path, or of the chunks, is left.
_TOLERANCE, _FINAL_TOLERANCE = 1e-2, 1e-15
# About what the exact curvature costs, and so how long a last fit goes without it.
_POLISHING_PASSES = 24


@dataclass(frozen=True)
class Base:
    matrix: ResponseMatrix
    census: Census
    linked_sets: Integers
    max_passes: int = MAX_PASSES

    @cached_property
    def _exposure(self) -> Exposure:
        return Exposure.of(self.census)

    @cached_property
    def _sample(self) -> ResponseMatrix | None:
        return draw_sample(self.matrix, self.census, starting_model(self.census, self.linked_sets))

    def _climb(self, layout: Layout, like: Fit | None, *, final: bool = False) -> Fit:
        model = layout.template
        ability = model.abilities[0]
        nodes = ability.nodes if isinstance(ability, Histogram) else grid_for(model, self._exposure)
        tolerance, exact_at = (_FINAL_TOLERANCE, _POLISHING_PASSES) if final else (_TOLERANCE, None)
        grid = Grid(nodes, self._exposure, tolerance, families=layout.families)
        return calibrate(
            self.matrix,
            layout,
            grid,
            self.max_passes,
            _stretch_for(layout, like),
            exact_at=exact_at,
            sample=self._sample,
        )

    def first_fit(self, shifts: Mapping[Arc, float]) -> Fit:
        """With these arcs, at about these shifts."""
        suspect = np.zeros(self.census.n.shape, np.bool_)
        for parent, child in shifts:
            suspect[parent, child] = suspect[child, parent] = True
        start = starting_model(self.census, self.linked_sets, suspect)
        layout = Layout.of_calibration(
            start, "2pl", estimable_groups(self.census), reference_group(self.census)
        )
        model = layout.template
        if layout.moving_groups:
            # The groups are placed first, so that the grid can be laid to cover them.
            only_groups = Layout.of_known_items(model, estimable_groups(self.census))
            model = calibrate(
                self.matrix, only_groups, replace(Grid.of(model, self._exposure), tolerance=1.0), 20
            ).model
        model = with_guessing(model)
        nodes = grid_for(model, self._exposure)
        if len(model.abilities) <= _MOST_SHAPED_GROUPS:
            shapes = (
                Histogram.of(nodes, normal, _SHAPE_INTERVALS, _SHAPE_PENALTY)
                for normal in model.abilities[0].log_weights(model.abilities, nodes)
            )
            model = replace(model, abilities=tuple(shapes))
        return self._fit(model, shifts, shifts, None)

    def refit(
        self, fit: Fit, arcs: Collection[Arc], added: Mapping[Arc, float] | None = None
    ) -> Fit:
        """With these arcs in place of the fit's own. `added` has the new arcs' first shifts."""
        return self._fit(fit.model, arcs, added or {}, fit)

    def _fit(
        self, model: Model, arcs: Collection[Arc], added: Mapping[Arc, float], like: Fit | None
    ) -> Fit:
        families = Families.of(arcs, self.matrix)
        model, passes = self._rewired(model, families, added), 0
        while True:
            like = self._climb(self._layout(model, families), like)
            passes += like.passes
            finer = self._on_finer_nodes(like.model)
            if finer is None:
                return replace(like, passes=passes)
            model = finer

    def polish(self, fit: Fit) -> Fit:
        """The same fit, converged for good."""
        return self._climb(replace(fit.layout, template=fit.model), fit, final=True)

    def without_effect(self, fit: Fit, arc: Arc) -> Fit:
        """The fit with one arc's shift held at 0. A parent that was not presented keeps its own."""
        families, place = (
            fit.layout.families,
            fit.layout.shifts[fit.layout.families.arcs.index(arc), 0],
        )
        model = self._rewired(fit.model, families, {arc: -fit.layout.vector(fit.model)[place]})
        free = fit.layout.free & (np.arange(len(fit.layout.free)) != place)
        return self._climb(replace(fit.layout, template=model, free=free), fit)

    def without_arc(self, fit: Fit, arc: Arc) -> Model:
        """The network with one arc gone and its child refitted.

        The other items stay as they are. Set free, they would let ability itself take the pair's
        dependence over, and the model would be no null at all.
        """
        families = Families.of(set(fit.layout.families.arcs) - {arc}, self.matrix)
        model = self._rewired(fit.model, families, {})
        layout = self._layout(model, families)
        own = np.zeros_like(layout.free)
        own[layout.terms[arc[1]]] = True
        own[layout.shifts[[child == arc[1] for _, child in families.arcs]]] = True
        return self._climb(replace(layout, free=layout.free & own), None, final=True).model

    def mean_shift(self, arc: Arc, shifts: Floats) -> float:
        """What an arc's two parameters add to the child's logit, on average."""
        (parent, child), census = arc, self.census
        absent = census.together[child, child] - census.together[parent, child]
        return float(shifts @ [census.right[parent, child], absent] / census.together[child, child])

    def _rewired(self, model: Model, families: Families, changes: Mapping[Arc, float]) -> Model:
        """Each child keeps its mean logit."""
        intercepts, shifts = model.intercepts.copy(), families.shifts(model)
        old = Families(tuple((parent, t.child) for t in model.parent_terms for parent in t.parents))
        for arc, values in zip(old.arcs, old.shifts(model), strict=True):
            intercepts[arc[1]] += self.mean_shift(arc, values)
        right = ratio(self.census.right, self.census.together)
        for at, arc in enumerate(families.arcs):
            shifts[at] += changes.get(arc, 0.0) * np.array([1, right[arc]])
            intercepts[arc[1]] -= self.mean_shift(arc, shifts[at])
        return replace(model, intercepts=intercepts, parent_terms=families.parent_terms(shifts))

    def _layout(self, model: Model, families: Families) -> Layout:
        estimable = estimable_groups(self.census)
        groups = np.repeat(estimable[:, None], len(model.abilities[0].penalties()), axis=1)
        # The heaviest group has the firmest hold on the scale.
        groups[(self.census.group_weight * estimable).argmax(), :2] = False
        shifts = np.ones((len(families.arcs), 2), np.bool_)
        for family in families:
            shifts[family.arcs, 1] = (family.states == ABSENT).any(axis=0)
        free = np.concatenate(
            [np.ones(3 * model.n_items, np.bool_), shifts.ravel(), groups.ravel()]
        )
        return Layout(model, 3, free, families, _SLOPE_PRIOR_SD, _GUESSING_LEVEL_SD)

    def _on_finer_nodes(self, model: Model) -> Model | None:
        """Histograms carry their own nodes, which steep items can outgrow."""
        first = model.abilities[0]
        nodes = (
            finer_grid(first.nodes, model, self._exposure) if isinstance(first, Histogram) else None
        )
        if nodes is None:
            return None
        blank = Histogram.of(nodes, np.zeros(len(nodes)), _SHAPE_INTERVALS, _SHAPE_PENALTY)
        shapes = blank.with_parameters(model.abilities[0].parameters(model.abilities))
        return replace(model, abilities=tuple(shapes))


def _stretch_for(layout: Layout, like: Fit | None) -> Floats | None:
    """What the EM learnt in a fit with other arcs, for the parameters that the two share."""
    if like is None:
        return None
    places = {name: place for place, name in enumerate(_free_names(like.layout))}
    old = np.array([places.get(name, -1) for name in _free_names(layout)])
    new, stretch = np.flatnonzero(old < 0), submatrix(like.ascent.stretch, old)
    stretch[new] = stretch[:, new] = 0
    stretch[new, new] = 1
    return stretch


def _free_names(layout: Layout) -> list[object]:
    shifts = [(arc, kind) for arc in layout.families.arcs for kind in range(2)]
    names = [*range(layout.terms.size), *shifts, *range(-layout.groups.size, 0)]
    return list(compress(names, layout.free))
