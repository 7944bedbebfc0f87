"""What every reader offers: column names, a look at the first rows, and batches in pieces."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from lci_dask.errors import InputError, listed
from lci_dask.io.storage import Place
from lci_dask.responses.arrays import Integers

HEAD_ROWS = 200


@dataclass(frozen=True)
class Batch:
    origin: str  # the file, for messages
    first_row: int  # within it, from 0
    columns: Mapping[str, pa.Array]
    # A caller's matrix of numbers: the items as it lies in memory, in place of their columns.
    block: np.ndarray | None = None
    # Where a piece starts within its file, `first_row` is within the piece and this adds the rest.
    rows_before: Callable[[], int] = int
    taken: Integers | None = None  # the rows that a filter left
    parts: tuple["Batch", ...] = ()  # that it was joined from

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())) if self.block is None else self.block)

    def take(self, rows: Integers) -> "Batch":
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            block=None if self.block is None else self.block[rows],
            taken=rows if self.taken is None else self.taken[rows],
        )

    def locate(self, row: int) -> tuple[str, int]:
        """The file, and the row within it from 1, for a message."""
        own = row if self.taken is None else int(self.taken[row])
        for part in self.parts:
            if own < len(part):
                return part.locate(own)
            own -= len(part)
        return self.origin, self.rows_before() + self.first_row + own + 1

    def refuse(self, name: str, row: int, rule: str) -> NoReturn:
        value = self.columns[name][row].as_py()
        shown = value[:60] if isinstance(value, str) else value
        seen = "is blank" if value in (None, "") else f"has the value {shown!r}"
        origin, number = self.locate(row)
        raise InputError(f"{origin}: column {name!r} {seen} in row {number:,}: {rule}.")


@dataclass(frozen=True)
class Wanted:
    items: tuple[str, ...]
    others: tuple[str, ...]


# A piece is read by one task, and yields its batches in order.
Piece = Callable[[Wanted], Iterator[Batch]]


@dataclass(frozen=True)
class Source:
    label: str
    names: tuple[str, ...]
    head: Callable[[], Mapping[str, Sequence[object]]]  # each column's first rows
    pieces: Callable[[int], Sequence[Piece]]  # of about so many rows, where the format allows
    fingerprint: Callable[[], str]
    n_rows: int | None = None  # where it is known without reading
    not_items: Mapping[str, str] = field(default_factory=dict)  # columns, with the reason
    files: tuple[Place, ...] = ()
    in_memory: bool = False
    collection: Any = None  # a Dask DataFrame, whose partitions are the pieces
    notes: tuple[str, ...] = ()
    ordered: bool = True  # whether its columns' order is the test's
    run: Place | None = None  # the data set that it is the `data` of


def first_cells(
    names: tuple[str, ...], read: Callable[[Wanted, int], Iterable[Batch]]
) -> dict[str, list[object]]:
    """A source's `head`, from a reader that is told how many rows to put in a batch."""
    cells: dict[str, list[object]] = {name: [] for name in names}
    for batch in read(Wanted((), names), HEAD_ROWS):
        for name, column in batch.columns.items():
            cells[name] += column.to_pylist()
        if len(cells[names[0]]) >= HEAD_ROWS:
            break
    return {name: values[:HEAD_ROWS] for name, values in cells.items()}


def stamped(root: Place, files: Sequence[Place]) -> Callable[[], str]:
    """The fingerprint of files that have no footer to tell what they hold."""
    stamps = repr([(place.path.removeprefix(root.path), place.stamp()) for place in files])
    return hashlib.sha256(stamps.encode()).hexdigest


def check_distinct(names: Sequence[str], label: str) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"{label}: several columns are named {listed(repeated)}. Rename them.")


def check_same_columns(files: Iterable[tuple[str, Sequence[str]]]) -> None:
    """Each of the (label, names) must have the first one's columns, in any order."""
    (first, expected), *rest = files
    for label, names in rest:
        lacking = [name for name in expected if name not in set(names)] if names != expected else []
        extra = [name for name in names if name not in set(expected)] if names != expected else []
        if lacking or extra:
            faults = [f"lacks {listed(lacking)}"] * bool(lacking) + [
                f"adds {listed(extra)}"
            ] * bool(extra)
            raise InputError(
                f"{label} has different columns from {first}: it {' and '.join(faults)}. "
                "Give every file the same columns, or move this one out of the folder."
            )
