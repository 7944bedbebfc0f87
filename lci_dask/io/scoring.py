"""The one scoring step: any reader's batches in, packed rows out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa

from lci_dask.errors import InputError
from lci_dask.io.codes import Codebook
from lci_dask.io.columns import Columns
from lci_dask.io.design import with_design
from lci_dask.io.source import Batch, Wanted
from lci_dask.responses.arrays import Flags
from lci_dask.responses.chunk import Rows


@dataclass(frozen=True)
class Scored:
    """A piece of the input. Its group codes number its own `groups`."""

    rows: Rows
    groups: tuple[str, ...]


@dataclass(frozen=True)
class Scorer:
    columns: Columns
    codebook: Codebook
    decimal: str | None = None
    keep_ids: bool = False

    @property
    def roles(self) -> dict[str, str]:
        return {r: name for r, name in self.columns.roles.items() if r != "id" or self.keep_ids}

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.columns.items, tuple(dict.fromkeys(self.roles.values())))

    def score(self, batches: Iterable[Batch]) -> Scored:
        parts, groups = [], dict[str, int]()
        for batch in batches:
            answered, correct = self._flags(batch)
            if len(answered):
                rows = Rows.from_flags(answered, correct)
                parts.append(with_design(rows, batch, self.roles, groups, self.decimal))
        nobody = np.zeros((0, len(self.columns.items)), np.bool_)
        return Scored(Rows.join(parts or [Rows.from_flags(nobody, nobody)]), tuple(groups))

    def _flags(self, batch: Batch) -> tuple[Flags, Flags]:
        """(rows, items): answered, and correct."""
        items = self.columns.items
        if batch.block is not None:
            answered, correct, unknown = self.codebook.score(batch.block)
            if unknown is not None:
                item, row = np.argwhere(unknown.T)[0]
                _refuse(batch, items[item], row, batch.block[row, item].item())
            return answered, correct
        answered, correct = np.empty((2, len(items), len(batch.columns[items[0]])), np.bool_)
        for item, name in enumerate(items):
            column = batch.columns[name]
            answered[item], correct[item], unknown = self.codebook.score(self._numbers(column))
            if unknown is not None:
                row = int(unknown.argmax())
                _refuse(batch, name, row, column[row].as_py())
        return answered.T, correct.T

    def _numbers(self, column: pa.Array) -> np.ndarray:
        kind = column.type
        if pa.types.is_boolean(kind):
            column = column.cast(pa.int8())
        elif pa.types.is_nested(kind):
            return np.full(len(column), np.inf)
        elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            coded = column.dictionary_encode()
            cells = [None if cell is None else str(cell) for cell in coded.dictionary.to_pylist()]
            meanings = np.array([self.codebook.as_number(cell) for cell in (*cells, None)])
            codes = (
                coded.indices.cast(pa.int32()).fill_null(-1) if coded.null_count else coded.indices
            )
            return np.asarray(meanings.take(codes.to_numpy()))
        return np.asarray(column.to_numpy(zero_copy_only=False))


def _refuse(batch: Batch, name: str, row: int, value: object) -> NoReturn:
    shown = int(value) if isinstance(value, float) and value.is_integer() else value
    shown = shown[:60] if isinstance(shown, str) else shown
    raise InputError(
        f"{batch.origin}: column {name!r} has the value {shown!r} in row "
        f"{batch.first_row + row + 1:,}, but a score must be 0, 1 or blank. If it means 'not "
        "presented', name it with --missing; if the column is no item, use --exclude or --items; "
        "otherwise score it as 0 or 1."
    )
