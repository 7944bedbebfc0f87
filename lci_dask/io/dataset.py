"""A DATASET: a run whose `data` folder holds scored responses as Parquet chunks."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lci_dask.io.source import Source
from lci_dask.io.storage import reading
from lci_dask.io.tables import from_parquet, to_parquet
from lci_dask.responses.arrays import Integers, Words
from lci_dask.responses.chunk import Rows


def chunk_table(design: Mapping[str, Any], items: Mapping[str, pa.Array]) -> pa.Table:
    """The design's columns are marked as a pandas index, so readers do not take them for items."""
    table = pa.table({**design, **items})
    if not design:
        return table
    index = table.select(list(design)).slice(0, 0).to_pandas().set_index(list(design))
    marks = pa.Schema.from_pandas(index, preserve_index=True).pandas_metadata
    return table.replace_schema_metadata({"pandas": json.dumps(marks)})


def chunk_file(table: pa.Table, items: Sequence[str]) -> bytes:
    """Of a table whose last columns are these items."""
    design = {name: table[name] for name in table.column_names[: -len(items)]}
    return to_parquet(
        chunk_table(design, {name: table[name] for name in items}),
        # Twice as fast to write as the default, which looks every score up in a dictionary.
        use_dictionary=False,
        column_encoding=dict.fromkeys(items, "DELTA_BINARY_PACKED"),
        # Packed scores do not compress, and their range says nothing.
        compression=dict.fromkeys(design, "snappy") | dict.fromkeys(items, "none"),
        write_statistics=list(design),
        write_batch_size=16_384,
    )


def item_columns(rows: Rows, items: Integers, names: Sequence[str]) -> dict[str, pa.Array]:
    """1 is right, 0 is wrong, and null was not presented."""
    answered, correct, columns = _by_byte(rows.answered), _by_byte(rows.correct), {}
    for item, name in zip(items.tolist(), names, strict=True):
        byte, bit = divmod(item, 8)
        valid = np.packbits(answered[byte] & (1 << bit), bitorder="little")
        scores = (correct[byte] & (1 << bit)) != 0
        buffers = [pa.py_buffer(valid), pa.py_buffer(scores)]
        columns[name] = pa.Array.from_buffers(pa.int8(), len(rows), buffers)
    return columns


def _by_byte(words: Words) -> np.ndarray:
    return np.ascontiguousarray(words.view(np.uint8).T)


def side_table(source: Source, name: str, column: str) -> pd.DataFrame | None:
    """A table that the source's data set keeps beside the responses, if it has this column."""
    if source.run is None or not (place := source.run / f"{name}.parquet").exists():
        return None
    with reading(place, "Parquet", pa.ArrowException):
        content = place.read()
        names = pq.read_metadata(pa.BufferReader(content)).schema.names
        return from_parquet(content) if column in names else None
