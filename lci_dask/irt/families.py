"""Items with parents, as the estimator sees them.

A child has one variant for each combination of its parents' answers that occurs. A variant is an
ordinary item with a shifted intercept, so the E-step needs nothing else. Each arc has two
parameters: the shift after a right answer, and the shift when the parent was not presented.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Self

import numpy as np

from lci_dask.irt.band import block_places
from lci_dask.irt.model import Model, ParentTerm
from lci_dask.jit import inline, kernel
from lci_dask.responses.arrays import Floats, Integers, Words
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import ResponseMatrix, Sums
from lci_dask.responses.patterns import Patterns

Arc = tuple[int, int]  # parent, child
MAX_PARENTS = 12
WRONG, RIGHT, ABSENT = 0, 1, 2
_FAMILY_STRIDE = 3**MAX_PARENTS


@dataclass(frozen=True)
class Family:
    child: int
    arcs: slice  # its places among all arcs
    variants: slice  # its places among all variants
    states: Integers  # (variants, parents)
    design: Floats  # (variants, 2 * parents): which parameters each variant's shift sums

    @property
    def shifts(self) -> slice:
        return slice(2 * self.arcs.start, 2 * self.arcs.stop)


@dataclass(frozen=True)
class _Keys(Sums):
    keys: Integers

    def __add__(self, other: Self) -> Self:
        return type(self)(np.union1d(self.keys, other.keys))


@dataclass(frozen=True)
class Families:
    arcs: tuple[Arc, ...] = ()  # by child, then by parent
    # Each variant's family times a stride, plus its parents' states in base 3; ascending.
    keys: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, arcs: Iterable[Arc], matrix: ResponseMatrix) -> Self:
        bare = cls(tuple(sorted(arcs, key=itemgetter(1, 0))))
        return (
            replace(bare, keys=matrix.reduce(partial(_keys_in, bare)).keys) if bare.arcs else bare
        )

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[Arc, ...], Integers]]:
        # Without what is cached: a resumed run knows a pass by its pickle.
        return type(self), (self.arcs, self.keys)

    def __bool__(self) -> bool:
        return bool(self.arcs)

    def __iter__(self) -> Iterator[Family]:
        return iter(self._families)

    @cached_property
    def structure(self) -> tuple[Integers, Integers, Integers]:
        """The children; where each one's arcs start, and where the last end; the arcs' parents."""
        parents, children = np.array(self.arcs, np.int64).reshape(-1, 2).T
        distinct, starts = np.unique(children, return_index=True)
        return distinct, np.append(starts, len(parents)), parents.copy()

    @cached_property
    def owners(self) -> Integers:
        """(variants,) the child that each is a variant of."""
        return np.asarray(self.structure[0][self.keys // _FAMILY_STRIDE])

    @cached_property
    def states(self) -> Integers:
        """(variants, MAX_PARENTS)."""
        return np.asarray(self.keys[:, None] // 3 ** np.arange(MAX_PARENTS) % 3)

    @cached_property
    def _families(self) -> list[Family]:
        children, starts, _ = self.structure
        bounds = np.searchsorted(self.keys, _FAMILY_STRIDE * np.arange(len(starts))).tolist()
        families = []
        for at, child in enumerate(children.tolist()):
            arcs, variants = (
                slice(int(starts[at]), int(starts[at + 1])),
                slice(*bounds[at : at + 2]),
            )
            states = self.states[variants, : arcs.stop - arcs.start]
            design = (states[:, :, None] == [RIGHT, ABSENT]).reshape(len(states), -1)
            families.append(Family(child, arcs, variants, states, design.astype(np.float64)))
        return families

    def parent_terms(self, shifts: Floats) -> tuple[ParentTerm, ...]:
        """From (arcs, 2) parameters."""
        parents = self.structure[2]
        return tuple(
            ParentTerm(
                f.child, tuple(parents[f.arcs].tolist()), shifts[f.arcs, 0], True, shifts[f.arcs, 1]
            )
            for f in self
        )

    def shifts(self, model: Model) -> Floats:
        """(arcs, 2) parameters; 0 for an arc that the model lacks."""
        known = {
            (parent, term.child): (
                term.shifts[at],
                0.0 if term.if_missing is None else term.if_missing[at],
            )
            for term in model.parent_terms
            for at, parent in enumerate(term.parents)
        }
        return np.array([known.get(arc, (0.0, 0.0)) for arc in self.arcs]).reshape(-1, 2)

    def with_variants(self, model: Model) -> Model:
        """A model without parents: the items, then the variants."""
        if not self:
            return model
        shifts = self.shifts(model).ravel()
        added = [np.zeros(model.n_items), *(f.design @ shifts[f.shifts] for f in self)]
        plain = replace(model, parent_terms=()).select(
            np.append(np.arange(model.n_items), self.owners)
        )
        return replace(plain, intercepts=plain.intercepts + np.concatenate(added))

    def variants_in(self, patterns: Patterns, families: Integers) -> Integers:
        """(families, patterns): the variant that each pattern answered, or -1."""
        codes = self._codes(patterns, families)
        _look_up(*self._variant_table, families, codes)
        return codes

    def _codes(self, patterns: Patterns, families: Integers) -> Integers:
        """The parents' states in base 3, or -1 where the child was not answered."""
        codes = np.empty((len(families), len(patterns)), np.int32)
        _encode(patterns.answered, patterns.correct, families, *self.structure, codes)
        return codes

    @cached_property
    def _variant_table(self) -> tuple[Integers, Integers]:
        """Each family's variants by code, after a place for -1; and where its code 0 is."""
        sizes = 3 ** np.diff(self.structure[1]) + 1
        table, origins = np.full(sizes.sum(), -1, np.int32), np.cumsum(sizes) - sizes + 1
        families, codes = np.divmod(self.keys, _FAMILY_STRIDE)
        table[origins[families] + codes] = np.arange(len(codes))
        return table, origins

    def seen_in(self, items: Integers) -> Integers:
        """The families whose child is among these items, which ascend."""
        children = self.structure[0]
        return (items.searchsorted(children) < items.searchsorted(children, "right")).nonzero()[0]

    def fold(self, by_item: Floats, n_items: int) -> Floats:
        """Add the variants' rows of an (items + variants, ...) array to their children's."""
        folded = by_item[:n_items].copy()
        np.add.at(folded, self.owners, by_item[n_items:])
        return folded

    def fold_gradient(self, scores: Floats, n_items: int) -> Floats:
        """From (items + variants, terms) to every item's terms and then the shifts."""
        if not self:
            return scores.ravel()
        shifts = (scores[n_items:][f.variants, 1] @ f.design for f in self)
        return np.concatenate([self.fold(scores, n_items).ravel(), *shifts])

    def fold_curvature(self, blocks: Floats, n_items: int) -> Floats:
        """Likewise from (items + variants, terms, terms) to the entries of `curvature_places`."""
        if not self:
            return blocks.ravel()
        entries = [self.fold(blocks, n_items).ravel()]
        for family in self:
            own = blocks[n_items:][family.variants, 1]
            mixed = (family.design.T @ own).ravel()
            entries += [mixed, mixed, (family.design.T * own[:, 1] @ family.design).ravel()]
        return np.concatenate(entries)

    def curvature_places(self, n_items: int, n_terms: int) -> Integers:
        """(2, entries): the row and the column of each second derivative that is not 0."""
        terms = np.arange(n_items * n_terms).reshape(n_items, n_terms)
        places = [block_places(terms, terms)]
        for family in self:
            shifts = terms.size + np.arange(family.shifts.start, family.shifts.stop)
            mixed = block_places(shifts, terms[family.child])
            places += [mixed, mixed[::-1], block_places(shifts, shifts)]
        return np.hstack(places)


NO_FAMILIES = Families()


def _keys_in(families: Families, chunk: Chunk) -> _Keys:
    found = []
    for family in range(len(families.structure[0])):
        codes = families._codes(chunk.patterns, np.array([family]))[0]
        found.append(family * _FAMILY_STRIDE + np.bincount(codes + 1)[1:].nonzero()[0])
    return _Keys(np.concatenate(found))


@inline
def bit(words: Words, row: int, item: int) -> int:
    return int(np.int64(words[row, np.uint64(item >> 6)] >> np.uint64(item & 63)) & 1)


@kernel
def _encode(
    answered: Words,
    correct: Words,
    families: Integers,
    children: Integers,
    starts: Integers,
    parents: Integers,
    codes: Integers,
) -> None:
    for at in range(len(families)):
        family, power = families[at], 1
        for row in range(len(answered)):
            codes[at, row] = 0
        for arc in range(starts[family], starts[family + 1]):
            parent = parents[arc]
            for row in range(len(answered)):
                codes[at, row] += power * (
                    bit(correct, row, parent) + ABSENT * (1 - bit(answered, row, parent))
                )
            power *= 3
        child = children[family]
        for row in range(len(answered)):
            codes[at, row] = codes[at, row] if bit(answered, row, child) else -1


@kernel
def _look_up(table: Integers, origins: Integers, families: Integers, codes: Integers) -> None:
    for at in range(len(codes)):
        origin = origins[families[at]]
        for row in range(codes.shape[1]):
            codes[at, row] = table[np.uint64(origin + codes[at, row])]
