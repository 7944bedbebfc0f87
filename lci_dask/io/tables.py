"""Result tables as bytes: Parquet for exactness, CSV for spreadsheets."""

import codecs
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

# A spreadsheet runs a cell that starts like this as a formula.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def table_files(*names: str) -> list[str]:
    return [f"{name}.{ending}" for name in names for ending in ("parquet", "csv")]


def to_parquet(table: pd.DataFrame | pa.Table, **options: Any) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(_as_arrow(table), sink, write_page_checksum=True, **options)
    return bytes(sink.getvalue())


def from_parquet(content: bytes) -> pd.DataFrame:
    file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
    return file.read(use_threads=False).to_pandas()


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 with the mark that Excel needs, and an apostrophe before formula-like text."""
    arrow = _as_arrow(table)
    columns = [
        pc.replace_substring_regex(column, _FORMULA, r"'\1")
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        else column
        for column in arrow.columns
    ]
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, arrow.column_names), sink)
    return codecs.BOM_UTF8 + bytes(sink.getvalue())


def _as_arrow(table: pd.DataFrame | pa.Table) -> pa.Table:
    return (
        table if isinstance(table, pa.Table) else pa.Table.from_pandas(table, preserve_index=False)
    )
