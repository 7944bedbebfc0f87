"""Choose the reader for whatever a user calls the input."""

import json
import os
import re
from typing import Any

import numpy as np
import pandas as pd

from lci_dask.errors import InputError
from lci_dask.io import frames
from lci_dask.io.source import Source
from lci_dask.io.storage import Place, reading

MANIFEST = "run.json"
FORMAT_VERSION = 1
_PARQUET = re.compile(r"\.(parquet|parq|pq)$", re.IGNORECASE)
_TEXT = re.compile(r"\.(csv|tsv)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_OTHER_PROGRAMS = re.compile(r"\.(xls[xmb]?|ods|z?sav|dta|sas7bdat|xpt|rds|rdata)$", re.IGNORECASE)


def open_input(data: Any, encoding: str | None = None) -> Source:
    if isinstance(data, str | os.PathLike):
        return _open_place(Place.of(os.fspath(data)), encoding)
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


def _open_place(root: Place, encoding: str | None) -> Source:
    with reading(root, "input"):
        is_folder = root.fs.info(root.path)["type"] == "directory"
        if is_folder:
            root = _data_folder(root)
        files = _files_in(root) if is_folder else [root]
    if _OTHER_PROGRAMS.search(files[0].name):
        raise InputError(f"{root.label}: this format is not read. Save it as CSV or Parquet.")
    # Each reader's libraries load only when it is used.
    if _PARQUET.search(files[0].name) or (is_folder and not _TEXT.search(files[0].name)):
        from lci_dask.io.parquet import open_parquet

        return open_parquet(root, files)
    from lci_dask.io.text import open_text

    return open_text(root, files, encoding)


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
