"""Arrow columns of any type, seen as text or as codes."""

from typing import Any

import numpy as np
import pyarrow as pa

from lci_dask.responses.arrays import Bytes, Integers


def as_text(cell: Any) -> str:
    """A cell as it would be typed: nothing for a null, and 3 for 3.0."""
    if cell is None or cell != cell:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def coded(column: pa.Array) -> tuple[list[str], Integers]:
    """The distinct cells, of which the last is the blank, and each row's place among them."""
    if pa.types.is_nested(column.type) or pa.types.is_float16(column.type):
        column = pa.array(list(map(as_text, column.to_pylist())), pa.string())
    encoded = column.dictionary_encode()
    cells, places = [*map(as_text, encoded.dictionary.to_pylist()), ""], encoded.indices
    if places.null_count:
        places = places.cast(pa.int32()).fill_null(len(cells) - 1)
    return cells, places.to_numpy()


def characters(strings: pa.Array) -> tuple[Bytes, Integers]:
    """The bytes of a `pa.string()` array, and the (rows + 1,) offsets of its cells in them."""
    _, offsets, content = strings.buffers()
    edges = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    return np.frombuffer(content or b"", np.uint8)[: edges[-1]], edges


def is_ascii(strings: pa.Array) -> bool:
    return not len(strings) or bool(characters(strings)[0].max(initial=0) < 128)
