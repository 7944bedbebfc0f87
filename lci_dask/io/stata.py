"""Stata files, which pandas reads forty times as fast as ReadStat does."""

import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.io.stata import StataMissingValue

from lci_dask.io.arrow import as_text
from lci_dask.io.source import Batch, Source, Wanted, first_cells, stamped
from lci_dask.io.storage import Place, reading

_READ_CELLS = 4_000_000
# Before Stata 14, text is in the writer's code page, and pandas gives its bytes as Latin-1.
_UNICODE_OPENINGS = tuple(b"<stata_dta><header><release>" + number for number in (b"118", b"119"))


@dataclass(frozen=True)
class _File:
    place: Place
    encoding: str
    letters: frozenset[str]  # lettered missing values that a scoring option gives a meaning

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, bool]]:
        """The reader, and whether the file's text is Unicode."""
        place, faults = self.place, (struct.error, LookupError)
        with reading(place, "a file of Stata", *faults), place.fs.open(place.path) as file:
            unicode = file.read(64).startswith(_UNICODE_OPENINGS)
            file.seek(0)
            with pd.read_stata(
                file,
                convert_dates=False,
                convert_categoricals=False,
                convert_missing=bool(self.letters),
                iterator=True,
            ) as reader:
                yield reader, unicode

    def batches(self, wanted: Wanted, height: int | None = None) -> Iterator[Batch]:
        names, first_row = list(dict.fromkeys((*wanted.items, *wanted.others))), 0
        with self.opened() as (reader, unicode):
            height = height or max(1, _READ_CELLS // len(reader.variable_labels()))
            # The reader ends with StopIteration.
            for frame in map(partial(reader.read, columns=names), repeat(height)):
                columns = {name: self._cells(frame[name], unicode) for name in names}
                yield Batch(self.place.label, first_row, columns)
                first_row += len(frame)

    def _cells(self, column: pd.Series, unicode: bool) -> pa.Array:
        if column.dtype.kind in "iuf":
            return pa.array(column.to_numpy(), from_pandas=True)
        cells = list(map(self._kept, column.tolist()))
        if not any(isinstance(cell, str) for cell in cells):
            return pa.array(cells, pa.float64())
        texts = map(as_text, cells)
        return pa.array(
            [t if unicode else t.encode("latin-1").decode(self.encoding) for t in texts]
        )

    def _kept(self, value: object) -> object:
        if isinstance(value, StataMissingValue):
            return value.string if value.string in self.letters else None
        return value


def open_stata(place: Place, encoding: str | None, spared: Collection[str]) -> Source:
    letters = frozenset(code for code in spared if code.startswith("."))
    file = _File(place, encoding or "cp1252", letters)
    with file.opened() as (reader, _):
        names = tuple(reader.variable_labels())
    return Source(
        place.label,
        names,
        lambda: first_cells(names, file.batches),
        lambda _: [file.batches],
        stamped(place, [place]),
        files=(place,),
    )
