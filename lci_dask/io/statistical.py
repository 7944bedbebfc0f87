"""SPSS and SAS files. A value that the file declares missing is read as a blank."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import pandas as pd
import pyarrow as pa
import pyreadstat

from lci_dask.io.arrow import as_text
from lci_dask.io.codes import canonical
from lci_dask.io.source import Batch, Piece, Source, Wanted, first_cells, stamped
from lci_dask.io.storage import Place, reading

_FORMATS = {
    "sav": ("SPSS", pyreadstat.read_sav),
    "zsav": ("SPSS", pyreadstat.read_sav),
    "sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    "xpt": ("SAS transport", pyreadstat.read_xport),
}
# ReadStat reaches a row of a compressed or transport file by parsing all before it, so reads are
# few and large.
_READ_CELLS = 20_000_000
_LEAST_PIECE_ROWS = 400_000
_BATCH_ROWS = 32_768


@dataclass(frozen=True)
class _File:
    place: Place
    encoding: str | None
    spared: Collection[str]  # declared missing values that a scoring option gives a meaning

    def read(self, **options: Any) -> tuple[pd.DataFrame, Any]:
        place, ending = self.place, self.place.name.rpartition(".")[2].lower()
        program, reader = _FORMATS[ending]
        if self.spared and ending != "xpt":
            options["user_missing"] = True
        faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError)
        with reading(place, f"a file of {program}", *faults), place.fs.open(place.path) as file:
            frame, about = reader(
                place.path if place.is_local else file,
                encoding=self.encoding,
                disable_datetime_conversion=True,
                **options,
            )
        return frame, about

    def batches(self, start: int, stop: int | None, wanted: Wanted) -> Iterator[Batch]:
        names = list(dict.fromkeys((*wanted.items, *wanted.others)))
        height = max(1, _READ_CELLS // len(names))
        for at in count(start, height) if stop is None else range(start, stop, height):
            limit = height if stop is None else min(height, stop - at)
            frame, about = self.read(usecols=names, row_offset=at, row_limit=limit)
            n_read = len(frame)
            for row in range(0, n_read, _BATCH_ROWS):
                part = slice(row, row + _BATCH_ROWS)
                columns = {name: self._cells(frame[name].iloc[part], about) for name in names}
                yield Batch(self.place.label, at + row, columns)
            del frame
            if n_read < limit:
                return

    def _cells(self, column: pd.Series, about: Any) -> pa.Array:
        # SAS has lettered missing values, written .A; SPSS has ranges.
        letters = about.missing_user_values.get(column.name, ())
        ranges = about.missing_ranges.get(column.name, ())
        if not (letters or ranges) and column.dtype.kind in "iuf":
            return pa.array(column, from_pandas=True)
        places, values = pd.factorize(column)
        cells = []
        for value in values.tolist():
            cell = f".{value}" if value in letters else as_text(value)
            declared = value in letters or any(r["lo"] <= value <= r["hi"] for r in ranges)
            cells.append(None if declared and canonical(cell) not in self.spared else cell)
        return pa.array(cells, pa.string()).take(pa.array(places, mask=places < 0))


def open_statistical(place: Place, encoding: str | None, spared: Collection[str]) -> Source:
    file = _File(place, encoding, spared)
    about = file.read(metadataonly=True)[1]
    names, n_rows = tuple(about.column_names), about.number_rows

    def head() -> dict[str, list[object]]:
        return first_cells(names, lambda wanted, rows: file.batches(0, rows, wanted))

    def pieces(rows: int) -> list[Piece]:
        if not n_rows or n_rows < 0:
            return [partial(file.batches, 0, None)]
        rows = max(rows, _LEAST_PIECE_ROWS)
        return [partial(file.batches, at, min(at + rows, n_rows)) for at in range(0, n_rows, rows)]

    known = n_rows if n_rows and n_rows > 0 else None
    return Source(place.label, names, head, pieces, stamped(place, [place]), known, files=(place,))
