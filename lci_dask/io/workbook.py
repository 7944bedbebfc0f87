"""One sheet of an Excel or OpenDocument workbook. The format cannot be streamed."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import count

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from lci_dask.errors import InputError, listed
from lci_dask.io.arrow import as_text
from lci_dask.io.frames import open_table
from lci_dask.io.header import find_header
from lci_dask.io.source import HEAD_ROWS, Source, stamped
from lci_dask.io.storage import Place, reading

_as_text = lru_cache(1024, typed=True)(as_text)


def open_workbook(place: Place, sheet: str | None) -> Source:
    """Without a name, the first sheet that holds anything."""
    with reading(place, "a workbook", CalamineError), place.fs.open(place.path, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        titles = book.sheet_names
        if sheet is not None and sheet not in titles:
            raise InputError(f"{place.label} has no --sheet {sheet!r}. It has {listed(titles)}.")
        sheets = (
            book.get_sheet_by_name(title, load_merged_cells=False)
            for title in (titles if sheet is None else [sheet])
        )
        chosen = next((each for each in sheets if each.height), None)
        rows = chosen.to_python(preserve_errors=True) if chosen else []
    first_rows = [_texts(row) for row in rows[:HEAD_ROWS]]
    header = find_header(place.label, list(zip(first_rows, count(1))))
    body = rows[header.line :]
    columns = [
        pa.array(_texts(row[at] for row in body), pa.string()) for at in range(len(header.names))
    ]
    notes = []
    if chosen and sheet is None and len(titles) > 1:
        notes.append(f"Read the sheet {chosen.name!r} of {listed(titles)}; --sheet names another.")
    return replace(
        open_table(pa.table(columns, header.names), place.label, stamped(place, [place])),
        not_items=header.not_items(),
        files=(place,),
        notes=tuple(notes),
    )


def _texts(cells: Iterable[object]) -> list[str]:
    """A failed formula is its message, such as #DIV/0!, so that it does not pass for a blank."""
    return [cell.value if isinstance(cell, CellError) else _as_text(cell) for cell in cells]
