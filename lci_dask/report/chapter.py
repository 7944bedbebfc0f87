"""A part of the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lci_dask.report.digest import Section

if TYPE_CHECKING:
    from lci_dask.report.figure import Picture


@dataclass(frozen=True)
class Chapter:
    """Its contents appear in the order of these fields."""

    title: str
    paragraphs: Sequence[str] = ()
    points: Sequence[str] = ()
    pictures: Sequence["Picture"] = ()
    tables: Sequence[Section] = ()
    # A longer table shows, and prints, this many rows until the reader asks for more.
    first_rows: int = 500

    def __bool__(self) -> bool:
        return any((self.paragraphs, self.points, self.pictures, self.tables))
