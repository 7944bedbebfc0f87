"""A text file as lines: its encoding, its first lines, and runs of lines for workers to read."""

import codecs
import io
import zipfile
import zlib
from dataclasses import dataclass
from itertools import pairwise
from lzma import LZMAError
from typing import Any

import numpy as np
import pyarrow as pa
from fsspec.utils import infer_compression

from lci_dask.errors import InputError
from lci_dask.io.storage import Place, reading

MAX_LINE_BYTES = 1 << 20
SPAN_BYTES = 1 << 24
# A smaller file is still cut in a few, to share it out.
_LEAST_SPAN_BYTES, _FEW_SPANS = 1 << 20, 4
FAULTS = (pa.ArrowException, zlib.error, LZMAError, zipfile.BadZipFile)
_SAMPLE_BYTES = 1 << 17
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp932"]
# In these, a byte below 128 is always its ASCII character.
_BYTEWISE = {"ascii", "utf-8", "utf-8-sig", "cp1252", "iso8859-1", "iso8859-15"}


def line_too_long(place: Place) -> InputError:
    return InputError(
        f"{place.label} has a line of over {MAX_LINE_BYTES:,} bytes, the limit. Look for a quote "
        "that is never closed, and check that examinees are rows."
    )


def first_lines(place: Place, encoding: str | None, whole: bool = False) -> tuple[str, list[str]]:
    """The encoding, and the whole lines at the start of the file, or of all of a small one."""
    with reading(place, "text", *FAULTS):
        with place.fs.open(place.path, "rb", compression="infer") as file:
            sample = file.read(4 * MAX_LINE_BYTES if whole else _SAMPLE_BYTES)
            sample += (rest := file.readline(MAX_LINE_BYTES))
            # In little-endian UTF-16 a zero byte completes the newline.
            sample += b"\0" * (len(sample) % 2 and file.read(1) == b"\0")
        if len(rest) == MAX_LINE_BYTES and b"\r" not in rest:
            raise line_too_long(place)
        encoding = _checked(encoding or _encoding_of(sample, place))
        lines = io.StringIO(sample.decode(encoding).removeprefix("\ufeff"), newline="").readlines()
    if not any(line.strip() for line in lines):
        raise InputError(f"{place.label} is empty. Give a file with a header and rows.")
    return encoding, lines


def _checked(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"encoding {encoding!r} is unknown. Try utf-8 or latin-1.") from None


def _encoding_of(sample: bytes, place: Place) -> str:
    import charset_normalizer

    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=0.6)
    # Text in another encoding is hardly ever valid UTF-8, however unlike a language it looks.
    match = max(matches, key=lambda each: each.encoding == "utf_8", default=None)
    if match is None:
        raise InputError(
            f"{place.label} is not text in a known encoding. Give Parquet (named *.parquet) or "
            "CSV, or name the encoding with --encoding."
        )
    return match.encoding


@dataclass(frozen=True)
class Span:
    """Whole lines of a file."""

    place: Place
    start: int = 0
    stop: int | None = None  # None for a file that can only be streamed from its start

    def open(self) -> Any:
        place = self.place
        if self.stop is None:
            return place.fs.open(place.path, "rb", compression="infer")
        if not place.is_local:
            return pa.BufferReader(place.fs.cat_file(place.path, self.start, self.stop))
        return pa.OSFile(place.path).get_stream(self.start, self.stop - self.start)

    def lines_before(self) -> int:
        """This reads all that comes before, so it is only for messages."""
        edges = pairwise([*range(0, self.start, SPAN_BYTES), self.start])
        return sum(self.place.fs.cat_file(self.place.path, *edge).count(b"\n") for edge in edges)


def spans_of(place: Place, encoding: str) -> list[Span]:
    size = place.stamp()[0]
    step = min(SPAN_BYTES, max(_LEAST_SPAN_BYTES, size // _FEW_SPANS + 1))
    if size <= step or encoding not in _BYTEWISE or infer_compression(place.path):
        return [Span(place)]
    with reading(place, "text"), place.fs.open(place.path, "rb", block_size=_SAMPLE_BYTES) as file:
        found = (_row_start(file, offset) for offset in range(step, size, step))
        edges = list(pairwise(sorted({0, size, *filter(None, found)})))
    if max(stop - start for start, stop in edges) > 4 * SPAN_BYTES:
        return [Span(place)]
    return [Span(place, *edge) for edge in edges]


def _row_start(file: Any, offset: int) -> int | None:
    """The start of the next line, unless that may lie within a quoted cell."""
    file.seek(offset)
    skipped = file.readline(_SAMPLE_BYTES)
    ahead = file.read(MAX_LINE_BYTES)
    if not (ahead and skipped.endswith(b"\n")):
        return None
    # Such a cell would end on a line with an unpaired quote.
    if b'"' in ahead:
        text = np.frombuffer(ahead if file.read(1) else ahead + b"\n", np.uint8)
        quotes, ends = (np.flatnonzero(text == ord(mark)) for mark in '"\n')
        if (np.searchsorted(quotes, ends) % 2).any():
            return None
    return offset + len(skipped)
