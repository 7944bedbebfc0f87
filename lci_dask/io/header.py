"""Find the column names among the first rows of a text file or a worksheet."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from lci_dask.errors import InputError
from lci_dask.io.codes import is_score
from lci_dask.io.source import check_distinct


@dataclass(frozen=True)
class Header:
    line: int  # where it ends, from 1
    names: tuple[str, ...]
    unnamed: tuple[str, ...]
    first_rows: tuple[list[str], ...]

    def head(self) -> dict[str, list[str]]:
        return {name: [row[at] for row in self.first_rows] for at, name in enumerate(self.names)}

    def not_items(self) -> dict[str, str]:
        return dict.fromkeys(self.unnamed, "it has no name")


def find_header(label: str, numbered_rows: Sequence[tuple[list[str], int]]) -> Header:
    """The header is the first row that fills most of the table's width."""
    rows = [(row, line) for row, line in numbered_rows if "".join(row).strip()]
    if not rows:
        raise InputError(f"{label} has no header. Put the column names in its first row.")
    width = statistics.mode(len(row) for row, _ in reversed(rows))
    used = sum(any(row[at].strip() for row, _ in rows if len(row) == width) for at in range(width))
    filled = (sum(bool(cell.strip()) for cell in row) for row, _ in rows)
    at = next((at for at, cells in enumerate(filled) if cells > used / 2), 0)
    header, line = [cell.strip() for cell in rows[at][0]], rows[at][1]
    if len(header) > 2 and sum(is_score(cell) for cell in header) > max(2, len(header) / 2):
        raise InputError(
            f"{label}: line {line} holds scores where the column names should be. "
            "Add a header row that names the items."
        )
    following = [row for row, _ in rows[at + 1 :]]
    # R's write.table leaves the column of row names out of the header.
    if len(header) == width - 1 and following and all(len(row) == width for row in following):
        header.insert(0 if any(row[-1].strip() for row in following) else width, "")
    names = tuple(name or f"column {number}" for number, name in enumerate(header, 1))
    check_distinct(names, label)
    unnamed = tuple(name for name, given in zip(names, header, strict=True) if not given)
    return Header(line, names, unnamed, tuple(row for row in following if len(row) == len(names)))
