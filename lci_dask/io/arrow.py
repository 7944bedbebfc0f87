"""Arrow columns of any type, seen as text or as codes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from lci_dask.responses.arrays import Bytes, Flags, Integers

_NARROW = 64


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


def coded_quickly(column: pa.Array) -> tuple[list[str], Integers]:
    """As `coded`, but some of the cells may not occur.

    One character or a small number, as most responses are, is its own place without hashing.
    """
    spell: Callable[[int], str]
    values: np.ndarray
    if pa.types.is_signed_integer(column.type) and len(column):
        (values, blank), spell = integers(column), str
        low, high = int(values.min()), int(values.max())
    elif pa.types.is_string(column.type) and len(column) and not column.null_count:
        content, edges = characters(column)
        values, lengths, spell, blank = content[edges[0] :], np.diff(edges), chr, None
        if lengths.max() != 1:
            return coded(column)
        low, high = int(values.min()), int(values.max())
        if len(values) < len(column):
            values, blank = content.take(edges[:-1], mode="clip"), lengths == 0
    else:
        return coded(column)
    if high - low > _NARROW:
        return coded(column)
    places: np.ndarray = (values - low).astype(np.uint8, copy=False)
    if blank is not None:
        places = np.maximum(places, blank * np.uint8(high - low + 1))
    return [*map(spell, range(low, high + 1)), ""], places


def integers(column: pa.Array) -> tuple[np.ndarray, Flags | None]:
    """An integer column with 0 for a null, and where its nulls are, if it has any.

    Arrow would widen it to doubles, and its `fill_null` is ten times as slow as this.
    """
    if not column.null_count:
        return column.to_numpy(), None
    (validity, content), start, stop = column.buffers(), column.offset, column.offset + len(column)
    bits = np.frombuffer(validity, np.uint8, -(-stop // 8))
    present = np.unpackbits(bits, bitorder="little")[start:stop].view(np.bool_)
    values = np.frombuffer(content, column.type.to_pandas_dtype(), stop)[start:]
    return values * present, ~present


def characters(strings: pa.Array) -> tuple[Bytes, Integers]:
    """The bytes of a `pa.string()` array, and the (rows + 1,) offsets of its cells in them."""
    _, offsets, content = strings.buffers()
    edges = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    return np.frombuffer(content or b"", np.uint8)[: edges[-1]], edges


def is_ascii(strings: pa.Array) -> bool:
    return not len(strings) or bool(characters(strings)[0].max(initial=0) < 128)
