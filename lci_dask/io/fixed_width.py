"""Text without a header, whose columns lie at fixed places that a layout table gives."""

import io
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from lci_dask.errors import InputError
from lci_dask.io.arrow import is_ascii
from lci_dask.io.lines import FAULTS, MAX_LINE_BYTES, Span, first_lines, line_too_long, spans_of
from lci_dask.io.small_table import SmallTable
from lci_dask.io.source import HEAD_ROWS, Batch, Source, Wanted, check_distinct, stamped
from lci_dask.io.storage import Place, reading

Fields = Mapping[str, slice]


def open_fixed_width(
    root: Place, files: Sequence[Place], layout: SmallTable, encoding: str | None
) -> Source:
    fields = _fields(layout)
    starts = [first_lines(place, encoding) for place in files]
    encodings = [found for found, _ in starts]
    lines = [line.rstrip("\r\n") for line in starts[0][1][:HEAD_ROWS]]
    return Source(
        label=root.label,
        names=tuple(fields),
        head=lambda: {name: [line[part] for line in lines] for name, part in fields.items()},
        pieces=lambda _rows: [
            partial(_read, fields, found, span)
            for place, found in zip(files, encodings, strict=True)
            for span in spans_of(place, found)
        ],
        fingerprint=lambda: stamped(root, files)() + layout.source.fingerprint(),
        files=(*files, *layout.source.files),
    )


def _fields(layout: SmallTable) -> Fields:
    names = layout.texts(layout.require("name", "column", "variable"))
    check_distinct(names, layout.label)
    starts, extent = layout.numbers(layout.require("start")), layout.require("width", "end")
    ends = layout.numbers(extent) + (starts - 1 if extent == "width" else 0)
    for name, start, end in zip(names, starts, ends, strict=True):
        if not (1 <= start <= end <= MAX_LINE_BYTES and start % 1 == end % 1 == 0):
            raise InputError(
                f"{layout.label}: {name!r} runs from {start:g} to {end:g}. Give whole numbers, "
                "counting a line's first character as 1."
            )
    return {n: slice(int(a) - 1, int(b)) for n, a, b in zip(names, starts, ends, strict=True)}


def _read(fields: Fields, encoding: str, span: Span, wanted: Wanted) -> Iterator[Batch]:
    first_row, names = 0, (*wanted.items, *wanted.others)
    with (
        reading(span.place, f"{encoding} text; --encoding names another", *FAULTS),
        io.TextIOWrapper(span.open(), "utf-8-sig" if encoding == "utf-8" else encoding) as file,
    ):
        while block := file.read(4 * MAX_LINE_BYTES):
            block += (rest := file.readline(MAX_LINE_BYTES))
            if len(rest) == MAX_LINE_BYTES:
                raise line_too_long(span.place)
            lines = pa.array(block.removesuffix("\x1a").removesuffix("\n").split("\n"))
            cut = _cut_bytes if is_ascii(lines) else pc.utf8_slice_codeunits
            columns = {name: cut(lines, fields[name].start, fields[name].stop) for name in names}
            yield Batch(span.place.label, first_row, columns, rows_before=span.lines_before)
            first_row += len(lines)


def _cut_bytes(lines: pa.Array, start: int, stop: int) -> pa.Array:
    """Unlike cutting by characters, this does not walk each line from its start."""
    return pc.binary_slice(lines.view(pa.binary()), start, stop).view(pa.string())
