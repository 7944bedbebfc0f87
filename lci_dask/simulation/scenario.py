"""The truth behind a simulated exam: the model, and who is shown what."""

from dataclasses import dataclass, field
from graphlib import TopologicalSorter

import numpy as np

from lci_dask.irt.model import Model, ParentTerm
from lci_dask.responses.arrays import Flags, Floats


@dataclass(frozen=True)
class Booklets:
    """A booklet's chance is proportional to share * exp(aim * first ability)."""

    items: Flags  # (booklets, items)
    shares: Floats  # (booklets,)
    aims: Floats  # (booklets,)


@dataclass(frozen=True)
class Schools:
    """Consecutive examinees who share a group, part of their ability, and item effects."""

    size: int
    icc: float  # the share of the abilities' variance that lies between schools
    item_sd: float  # logits


@dataclass(frozen=True)
class Weights:
    """Log weights are `aim` * first ability plus normal noise; the sample is drawn to match."""

    sd: float
    aim: float


@dataclass(frozen=True)
class Design:
    group_shares: tuple[float, ...] = ()  # equal if not given
    booklets: Booklets | None = None
    missing: float = 0.0  # the chance that any one item is not presented
    schools: Schools | None = None
    weights: Weights | None = None

    @property
    def complete(self) -> bool:
        return self.booklets is None and not self.missing


@dataclass(frozen=True)
class Names:
    items: tuple[str, ...]
    abilities: tuple[str, ...] = ("theta",)
    passages: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()  # empty for one unnamed group
    booklets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scenario:
    """The model's dimensions are the abilities, then one standard normal for each passage."""

    model: Model
    names: Names
    design: Design = field(default_factory=Design)

    @classmethod
    def of(cls, model: Model) -> "Scenario":
        """A bare model, with numbered names and complete responses."""
        n_abilities, n_groups = len(model.abilities[0].mean), len(model.abilities)
        names = Names(
            _numbered("X", model.n_items),
            ("theta",) if n_abilities == 1 else _numbered("theta", n_abilities),
            _numbered("passage", model.n_dimensions - n_abilities),
            () if n_groups == 1 else _numbered("group", n_groups),
        )
        return cls(model, names)

    @property
    def passage_loadings(self) -> Floats:
        """(items, passages)."""
        return self.model.slopes[:, len(self.names.abilities) :]

    def arcs(self) -> list[tuple[int, int, float]]:
        """(parent, child, mean shift of the child's logit) for each parent that has an effect."""
        return [
            (parent, term.child, float(effects.mean()))
            for term in self.model.parent_terms
            for parent, effects in zip(term.parents, _effects(term), strict=True)
            if effects.any()
        ]

    def dependent(self) -> Flags:
        """(items, items): the pairs that an arc joins or that share a passage."""
        members = (self.passage_loadings != 0).astype(np.float32)
        linked: Flags = members @ members.T > 0
        for parent, child, _ in self.arcs():
            linked[parent, child] = linked[child, parent] = True
        np.fill_diagonal(linked, False)
        return linked


def parents_first(terms: tuple[ParentTerm, ...], n_items: int) -> list[int]:
    """An order in which the items can be answered; a cycle raises `graphlib.CycleError`."""
    graph = dict.fromkeys(range(n_items), ()) | {term.child: term.parents for term in terms}
    return list(TopologicalSorter(graph).static_order())


def _effects(term: ParentTerm) -> list[Floats]:
    """For each parent, what its right answer adds under each pattern of the others."""
    if term.additive:
        return list(term.shifts[:, None])
    patterns = np.arange(len(term.shifts))
    bits = (1 << place for place in range(len(term.parents)))
    return [term.shifts[patterns | bit] - term.shifts[patterns & ~bit] for bit in bits]


def _numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))
