"""Delimited text, compressed or not. Every cell is read as text and left to the scoring step."""

import codecs
import csv
import hashlib
import io
import statistics
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from lzma import LZMAError
from typing import Any

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.csv

from lci_dask.errors import InputError
from lci_dask.io.codes import is_score
from lci_dask.io.source import (
    HEAD_ROWS,
    Batch,
    Source,
    Wanted,
    check_distinct,
    check_same_columns,
)
from lci_dask.io.storage import Place, reading

_SAMPLE_BYTES = 1 << 17
MAX_LINE_BYTES = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp932"]
_FAULTS = (pa.ArrowException, csv.Error, zlib.error, LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class TextFile:
    place: Place
    encoding: str
    delimiter: str
    skipped_lines: int  # up to and including the header
    names: tuple[str, ...]
    unnamed: tuple[str, ...]
    first_rows: tuple[list[str], ...]

    def head(self) -> dict[str, list[str]]:
        return {name: [row[at] for row in self.first_rows] for at, name in enumerate(self.names)}


def open_text(root: Place, files: Sequence[Place], encoding: str | None) -> Source:
    layouts = [inspect(place, encoding) for place in files]
    check_same_columns((layout.place.label, layout.names) for layout in layouts)
    first = layouts[0]
    stamps = repr([(place.path.removeprefix(root.path), place.stamp()) for place in files])
    return Source(
        label=root.label,
        names=first.names,
        head=first.head,
        pieces=lambda _rows: [partial(read, layout) for layout in layouts],
        fingerprint=lambda: hashlib.sha256(stamps.encode()).hexdigest(),
        not_items=dict.fromkeys(first.unnamed, "it has no name"),
        files=tuple(files),
    )


def inspect(place: Place, encoding: str | None = None) -> TextFile:
    """Find the encoding, the delimiter and the header row from the start of the file."""
    with reading(place, "delimited text", *_FAULTS):
        with place.fs.open(place.path, "rb", compression="infer") as file:
            sample = file.read(_SAMPLE_BYTES)
            sample += (rest := file.readline(MAX_LINE_BYTES))
            # In little-endian UTF-16 a zero byte completes the newline.
            sample += b"\0" * (len(sample) % 2 and file.read(1) == b"\0")
        if len(rest) == MAX_LINE_BYTES and b"\r" not in rest:
            raise InputError(
                f"{place.label} has a line of over {MAX_LINE_BYTES:,} bytes, the limit."
            )
        encoding = _checked(encoding) if encoding else _encoding_of(sample, place)
        lines = io.StringIO(sample.decode(encoding).removeprefix("\ufeff"), newline="").readlines()
        if not any(line.strip() for line in lines):
            raise InputError(f"{place.label} is empty. Give a file with a header and rows.")
        body = "".join([line for line in lines[:50] if line.strip()][-20:])
        dialect = clevercsv.Sniffer().sniff(body, delimiters=[",", ";", "\t", "|", " "])
        delimiter = (dialect and dialect.delimiter) or ","
        reader = csv.reader(lines, delimiter=delimiter)
        rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    return _with_header(place, encoding, delimiter, [r for r in rows if "".join(r[0]).strip()])


def _checked(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"encoding {encoding!r} is unknown. Try utf-8 or latin-1.") from None


def _encoding_of(sample: bytes, place: Place) -> str:
    match = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=0.6).best()
    if match is None:
        raise InputError(
            f"{place.label} is not text in a known encoding. Give Parquet (named *.parquet) or "
            "CSV, or name the encoding with --encoding."
        )
    return match.encoding


def _with_header(
    place: Place, encoding: str, delimiter: str, rows: list[tuple[list[str], int]]
) -> TextFile:
    """The header is the first row that fills most of the table's width."""
    if not rows:
        raise InputError(f"{place.label} has no header. Put the column names in its first row.")
    width = statistics.mode(len(row) for row, _ in reversed(rows))
    used = sum(any(row[at].strip() for row, _ in rows if len(row) == width) for at in range(width))
    filled = (sum(bool(cell.strip()) for cell in row) for row, _ in rows)
    at = next((at for at, cells in enumerate(filled) if cells > used / 2), 0)
    header, line = [cell.strip() for cell in rows[at][0]], rows[at][1]
    if len(header) > 2 and sum(is_score(cell) for cell in header) > max(2, len(header) / 2):
        raise InputError(
            f"{place.label}: line {line} holds scores where the column names should be. "
            "Add a header row that names the items."
        )
    following = [row for row, _ in rows[at + 1 :]]
    # R's write.table leaves the column of row names out of the header.
    if len(header) == width - 1 and following and all(len(row) == width for row in following):
        header.insert(0 if any(row[-1].strip() for row in following) else width, "")
    names = tuple(name or f"column {number}" for number, name in enumerate(header, 1))
    check_distinct(names, place.label)
    unnamed = tuple(name for name, given in zip(names, header, strict=True) if not given)
    whole = tuple(row for row in following if len(row) == len(names))
    return TextFile(place, encoding, delimiter, line, names, unnamed, whole)


def read(layout: TextFile, wanted: Wanted) -> Iterator[Batch]:
    place, first_row, ragged = layout.place, 0, []

    def judge(row: Any) -> str:
        if row.text.strip(layout.delimiter + ' \t\x1a"'):
            ragged.append(row)
            return "error"
        return "skip"

    types = dict.fromkeys(wanted.others, pa.string())
    types |= dict.fromkeys(wanted.items, pa.dictionary(pa.int32(), pa.string()))
    with (
        reading(place, f"{layout.encoding} text; --encoding names another", *_FAULTS),
        place.fs.open(place.path, "rb", compression="infer") as file,
    ):
        try:
            for batch in pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=2 * MAX_LINE_BYTES,
                    encoding=layout.encoding,
                    skip_rows=layout.skipped_lines,
                    column_names=layout.names,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=judge
                ),
                pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types)),
            ):
                yield Batch(place.label, first_row, dict(zip(types, batch.columns, strict=True)))
                first_row += len(batch)
        except pa.ArrowInvalid:
            if ragged:
                raise InputError(
                    f"{place.label}: line {ragged[0].number} has {ragged[0].actual_columns} cells "
                    f"where the header has {len(layout.names)}: {ragged[0].text[:60]!r}. If the "
                    "file is truncated, export it again; otherwise mend or remove that line."
                ) from None
            if first_row or layout.first_rows:
                raise
