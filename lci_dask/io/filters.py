"""`--where`: the rows to use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lci_dask.errors import InputError, listed
from lci_dask.io.arrow import coded_quickly
from lci_dask.io.codes import canonical, is_blank
from lci_dask.io.source import Batch, Source


@dataclass(frozen=True)
class RowFilter:
    """A row must meet every condition. Several values for one column are alternatives."""

    # A column, whether it must be among the values or not, and the values.
    conditions: tuple[tuple[str, bool, frozenset[str]], ...] = ()

    @classmethod
    def of(cls, where: Sequence[str], source: Source) -> "RowFilter":
        values: dict[tuple[str, bool], set[str]] = {}
        for condition in where:
            name, _, value = condition.partition("=")
            name, among = name.removesuffix("!").strip(), not name.endswith("!")
            if name not in source.names:
                raise InputError(
                    f"{source.label} has no column {name!r} for --where. "
                    f"Choose from {listed(source.names)}."
                )
            values.setdefault((name, among), set()).add(_spelling(value))
        return cls(tuple((*test, frozenset(each)) for test, each in values.items()))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name, _, _ in self.conditions)

    def apply(self, batch: Batch) -> Batch:
        if not self.conditions:
            return batch
        kept = np.ones(len(batch), np.bool_)
        for name, among, values in self.conditions:
            cells, places = coded_quickly(batch.columns[name])
            kept &= np.array([(_spelling(cell) in values) == among for cell in cells])[places]
        return batch.take(np.flatnonzero(kept))


def _spelling(cell: str) -> str:
    return "" if is_blank(cell) else canonical(cell)
