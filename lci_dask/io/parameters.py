"""A table of known item parameters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lci_dask.errors import InputError, listed
from lci_dask.io.small_table import SmallTable
from lci_dask.irt.distributions import Normal
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Floats

MAX_DIMENSIONS = 6
_MOST_SLOPE = 50.0
_MOST_DIFFICULTY = 10.0
# A run's `items` table has these beside `slope`. They are not dimensions.
_OTHER_FITS = ("slope_independent", "slope_network")
_PARAMETER = re.compile(r"[abcg]|guessing|intercept|slope.*")


@dataclass(frozen=True)
class Bank:
    model: Model  # of `items`
    items: tuple[str, ...]  # those asked for that have parameters
    dimensions: tuple[str, ...]

    def select(self, items: Sequence[str]) -> "Bank":
        places = {item: at for at, item in enumerate(self.items)}
        rows, model = [places[item] for item in items], self.model
        model = Model(
            model.slopes[rows], model.intercepts[rows], model.guessing[rows], model.abilities
        )
        return replace(self, model=model, items=tuple(items))


def read_bank(columns: SmallTable, items: Sequence[str], scaling: float | None) -> Bank:
    """An item whose parameters are all blank, as in a run's `items` table, is left out."""
    _keep_rows_of(columns, items)
    label = columns.label
    dimensions, slopes, intercepts = _logits(columns, scaling)
    floor = columns.find("guessing", "c", "g")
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
    return Bank(model, tuple(np.array(items, object)[known]), dimensions)


def _logits(columns: SmallTable, scaling: float | None) -> tuple[tuple[str, ...], Floats, Floats]:
    """The dimensions' names, the slopes and the intercepts."""
    label = columns.label
    named = [key for key in columns.names if key.startswith("slope_") and not key.endswith("_se")]
    if "slope" in columns and (named := [key for key in named if key not in _OTHER_FITS]):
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


def _keep_rows_of(table: SmallTable, items: Sequence[str]) -> None:
    """One row for each item, in their order. A table by booklet may repeat an item's row."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(table.spell_like(items).items()):
        rows.setdefault(name, []).append(row)
    found = [rows.get(item, []) for item in items]
    if lacking := [item for item, at in zip(items, found, strict=True) if not at]:
        raise InputError(
            f"{table.label} lacks item {listed(lacking)}. Add its parameters, or leave it out "
            "with --exclude."
        )
    used = [table.texts(name) for name in table.names if _PARAMETER.fullmatch(name)]
    for item, at in zip(items, found, strict=True):
        if len(at) > 1 and (
            "booklet" not in table or any(len({cells[row] for row in at}) > 1 for cells in used)
        ):
            raise InputError(f"{table.label} has several rows for item {item!r}. Keep one.")
    table.keep([at[0] for at in found])
