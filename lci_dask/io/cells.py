"""A batch's responses as small numbers, whether they came as columns or as one string a row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lci_dask.errors import InputError
from lci_dask.io.arrow import as_text, characters, coded_quickly, is_ascii
from lci_dask.io.source import Batch
from lci_dask.responses.arrays import Integers

MAX_CODES = 60_000
_ASCII = ("", *map(chr, range(1, 128)))


@dataclass(frozen=True)
class Cells:
    """Cell c of row r has `codes[starts[r] + c * stride]`, and is blank from `lengths[r]` on."""

    vocabulary: tuple[str, ...]  # the first is the blank
    codes: np.ndarray
    starts: Integers
    lengths: Integers
    stride: int = 1

    @classmethod
    def of_columns(cls, batch: Batch, names: Sequence[str]) -> "Cells":
        # An odd number of cache lines, so that the columns do not compete for the same ones.
        stride = len(batch) // 64 * 64 + 96
        vocabulary, codes = {"": 0}, np.empty((len(names), stride), np.uint16)
        for at, name in enumerate(names):
            cells, places = coded_quickly(
                batch.columns[name] if batch.block is None else pa.array(batch.block[:, at])
            )
            own = [vocabulary.setdefault(cell, len(vocabulary)) for cell in cells]
            if len(vocabulary) > MAX_CODES:
                raise InputError(
                    f"{batch.origin}: column {name!r} takes the number of different codes past "
                    f"{MAX_CODES:,}, the limit. If it is no item, use --exclude or --items."
                )
            np.array(own, np.uint16).take(places, out=codes[at, : len(batch)], mode="clip")
        starts, lengths = np.arange(len(batch)), np.full(len(batch), len(names))
        return cls(tuple(vocabulary), codes.ravel(), starts, lengths, stride)

    @classmethod
    def of_strings(cls, strings: pa.Array) -> "Cells":
        if not (pa.types.is_string(strings.type) or pa.types.is_large_string(strings.type)):
            strings = pa.array(list(map(as_text, strings.to_pylist())), pa.string())
        strings = strings.cast(pa.string()).fill_null("")
        if is_ascii(strings):
            content, edges = characters(strings)
            return cls(_ASCII, content, edges[:-1].astype(np.int64), np.diff(edges).astype(int))
        texts = strings.to_pylist()
        points = np.frombuffer(("\0" + "".join(texts)).encode("utf-32-le"), np.uint32)
        distinct, codes = np.unique(points, return_inverse=True)
        lengths = np.array(list(map(len, texts)), np.int64)
        starts = 1 + lengths.cumsum() - lengths
        return cls(("", *map(chr, distinct[1:].tolist())), codes.astype(np.uint16), starts, lengths)

    def column(self, rows: Integers, cell: int) -> Integers:
        """These rows' codes for one cell."""
        within, codes = cell < self.lengths[rows], np.zeros(len(rows), np.int64)
        codes[within] = self.codes[self.starts[rows[within]] + cell * self.stride]
        return codes

    def row(self, row: int) -> list[str]:
        codes = self.codes[self.starts[row] :: self.stride][: self.lengths[row]]
        return [self.vocabulary[code] for code in codes.tolist()]
