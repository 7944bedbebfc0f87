"""A model whose parameters may be drawn anew for each replicate."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lci_dask.irt.distributions import Distribution
from lci_dask.irt.model import Model, ParentTerm
from lci_dask.responses.arrays import Floats, Integers
from lci_dask.simulation.scenario import Design, Names, Scenario
from lci_dask.simulation.streams import Streams

LawName = Literal["uniform", "normal", "log2_normal", "logit_normal"]


@dataclass(frozen=True)
class Law:
    name: LawName
    first: float  # the lower end, or the normal's mean
    second: float  # the upper end, or the normal's standard deviation

    def draw(self, generator: np.random.Generator, size: int) -> Floats:
        if self.name == "uniform":
            return generator.uniform(self.first, self.second, size)
        normal = generator.normal(self.first, self.second, size)
        if self.name == "logit_normal":
            return np.asarray((1 + np.tanh(normal / 2)) / 2)
        return np.exp2(normal) if self.name == "log2_normal" else normal


# One number for all, one for each, or a draw for each.
Value = float | tuple[float, ...] | Law

ORDINARY_SLOPE = Law("uniform", 0.8, 2.0)
ORDINARY_DIFFICULTY = Law("uniform", -1.5, 1.5)


@dataclass(frozen=True)
class ItemBlock:
    """Consecutive items. An item's logit is scaling * slope * (loadings . theta) + intercept."""

    count: int
    loadings: tuple[float, ...]  # (abilities,)
    slope: Value = ORDINARY_SLOPE
    scaling: float = 1.0
    location: Value = ORDINARY_DIFFICULTY
    by_difficulty: bool = True  # the location is b, else the intercept
    guessing: Value = 0.0


@dataclass(frozen=True)
class Link:
    term: ParentTerm
    by_difficulty: bool = False  # the shifts are added to b, else to the logit


@dataclass(frozen=True)
class PlantedPairs:
    """Disjoint pairs. The child gains `strength` after a right answer, and loses it otherwise."""

    count: int
    among: tuple[int, ...]
    strength: Value
    by_difficulty: bool  # the strength is on the scale of b, else in logits
    child_difficulty: Value | None = None
    scattered: bool = False  # else neighbours, at the end of the test

    def place(self, generator: np.random.Generator) -> Integers:
        """(count, 2) parents and children; the parent comes first in the test."""
        items = generator.permutation(self.among) if self.scattered else np.array(self.among)
        return np.sort(items[len(items) - 2 * self.count :].reshape(-1, 2), axis=1)


@dataclass(frozen=True)
class Recipe:
    name: str
    names: Names
    blocks: tuple[ItemBlock, ...]
    abilities: tuple[Distribution, ...]
    passage_loadings: Floats  # (items, passages)
    links: tuple[Link, ...]
    pairs: PlantedPairs | None
    design: Design

    def realise(self, streams: Streams) -> Scenario:
        generator = streams.for_parameters()
        drawn = zip(*(_draw_items(block, generator) for block in self.blocks), strict=True)
        slope, slopes, intercepts, guessing = map(np.concatenate, drawn)
        terms = [
            replace(link.term, shifts=-slope[link.term.child] * link.term.shifts)
            if link.by_difficulty
            else link.term
            for link in self.links
        ]
        if pairs := self.pairs:
            parents, children = pairs.place(generator).T
            if pairs.child_difficulty is not None:
                difficulty = _draw(pairs.child_difficulty, generator, pairs.count)
                intercepts[children] = -slope[children] * difficulty
            gains = _draw(pairs.strength, generator, pairs.count)
            gains = gains * slope[children] if pairs.by_difficulty else gains
            intercepts[children] -= gains
            terms += [
                ParentTerm(int(child), (int(parent),), np.array([2 * gain]))
                for parent, child, gain in zip(parents, children, gains, strict=True)
            ]
        slopes = np.hstack([slopes, self.passage_loadings])
        model = Model(slopes, intercepts, guessing, self.abilities, tuple(terms))
        return Scenario(model, self.names, self.design)


def _draw_items(
    block: ItemBlock, generator: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats]:
    """The slope, its part on each ability, the intercept and the guessing."""
    slope = block.scaling * _draw(block.slope, generator, block.count)
    location = _draw(block.location, generator, block.count)
    intercepts = -slope * location if block.by_difficulty else location
    guessing = _draw(block.guessing, generator, block.count)
    return slope, np.outer(slope, block.loadings), intercepts, guessing


def _draw(value: Value, generator: np.random.Generator, size: int) -> Floats:
    return value.draw(generator, size) if isinstance(value, Law) else np.full(size, value, float)
