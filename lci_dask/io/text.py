"""Delimited text, compressed or not. Every cell is read as text and left to the scoring step."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from lci_dask.errors import InputError
from lci_dask.io.arrow import is_ascii
from lci_dask.io.header import Header, find_header
from lci_dask.io.joining import read_together
from lci_dask.io.lending import lent
from lci_dask.io.lines import FAULTS, MAX_LINE_BYTES, Span, first_lines, line_too_long, spans_of
from lci_dask.io.source import HEAD_ROWS, Batch, Piece, Source, Wanted, check_same_columns, stamped
from lci_dask.io.storage import Place, reading

_DIALECT_CHARACTERS = 20_000
# Small files go to one task until they hold this much.
_RUN_BYTES = 1 << 21


@dataclass(frozen=True)
class _Dialect:
    encoding: str
    delimiter: str
    header: Header


def open_text(
    root: Place, files: Sequence[Place], encoding: str | None, delimiter: str | None, whole: bool
) -> Source:
    dialects = list(zip(files, _dialects(files, encoding, delimiter, whole), strict=True))
    check_same_columns((place.label, dialect.header.names) for place, dialect in dialects)
    header = dialects[0][1].header

    def pieces(_rows: int) -> list[Piece]:
        runs: list[list[Piece]] = []
        held = _RUN_BYTES
        for place, dialect in dialects:
            for span in spans_of(place, dialect.encoding):
                if held >= _RUN_BYTES or span.stop is not None:
                    runs.append([])
                    held = 0
                runs[-1].append(partial(_read, _for_workers(dialect), span))
                held += place.stamp()[0] if span.stop is None else _RUN_BYTES
        return [partial(read_together, run) for run in runs]

    return Source(
        label=root.label,
        names=header.names,
        head=header.head,
        pieces=pieces,
        fingerprint=stamped(root, files),
        not_items=header.not_items(),
        files=tuple(files),
    )


def _for_workers(dialect: _Dialect) -> _Dialect:
    header = dialect.header
    return replace(dialect, header=replace(header, first_rows=header.first_rows[:1]))


def _dialects(
    files: Sequence[Place], encoding: str | None, delimiter: str | None, whole: bool
) -> Iterator[_Dialect]:
    """Inspecting a small file takes longer than reading it, so files with one header share that."""
    dialect, opening = None, list[str]()
    for place in files:
        found, lines = first_lines(place, encoding, whole)
        if dialect and dialect.header.first_rows and lines[: len(opening)] == opening:
            yield _Dialect(found, dialect.delimiter, replace(dialect.header, first_rows=()))
        else:
            yield (dialect := _inspect(place, found, lines, delimiter))
            opening = lines[: dialect.header.line]


def _inspect(place: Place, encoding: str, lines: list[str], delimiter: str | None) -> _Dialect:
    with reading(place, "delimited text", csv.Error):
        delimiter = delimiter or _delimiter_of(lines)
        reader = csv.reader(lines, delimiter=delimiter)
        rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    return _Dialect(encoding, delimiter, find_header(place.label, rows))


def _delimiter_of(lines: list[str]) -> str:
    # It takes a quarter of a second to import.
    import clevercsv

    body = [line.replace("\0", "") for line in lines[:50] if line.strip()][-20:]
    enough = max(2, _DIALECT_CHARACTERS // max(map(len, body), default=1))
    marks = [",", ";", "\t", "|", " "]
    dialect = clevercsv.Sniffer().sniff("".join(body[-enough:]), delimiters=marks)
    return str((dialect and dialect.delimiter) or ",")


def _read(dialect: _Dialect, span: Span, wanted: Wanted) -> Iterator[Batch]:
    types = dict.fromkeys((*wanted.others, *wanted.items), pa.string())
    first_row = 0

    def rows_before() -> int:
        """Empty lines and cells of several lines are why all before must be parsed."""
        earlier = (
            each for each in spans_of(span.place, dialect.encoding) if each.start < span.start
        )
        return sum(len(batch) for each in earlier for batch in _read(dialect, each, wanted))

    with reading(span.place, f"{dialect.encoding} text; --encoding names another", *FAULTS):
        for batch in _regular(dialect, span, types) or _streamed(dialect, span, types):
            columns = dict(zip(types, batch.columns, strict=True))
            yield Batch(span.place.label, first_row, columns, rows_before=rows_before)
            first_row += len(batch)


def _options(dialect: _Dialect, span: Span, types: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {
        "read_options": pyarrow.csv.ReadOptions(
            use_threads=False,
            skip_rows=0 if span.start else dialect.header.line,
            column_names=dialect.header.names,
            **more,
        ),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types)
        ),
    }


def _regular(dialect: _Dialect, span: Span, types: dict[str, Any]) -> list[pa.RecordBatch] | None:
    """Twice as fast as streaming, if rows are single whole lines and need no transcoding."""
    if span.stop is None:
        return None
    try:
        table = pyarrow.csv.read_csv(
            span.open(),
            parse_options=pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
            **_options(dialect, span, types),
        )
    except pa.ArrowInvalid:
        return None
    batches: list[pa.RecordBatch] = table.combine_chunks().to_batches()
    if dialect.encoding.startswith("utf-8"):
        return batches
    texts = (column for batch in batches for column in batch.columns)
    return batches if all(map(is_ascii, texts)) else None


def _streamed(dialect: _Dialect, span: Span, types: dict[str, Any]) -> Iterator[pa.RecordBatch]:
    ragged = []

    def judge(row: Any) -> str:
        if row.text.strip(dialect.delimiter + ' \t\x1a"'):
            ragged.append(row)
            return "error"
        return "skip"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect.delimiter, newlines_in_values=True, invalid_row_handler=lent(judge)
    )
    more = {"block_size": 2 * MAX_LINE_BYTES, "encoding": dialect.encoding}
    with lent(span.open()) as file:
        try:
            yield from pyarrow.csv.open_csv(
                file, parse_options=parsing, **_options(dialect, span, types, **more)
            )
        except pa.ArrowInvalid as error:
            if ragged:
                raise InputError(
                    f"{span.place.label}: line {span.lines_before() + ragged[0].number} has "
                    f"{ragged[0].actual_columns} cells where the header has "
                    f"{len(dialect.header.names)}: {ragged[0].text[:60]!r}. If the file is "
                    "truncated, export it again; otherwise mend that line, or check --delimiter."
                ) from None
            if "straddl" in str(error):
                raise line_too_long(span.place) from None
            # A header with no rows after it, with and without its line's end.
            rowless = "Empty CSV" in str(error) or "Could not skip initial" in str(error)
            if dialect.header.first_rows or not rowless:
                raise
