"""Data that a Python caller holds: NumPy arrays, and pandas or Dask DataFrames."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lci_dask.errors import InputError
from lci_dask.io.source import HEAD_ROWS, Batch, Piece, Source, Wanted, check_distinct

_BLOCK_CELLS = 250_000
_COLUMN_ROWS = 32_768


def open_array(array: np.ndarray) -> Source:
    """Its columns are named X1, X2 and so on."""
    if array.ndim != 2:
        raise InputError(f"the array has shape {array.shape}. Give one of (examinees, items).")
    names = [f"X{number}" for number in range(1, array.shape[1] + 1)]
    return open_frame(pd.DataFrame(array, columns=names, copy=False), "the array")


def open_frame(frame: pd.DataFrame, label: str = "the DataFrame") -> Source:
    names = tuple(map(str, frame.columns))
    check_distinct(names, label)

    def pieces(rows: int) -> list[Piece]:
        starts = range(0, len(frame), rows)
        return [partial(read_frame, frame.iloc[at : at + rows], label, at) for at in starts]

    def fingerprint() -> str:
        hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
        return hashlib.sha256(repr(names).encode() + hashes.tobytes()).hexdigest()

    def head() -> dict[str, Any]:
        return dict(zip(names, frame.iloc[:HEAD_ROWS].to_numpy(object).T, strict=True))

    return Source(label, names, head, pieces, fingerprint, len(frame), in_memory=True)


def open_table(table: pa.Table, label: str, fingerprint: Callable[[], str]) -> Source:
    """What a reader that cannot stream has put together."""

    def pieces(rows: int) -> list[Piece]:
        starts = range(0, len(table), rows)
        return [partial(_read_table, table.slice(at, rows), label, at) for at in starts]

    head, names = table.slice(0, HEAD_ROWS).to_pydict, tuple(table.column_names)
    return Source(label, names, head, pieces, fingerprint, len(table), in_memory=True)


def _read_table(table: pa.Table, label: str, first_row: int, wanted: Wanted) -> Iterator[Batch]:
    names = list(dict.fromkeys((*wanted.items, *wanted.others)))
    for batch in table.select(names).to_batches(_COLUMN_ROWS):
        yield Batch(label, first_row, dict(zip(names, batch.columns, strict=True)))
        first_row += len(batch)


def open_dask_frame(frame: Any) -> Source:
    first = open_frame(frame.partitions[0].head(HEAD_ROWS, npartitions=-1), "the Dask DataFrame")

    def fingerprint() -> str:
        # A collection's name hashes the paths that it reads, not what they hold.
        digests = frame.map_partitions(_digest, meta=(None, object)).compute()
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    return replace(first, fingerprint=fingerprint, n_rows=None, in_memory=False, collection=frame)


def _digest(frame: pd.DataFrame) -> pd.Series:
    return pd.Series([open_frame(frame).fingerprint()], dtype=object)


def read_frame(frame: pd.DataFrame, label: str, first_row: int, wanted: Wanted) -> Iterator[Batch]:
    places = {str(name): place for place, name in enumerate(frame.columns)}
    chosen = [places[name] for name in wanted.items]
    items = frame if chosen == list(range(len(places))) else frame.iloc[:, chosen]
    kinds = set(items.dtypes)
    plain = len(kinds) == 1 and all(isinstance(k, np.dtype) and k.kind in "biuf" for k in kinds)
    block = items.to_numpy() if plain else None
    names = wanted.others if plain else (*wanted.items, *wanted.others)
    height = max(1, _BLOCK_CELLS // len(chosen)) if plain else _COLUMN_ROWS
    for start in range(0, len(frame), height):
        rows = slice(start, start + height)
        columns = {name: _as_arrow(frame.iloc[rows, places[name]]) for name in names}
        yield Batch(label, first_row + start, columns, None if block is None else block[rows])


def _as_arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == object or column.dtype.kind == "c":
        column = column.astype("string")
    # Arrow asks a Series for attributes, which pandas then looks for in a large index.
    array = pa.array(column.reset_index(drop=True), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
