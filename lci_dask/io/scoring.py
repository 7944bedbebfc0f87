"""The one scoring step: any reader's batches in, packed rows out."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from lci_dask.io.arrow import as_text, coded_quickly, integers
from lci_dask.io.codes import Codebook
from lci_dask.io.columns import Columns
from lci_dask.io.design import amounts, with_design
from lci_dask.io.filters import RowFilter
from lci_dask.io.marking import CodeCounts, Marker, Tally, unknown_code
from lci_dask.io.rules import ZERO_ONE
from lci_dask.io.source import Batch, Wanted
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.chunk import Rows


@dataclass(frozen=True)
class Scored:
    """A piece of the input. Its group codes number its own `groups`."""

    rows: Rows
    groups: tuple[str, ...]
    n_read: int  # rows, before the filter
    tally: Tally | None
    carried: pa.Table | None


@dataclass(frozen=True)
class Scorer:
    columns: Columns
    codebook: Codebook
    marker: Marker | None = None  # not needed for cells that are 0, 1 or missing
    row_filter: RowFilter = field(default_factory=RowFilter)
    decimal: str | None = None
    keep_ids: bool = False
    carried: tuple[str, ...] = ()  # columns to hand on as they are

    @property
    def roles(self) -> dict[str, str]:
        return {r: name for r, name in self.columns.roles.items() if r != "id" or self.keep_ids}

    @property
    def numbers_rows(self) -> bool:
        """Whether `ids` holds each row's number within its piece, since others are left out."""
        return self.keep_ids and "id" not in self.roles and bool(self.row_filter.conditions)

    @property
    def wanted(self) -> Wanted:
        others = (*self.roles.values(), *self.row_filter.columns, *self.carried)
        if self.columns.in_one:
            return Wanted((), tuple(dict.fromkeys((*self.columns.cells, *others))))
        return Wanted(self.columns.cells, tuple(dict.fromkeys(others)))

    def score(self, batches: Iterable[Batch]) -> Scored:
        parts, carried, groups, n_read, total = [], [], dict[str, int](), 0, None
        for whole in batches:
            if len(batch := self.row_filter.apply(whole)):
                if self.marker is None:
                    rows = Rows.from_flags(*self._flags(batch))
                else:
                    rows, tally = self.marker.mark(batch, self._counts(batch))
                    total = tally if total is None else total + tally
                if self.numbers_rows:
                    assert batch.taken is not None
                    rows = replace(rows, ids=n_read + 1 + batch.taken)
                parts.append(with_design(rows, batch, self.roles, groups, self.decimal))
                if self.carried:
                    carried.append(pa.table({name: batch.columns[name] for name in self.carried}))
            n_read += len(whole)
        nobody = np.zeros((0, len(self.columns.items)), np.bool_)
        rows = Rows.join(parts or [Rows.from_flags(nobody, nobody)])
        return Scored(rows, tuple(groups), n_read, total, joined(carried) if carried else None)

    def count_codes(self, batches: Iterable[Batch]) -> CodeCounts:
        assert self.marker is not None
        found = CodeCounts()
        for batch in filter(len, map(self.row_filter.apply, batches)):
            found.update(self.marker.count_codes(batch, self._counts(batch)))
        return found

    def _counts(self, batch: Batch) -> Floats:
        """0 for a count that is not valid, which `with_design` refuses if it matters."""
        if "count" not in self.roles:
            return np.ones(len(batch))
        nobody = np.zeros(len(batch), np.bool_)
        return amounts(batch, self.roles["count"], "count", nobody, self.decimal)

    def _flags(self, batch: Batch) -> tuple[Flags, Flags]:
        """(rows, items): answered, and correct."""
        items = self.columns.items
        if batch.block is not None:
            answered, correct, unknown = self.codebook.score(batch.block)
            if unknown is not None:
                item, row = np.argwhere(unknown.T)[0].tolist()
                value = batch.block[row, item].item()
                raise unknown_code(batch, f"column {items[item]!r}", row, value, ZERO_ONE)
            return answered, correct
        answered, correct = np.empty((2, len(items), len(batch)), np.bool_)
        for item, name in enumerate(items):
            column = batch.columns[name]
            answered[item], correct[item], unknown = self._score(column)
            if unknown is not None:
                row, place = int(unknown.argmax()), f"column {name!r}"
                others = [n for n in items[item + 1 :] if self._has_unknown(batch.columns[n])]
                raise unknown_code(batch, place, row, column[row].as_py(), ZERO_ONE, others)
        return answered.T, correct.T

    def _has_unknown(self, column: pa.Array) -> bool:
        return self._score(column)[2] is not None

    def _score(self, column: pa.Array) -> tuple[Flags, Flags, Flags | None]:
        book = self.codebook
        if pa.types.is_boolean(column.type):
            column = column.cast(pa.int8())
        if pa.types.is_integer(column.type):
            values, blank = integers(column)
            answered, correct, unknown = book.score(values)
            return answered if blank is None else answered & ~blank, correct, unknown
        if pa.types.is_floating(column.type):
            return book.score(column.to_numpy(zero_copy_only=False))
        cells, places = coded_quickly(column)
        return book.score(np.array(list(map(book.as_number, cells)), np.float64).take(places))


def joined(tables: list[pa.Table]) -> pa.Table:
    """A column whose type differs from file to file becomes text."""
    with suppress(pa.ArrowTypeError):
        return pa.concat_tables(tables, promote_options="permissive")
    for name in tables[0].column_names:
        try:
            kinds = [pa.schema([table.field(name)]) for table in tables]
            pa.unify_schemas(kinds, promote_options="permissive")
        except pa.ArrowTypeError:
            tables = [_with_text(table, name) for table in tables]
    return pa.concat_tables(tables, promote_options="permissive")


def _with_text(table: pa.Table, name: str) -> pa.Table:
    """Arrow's own cast would write a long identifier with an exponent."""
    cells = [as_text(cell) or None for cell in table[name].to_pylist()]
    return table.set_column(table.column_names.index(name), name, pa.array(cells, pa.string()))
