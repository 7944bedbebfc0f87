"""One exam of 45 items, written in each input format."""

import gzip
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pyreadstat
from common import ordinary_exam

NAMES = [f"X{at}" for at in range(45)]


def wide(x):
    return pa.table(list(x.T), NAMES)


def long(x):
    items = pa.array(NAMES).take(np.tile(np.arange(45), len(x)))
    return pa.table({"id": np.arange(len(x)).repeat(45), "item": items, "response": x.ravel()})


def shuffled(x):
    return long(x).take(np.random.default_rng(0).permutation(x.size))


def as_csv(shape):
    return lambda x, path: pyarrow.csv.write_csv(shape(x), path)


def as_gzip(x, path):
    with gzip.open(path, "wb", compresslevel=4) as file:
        pyarrow.csv.write_csv(wide(x), file)


def as_parquet(shape, group_rows):
    return lambda x, path: pq.write_table(shape(x), path, row_group_size=group_rows)


def as_small_files(write, ending):
    def write_all(x, path):
        path.mkdir()
        for at in range(0, len(x), 500):
            write(wide(x[at : at + 500]), path / f"{at}.{ending}")

    return write_all


def as_fixed_width(x, path):
    np.pad(x + ord("0"), ((0, 0), (0, 1)), constant_values=ord("\n")).tofile(path)


def as_workbook(x, path):
    pd.DataFrame(x, columns=NAMES).to_excel(path, index=False)


def as_statistical(write, **options):
    return lambda x, path: write(pd.DataFrame(x, columns=NAMES, dtype=float), path, **options)


class Format(NamedTuple):
    ending: str
    usual: int  # examinees
    write: Callable
    peer: str  # a program that only reads the file


CSV = "import pyarrow.csv as c; c.read_csv(%r)"
CSVS = "import pyarrow.dataset as d; d.dataset(%r, format='csv').to_table()"
PARQUET = "import pyarrow.parquet as p; p.read_table(%r)"
READSTAT = "import pyreadstat as p; p.read_{}(%r)".format
CALAMINE = "import python_calamine as c; c.load_workbook(%r).get_sheet_by_index(0).to_python()"
FORMATS = {
    "parquet": Format("parquet", 400_000, as_parquet(wide, 100_000), PARQUET),
    "one-row-group": Format("parquet", 400_000, as_parquet(wide, 4_000_000), PARQUET),
    "small-files": Format("folder", 100_000, as_small_files(pq.write_table, "parquet"), PARQUET),
    "small-csvs": Format("folder", 100_000, as_small_files(pyarrow.csv.write_csv, "csv"), CSVS),
    "csv": Format("csv", 400_000, as_csv(wide), CSV),
    "gzip": Format("csv.gz", 100_000, as_gzip, CSV),
    "fixed-width": Format("dat", 400_000, as_fixed_width, CSV),
    "long-csv": Format("csv", 100_000, as_csv(long), CSV),
    "long-shuffled": Format("parquet", 100_000, as_parquet(shuffled, 1_000_000), PARQUET),
    "spss": Format(
        "sav", 30_000, as_statistical(pyreadstat.write_sav, row_compress=True), READSTAT("sav")
    ),
    "stata": Format("dta", 30_000, as_statistical(pyreadstat.write_dta), READSTAT("dta")),
    "sas": Format("xpt", 30_000, as_statistical(pyreadstat.write_xport), READSTAT("xport")),
    "excel": Format("xlsx", 5_000, as_workbook, CALAMINE),
}


def written(form, n_rows, folder):
    """The file, which is kept for later runs, and the options that it needs."""
    path = folder / f"{form}-{n_rows}.{FORMATS[form].ending}"
    if not path.exists():
        FORMATS[form].write(ordinary_exam(n_rows, 45, seed=1), path)
    if form != "fixed-width":
        return path, []
    pd.DataFrame({"name": NAMES, "start": range(1, 46), "width": 1}).to_csv(folder / "layout.csv")
    return path, ["--layout", folder / "layout.csv"]
