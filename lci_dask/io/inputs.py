"""Choose the reader for whatever a user calls the input."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lci_dask.errors import InputError
from lci_dask.io.storage import Place, reading

# `status` reads a manifest, and should not wait for NumPy, Arrow or pandas.
if TYPE_CHECKING:
    from lci_dask.io.small_table import SmallTable
    from lci_dask.io.source import Source

MANIFEST = "run.json"
FORMAT_VERSION = 1
_PARQUET = re.compile(r"\.(parquet|parq|pq)$", re.IGNORECASE)
_TEXT = re.compile(r"\.(csv|tsv)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_WORKBOOK = re.compile(r"\.(xls[xmb]?|ods)$", re.IGNORECASE)
_STATISTICAL = re.compile(r"\.(z?sav|sas7bdat|xpt)$", re.IGNORECASE)
_OTHER_PROGRAMS = re.compile(r"\.(rds|rdata|rda|por|feather|arrow|json|numbers)$", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """What a job says of how its input is stored."""

    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    layout: SmallTable | None = None  # of fixed-width text
    spared: frozenset[str] = frozenset()  # codes to keep, though the file declares them missing
    is_small: bool = False  # so that all of it can show its encoding


def open_small_table(table: Any, kind: str, headings: Mapping[str, str]) -> SmallTable:
    from lci_dask.io.small_table import SmallTable

    return SmallTable(open_input(table, Reading(is_small=True)), kind, headings)


def open_input(data: Any, how: Reading | None = None) -> Source:
    if isinstance(data, str | os.PathLike):
        return _open_place(Place.of(os.fspath(data)), how or Reading())
    import numpy as np
    import pandas as pd

    from lci_dask.io import frames

    if isinstance(data, pd.DataFrame):
        return frames.open_frame(data)
    if isinstance(data, np.ndarray):
        return frames.open_array(data)
    if hasattr(data, "__dask_graph__") and hasattr(data, "columns"):
        return frames.open_dask_frame(data)
    raise InputError(
        f"the input is a {type(data).__name__}. Give a path, a pandas or Dask DataFrame, or a "
        "NumPy array."
    )


def read_manifest(run: Place) -> dict[str, Any] | None:
    """A run directory's `run.json`, if it has one."""
    place = run / MANIFEST
    if not place.exists():
        return None
    with reading(place, "a run's record"):
        manifest = json.loads(place.read())
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format_version"), int):
        raise InputError(f"{place.label} was not written by lci-dask. Use another folder.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{place.label} has format version {manifest['format_version']}, and this release "
            f"reads up to {FORMAT_VERSION}. Upgrade lci-dask."
        )
    return manifest


def _open_place(given: Place, how: Reading) -> Source:
    with reading(given, "input"):
        is_folder = given.fs.info(given.path)["type"] == "directory"
        root = _data_folder(given) if is_folder else given
        files = _files_in(root) if is_folder else [root]
    name = files[0].name
    if _OTHER_PROGRAMS.search(name):
        raise InputError(f"{root.label}: this format is not read. Save it as CSV or Parquet.")
    if how.sheet is not None and not _WORKBOOK.search(name):
        raise InputError(f"{root.label} is not a workbook. Leave out --sheet.")
    # Each reader's libraries load only when it is used.
    if how.layout is not None:
        from lci_dask.io.fixed_width import open_fixed_width

        return open_fixed_width(root, files, how.layout, how.encoding)
    if name.lower().endswith(".dta"):
        from lci_dask.io.stata import open_stata

        return open_stata(root, how.encoding, how.spared)
    if _WORKBOOK.search(name) or _STATISTICAL.search(name):
        return _open_with_extra(root, how)
    if _PARQUET.search(name) or (is_folder and not _TEXT.search(name)):
        from lci_dask.io.parquet import open_parquet

        return replace(open_parquet(root, files), run=None if root is given else given)
    from lci_dask.io.text import open_text

    return open_text(root, files, how.encoding, how.delimiter, how.is_small)


def _open_with_extra(place: Place, how: Reading) -> Source:
    try:
        if _WORKBOOK.search(place.name):
            from lci_dask.io.workbook import open_workbook

            return open_workbook(place, how.sheet)
        from lci_dask.io.statistical import open_statistical

        return open_statistical(place, how.encoding, how.spared)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{place.label}: reading this format needs {error.name}. Install it with "
            "pip install 'lci-dask[files]', or save the file as CSV."
        ) from None


def _data_folder(root: Place) -> Place:
    manifest = read_manifest(root)
    if manifest is None:
        return root
    if manifest.get("state") != "done":
        raise InputError(f"{root.label} is an unfinished run. Run its job again to complete it.")
    if not (root / "data").exists():
        raise InputError(f"{root.label} holds results, not responses. Give the exam's own file.")
    return root / "data"


def _files_in(root: Place) -> list[Place]:
    """The data files, in natural order."""
    found = [path.removeprefix(root.path).lstrip("/") for path in root.fs.find(root.path)]
    visible = [path for path in found if not re.search(r"(^|/)[._][^=/]*(/|$)", path)]
    chosen = (
        [path for path in visible if _PARQUET.search(path)]
        or [path for path in visible if _TEXT.search(path)]
        # Hive gives its Parquet files no ending.
        or [path for path in visible if "." not in path.rsplit("/")[-1]]
    )
    if not chosen:
        raise InputError(f"{root.label} holds no Parquet or CSV files. Check the path.")
    return [root / path for path in sorted(chosen, key=natural_order)]


def natural_order(text: str) -> tuple[str, str]:
    """A sort key that puts part 2 before part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text
