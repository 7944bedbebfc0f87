"""A table of known item parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lci_dask.errors import InputError, listed
from lci_dask.io.codes import BLANKS, number_in, tidy
from lci_dask.io.inputs import open_input
from lci_dask.io.source import Source, Wanted
from lci_dask.irt.distributions import Normal
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Floats

MAX_DIMENSIONS = 6
_MOST_SLOPE = 50.0
_MOST_DIFFICULTY = 10.0
_MOST_ROWS = 1_000_000


@dataclass(frozen=True)
class Bank:
    model: Model  # of `items`
    items: tuple[str, ...]  # those asked for that have parameters
    dimensions: tuple[str, ...]
    source: Source


def read_bank(table: Any, items: Sequence[str], scaling: float | None) -> Bank:
    """An item whose parameters are all blank, as in a run's `items` table, is left out."""
    source = open_input(table)
    label = "the parameter table" if source.in_memory else source.label
    columns = _Columns(source, label, items)
    dimensions, slopes, intercepts = _logits(columns, scaling)
    floor = next((name for name in ("guessing", "c", "g") if name in columns), None)
    guessing = np.zeros(len(items)) if floor is None else np.nan_to_num(columns.numbers(floor))
    known = ~(np.isnan(intercepts) & np.isnan(slopes).all(axis=1))
    faults = {
        "has only some of its parameters": np.isnan(intercepts) | np.isnan(slopes).all(axis=1),
        "has a guessing outside [0, 1). Give it as a probability": (guessing < 0) | (guessing >= 1),
        f"has a slope beyond {_MOST_SLOPE:g}": (np.abs(slopes) > _MOST_SLOPE).any(axis=1),
    }
    for fault, applies in faults.items():
        if (applies & known).any():
            raise InputError(f"{label}: item {items[int((applies & known).argmax())]!r} {fault}.")
    slopes = np.nan_to_num(slopes[known])
    if empty := [name for name, loads in zip(dimensions, slopes.T, strict=True) if not loads.any()]:
        raise InputError(
            f"{label}: no item of this exam loads on dimension {listed(empty)}. "
            "Remove that column, or include its items."
        )
    if np.median(np.abs(intercepts[known]) - _MOST_DIFFICULTY * np.abs(slopes).sum(axis=1)) > 0:
        raise InputError(
            f"{label}: most difficulties lie beyond ±{_MOST_DIFFICULTY:g}. Put the parameters on "
            "a scale where abilities are near 0 with a spread near 1."
        )
    model = Model(slopes, intercepts[known], guessing[known], (Normal.standard(len(dimensions)),))
    return Bank(model, tuple(np.array(items, object)[known]), dimensions, source)


def _logits(columns: "_Columns", scaling: float | None) -> tuple[tuple[str, ...], Floats, Floats]:
    """The dimensions' names, the slopes and the intercepts."""
    label = columns.label
    named = [key for key in columns.names if key.startswith("slope_") and not key.endswith("_se")]
    if named and "slope" in columns:
        raise InputError(f"{label} has both 'slope' and {listed(named)}. Keep one kind.")
    if len(named) > MAX_DIMENSIONS:
        raise InputError(f"{label} has {len(named)} dimensions, and the limit is {MAX_DIMENSIONS}.")
    if "intercept" in columns and (named or "slope" in columns):
        dimensions = tuple(columns.names[key].strip()[len("slope_") :] for key in named)
        slopes = np.column_stack([columns.numbers(key) for key in named or ["slope"]])
        return dimensions or ("theta",), slopes, columns.numbers("intercept")
    if "a" not in columns or "b" not in columns:
        raise InputError(
            f"{label} needs the columns 'intercept' and 'slope' (or 'slope_NAME' for each "
            f"dimension), or 'a' and 'b'. It has {listed(columns.names.values())}."
        )
    if scaling is None:
        raise InputError(
            f"{label} gives 'a' and 'b', whose meaning depends on the scaling constant. "
            "Pass --scaling 1 or --scaling 1.7, as the calibration used."
        )
    slopes = scaling * columns.numbers("a")
    return ("theta",), slopes[:, None], -slopes * columns.numbers("b")


class _Columns:
    """The table's cells in the order of the exam's items. Column names may be in any case."""

    def __init__(self, source: Source, label: str, items: Sequence[str]) -> None:
        self.label, self.names, self._items = label, {tidy(n): n for n in source.names}, items
        if "item" not in self:
            raise InputError(f"{label} has no column 'item'. It has {listed(source.names)}.")
        self._cells: dict[str, list[Any]] = {name: [] for name in source.names}
        for piece in source.pieces(_MOST_ROWS):
            for batch in piece(Wanted((), source.names)):
                if batch.first_row > _MOST_ROWS:
                    raise InputError(f"{label} has over {_MOST_ROWS:,} rows, the limit.")
                for name, column in batch.columns.items():
                    self._cells[name] += column.to_pylist()
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self._cells[self.names["item"]]):
            rows.setdefault(str(name).strip(), []).append(row)
        # A run's items.csv has an apostrophe before names that look like formulas.
        found = [rows.get(item.strip()) or rows.get(f"'{item}", []) for item in items]
        if lacking := [item for item, at in zip(items, found, strict=True) if not at]:
            raise InputError(
                f"{label} lacks item {listed(lacking)}. Add its parameters, or leave it out "
                "with --exclude."
            )
        if twice := [item for item, at in zip(items, found, strict=True) if len(at) > 1]:
            raise InputError(f"{label} has several rows for item {listed(twice)}. Keep one.")
        self._rows = [at[0] for at in found]

    def __contains__(self, key: str) -> bool:
        return key in self.names

    def numbers(self, key: str) -> Floats:
        """NaN for a blank."""
        cells, numbers = self._cells[self.names[key]], []
        for item, row in zip(self._items, self._rows, strict=True):
            cell = str(cells[row])
            number = math.nan if tidy(cell) in BLANKS else number_in(cell)
            if number is None or math.isinf(number):
                raise InputError(
                    f"{self.label}: item {item!r} has {cell!r} in column {self.names[key]!r}. "
                    "Give a number."
                )
            numbers.append(number)
        return np.array(numbers)
