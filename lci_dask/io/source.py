"""What every reader offers: column names, a look at the first rows, and batches in pieces."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from lci_dask.errors import InputError, listed
from lci_dask.io.storage import Place

HEAD_ROWS = 200


@dataclass(frozen=True)
class Batch:
    origin: str  # the file, for messages
    first_row: int  # within it, from 0
    columns: Mapping[str, pa.Array]
    # A caller's matrix of numbers: the items as it lies in memory, in place of their columns.
    block: np.ndarray | None = None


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


def check_distinct(names: Sequence[str], label: str) -> None:
    if len(set(names)) < len(names):
        repeated = dict.fromkeys(name for name in names if names.count(name) > 1)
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
