"""The ability distributions, one above the other on a common scale."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lci_dask.report.figure import COLOURS, Picture, canvas, shortened, text_inches
from lci_dask.responses.arrays import Floats

MAX_ROWS = 60
_WIDTH = 5.5
_Z = np.linspace(-4, 4, 61)


@dataclass(frozen=True)
class _Shape:
    label: str
    theta: Floats
    density: Floats
    mean: float
    deviation: float

    @classmethod
    def normal(cls, label: str, mean: float, deviation: float) -> "_Shape":
        density = np.exp(-(_Z**2) / 2) / (deviation * np.sqrt(2 * np.pi))
        return cls(label, mean + deviation * _Z, density, mean, deviation)


def distribution_pictures(tables: Mapping[str, pd.DataFrame]) -> list[Picture]:
    free = list(_free_form(tables["density"])) if "density" in tables else []
    normal = _normal(tables["latent"]) if "latent" in tables else ()
    shapes = list({shape.label: shape for shape in (*normal, *free)}.values())
    caption = "The estimated ability distributions, with mean and standard deviation."
    if not shapes and "latent" in tables:
        return []
    if not shapes:
        shapes = [_Shape.normal("all", 0, 1)]
        caption = "Ability is taken as standard normal, which sets the scale."
    if free and "pairs" in tables:
        caption += " The shapes are those of the verdict's model, which lets them bend."
    if "part" in tables.get("items", ()):
        caption += " Each part has a scale of its own."
    if len(shapes) > MAX_ROWS:
        caption += f" The first {MAX_ROWS} of {len(shapes):,} are drawn."
    shapes = shapes[:MAX_ROWS]
    margin = 0.2 + max(text_inches(shortened(shape.label, 40), 8) for shape in shapes)
    row = max(0.3, 1.5 / len(shapes))
    inches = (margin + _WIDTH + 1.2, row * len(shapes) + 0.55)
    return [Picture("abilities", caption, inches, partial(_draw, shapes, margin, row), None)]


def _by_group(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    keys = ["part", "group"] if "part" in table else ["group"]
    return ((", ".join(key), rows) for key, rows in table.groupby(keys, sort=False))


def _free_form(density: pd.DataFrame) -> Iterator[_Shape]:
    for label, rows in _by_group(density):
        theta, weight = rows["theta"].to_numpy(), rows["weight"].to_numpy()
        mean = weight @ theta
        deviation = np.sqrt(weight @ (theta - mean) ** 2)
        yield _Shape(label, theta, weight / np.gradient(theta), mean, deviation)


def _normal(latent: pd.DataFrame) -> Iterator[_Shape]:
    for label, rows in _by_group(latent):
        means = rows[rows["parameter"] == "mean"]
        variances = rows["estimate"][rows["dimension"].eq(rows["dimension_b"]).fillna(False)]
        for name, mean, variance in zip(
            means["dimension"], means["estimate"], variances, strict=True
        ):
            if variance > 0 and np.isfinite(mean):
                yield _Shape.normal(label + f", {name}" * (len(means) > 1), mean, variance**0.5)


def _draw(shapes: Sequence[_Shape], margin: float, row: float, figure: Figure) -> None:
    axes, peak = canvas(figure), max(shape.density.max() for shape in shapes)
    low = min(shape.mean - 3.5 * shape.deviation for shape in shapes)
    high = max(shape.mean + 3.5 * shape.deviation for shape in shapes)
    bottom = row * len(shapes) + 0.1

    def across(theta: Floats) -> Floats:
        return margin + _WIDTH * (theta - low) / max(high - low, 1e-9)

    for at, shape in enumerate(shapes, 1):
        base, within = row * at + 0.1, (low <= shape.theta) & (shape.theta <= high)
        x, y = across(shape.theta[within]), base - row * shape.density[within] / peak
        axes.fill_between(x, y, base, facecolor=COLOURS[6], edgecolor=COLOURS[1], linewidth=0.8)
        axes.text(margin - 0.1, base - 0.03, shortened(shape.label, 40), size=8, ha="right")
        moments = f"{round(shape.mean, 2) + 0.0:.2f} (sd {shape.deviation:.2f})"
        axes.text(margin + _WIDTH + 1.1, base - 0.03, moments, size=8, ha="right")
    ticks = np.array(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(low, high))
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    axes.vlines(across(ticks), 0.05, bottom + 0.04, "#dddddd", linewidth=0.7, zorder=0)
    for tick, spot in zip(ticks, across(ticks), strict=True):
        axes.text(spot, bottom + 0.18, f"{tick + 0.0:g}", size=8, ha="center")
    axes.text(margin + _WIDTH / 2, bottom + 0.38, "ability", size=8, ha="center")
