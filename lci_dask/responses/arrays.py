"""Array types, and the packing of items into bits: item j is bit j % 64 of word j // 64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]
Words = NDArray[np.uint64]
Bytes = NDArray[np.uint8]


def totals_by(labels: Integers, values: Floats, n_labels: int) -> Floats:
    return np.bincount(labels, values, n_labels).astype(np.float64, copy=False)


def pack(flags: Flags) -> Words:
    """(rows, items) flags as (rows, words)."""
    rows, items = flags.shape
    words = -(-items // 64)
    if flags.strides[0] > flags.strides[1]:
        padded = np.zeros((rows, 64 * words), np.bool_)
        padded[:, :items] = flags
        return np.packbits(padded.ravel(), bitorder="little").view(np.uint64).reshape(rows, words)
    # Columnar input is several times faster to pack as it lies than to transpose.
    packed = np.zeros((8 * words, rows), np.uint8)
    for bit in range(min(8, items)):
        columns = flags.T[bit::8].view(np.uint8)
        packed[: len(columns)] |= columns * np.uint8(1 << bit)
    return np.ascontiguousarray(packed.T).view(np.uint64)


def unpack(words: Words, items: Integers) -> Bytes:
    """The 0/1 values of the items named, (rows, len(items))."""
    flat = np.unpackbits(words.view(np.uint8).ravel(), bitorder="little")
    bits = flat.reshape(len(words), 64 * words.shape[1])
    if len(items) and (np.diff(items) == 1).all():
        return bits[:, items[0] : items[-1] + 1]
    return bits.take(items, axis=1)


def mask_of(items: Integers, n_words: int) -> Words:
    """The (n_words,) mask with the bits of these items set."""
    flags = np.zeros(64 * n_words, np.bool_)
    flags[items] = True
    return np.packbits(flags, bitorder="little").view(np.uint64)


def items_of(mask: Words) -> Integers:
    """The items whose bits are set in a (words,) mask."""
    return np.unpackbits(mask.view(np.uint8), bitorder="little").nonzero()[0]
