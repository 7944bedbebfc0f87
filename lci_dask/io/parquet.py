"""Parquet files, alone or in a folder that may be partitioned."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from lci_dask.io.joining import read_together
from lci_dask.io.source import (
    HEAD_ROWS,
    Batch,
    Piece,
    Source,
    Wanted,
    check_distinct,
    check_same_columns,
    first_cells,
)
from lci_dask.io.storage import Place, reading

_BATCH_CELLS = 3_000_000
_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class _Footer:
    place: Place
    names: tuple[str, ...]
    index_names: tuple[str, ...]  # what pandas wrote of a DataFrame's index
    row_groups: tuple[int, ...]  # their sizes
    partition: Mapping[str, str | None]  # columns that the path spells out
    digest: str


@dataclass(frozen=True)
class _Span:
    """Consecutive row groups of one file."""

    place: Place
    partition: Mapping[str, str | None]
    row_groups: range
    first_row: int


def open_parquet(root: Place, files: Sequence[Place]) -> Source:
    # Behind a URL each footer is a round trip; on disk, threads would only contend.
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        footers = list((map if root.is_local else pool.map)(partial(_read_footer, root), files))
    check_same_columns((footer.place.label, footer.names) for footer in footers)
    first = footers[0]
    not_items = dict.fromkeys(first.partition, "it partitions the folder")
    not_items |= dict.fromkeys(first.index_names, "it is a DataFrame's index")

    def head() -> dict[str, list[object]]:
        spans = [spans[0] for spans in _plan(footers, 1)[:HEAD_ROWS]]
        return first_cells(first.names, partial(_read, spans))

    return Source(
        label=root.label,
        names=first.names,
        head=head,
        pieces=lambda rows: [_piece(spans) for spans in _plan(footers, rows)],
        fingerprint=lambda: hashlib.sha256("".join(f.digest for f in footers).encode()).hexdigest(),
        n_rows=sum(sum(footer.row_groups) for footer in footers),
        not_items=not_items,
        files=tuple(files),
    )


@contextmanager
def _opened(place: Place) -> Iterator[pq.ParquetFile]:
    with (
        reading(place, "Parquet", pa.ArrowException),
        pa.OSFile(place.path) if place.is_local else place.fs.open(place.path, "rb") as file,
    ):
        # Buffered, so that a giant row group is streamed and not loaded whole.
        yield pq.ParquetFile(
            file, buffer_size=1 << 18, pre_buffer=False, page_checksum_verification=True
        )


def _read_footer(root: Place, place: Place) -> _Footer:
    with _opened(place) as file:
        metadata, schema = file.metadata, file.schema_arrow
        sink = pa.BufferOutputStream()
        metadata.write_metadata_file(sink)
    check_distinct(schema.names, place.label)
    relative = place.path.removeprefix(root.path)
    pairs = (folder.split("=", 1) for folder in relative.split("/")[:-1] if "=" in folder)
    partition = {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
        if unquote(key) not in schema.names
    }
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    stamp = repr((relative, place.stamp())).encode()
    return _Footer(
        place,
        (*schema.names, *partition),
        tuple(name for name in index if isinstance(name, str)),
        tuple(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)),
        partition,
        hashlib.sha256(stamp + sink.getvalue().to_pybytes()).hexdigest(),
    )


def _plan(footers: Sequence[_Footer], rows: int) -> list[list[_Span]]:
    """Runs of row groups with at least `rows` rows each, but for the last."""
    pieces: list[list[_Span]] = [[]]
    held = 0
    for footer in footers:
        start = first_row = next_row = 0
        for stop, size in enumerate(footer.row_groups, 1):
            held, next_row = held + size, next_row + size
            if next_row > first_row and (held >= rows or stop == len(footer.row_groups)):
                pieces[-1].append(
                    _Span(footer.place, footer.partition, range(start, stop), first_row)
                )
                start, first_row = stop, next_row
            if held >= rows:
                pieces.append([])
                held = 0
    return [spans for spans in pieces if spans]


def _piece(spans: list[_Span]) -> Piece:
    return partial(read_together, [partial(_read, [span]) for span in spans])


def _read(spans: list[_Span], wanted: Wanted, batch_rows: int | None = None) -> Iterator[Batch]:
    names = (*wanted.items, *wanted.others)
    batch_rows = batch_rows or max(1024, _BATCH_CELLS // len(names))
    for span in spans:
        stored = [name for name in dict.fromkeys(names) if name not in span.partition]
        first_row = span.first_row
        with _opened(span.place) as file:
            for batch in file.iter_batches(
                batch_rows, list(span.row_groups), stored, use_threads=False
            ):
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                for name in span.partition.keys() & set(names):
                    columns[name] = pa.repeat(
                        pa.scalar(span.partition[name], pa.string()), len(batch)
                    )
                yield Batch(span.place.label, first_row, columns)
                first_row += len(batch)
