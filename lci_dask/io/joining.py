"""Small files as one batch, since scoring has a cost for each batch and column."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from lci_dask.io.source import Batch, Piece, Wanted

_ENOUGH_CELLS = 1_000_000


def read_together(pieces: Sequence[Piece], wanted: Wanted) -> Iterator[Batch]:
    held: list[Batch] = []
    cells = 0
    for batch in (batch for piece in pieces for batch in piece(wanted)):
        if held and any(c.type != held[0].columns[name].type for name, c in batch.columns.items()):
            yield _joined(held)
            held, cells = [], 0
        held.append(batch)
        if (cells := cells + len(batch) * len(batch.columns)) >= _ENOUGH_CELLS:
            yield _joined(held)
            held, cells = [], 0
    if held:
        yield _joined(held)


def _joined(batches: list[Batch]) -> Batch:
    first = batches[0]
    if len(batches) == 1:
        return first
    columns = {name: pa.concat_arrays([b.columns[name] for b in batches]) for name in first.columns}
    return replace(first, columns=columns, parts=tuple(batches))
