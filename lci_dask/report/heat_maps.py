"""A map of each statistic over all pairs, in test order."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure

from lci_dask.report.figure import PAGE_INCHES, Picture, canvas, shortened, text_inches
from lci_dask.responses.arrays import Floats
from lci_dask.workflows.pairs_table import flagged, is_blind

_STATISTICS = {
    "cmi": ("Dependence in bits (cmi)", "What two items share beyond ability and other items."),
    "q3_adjusted": ("Adjusted Q3", "The correlation of residuals, less its mean."),
    "g2": ("G²", "The misfit of each pair's table. It grows with the number of examinees."),
    "lci": ("LCI in bits", "What two items share, given all other answers."),
}
_POINTS = 7
_LABEL_INCHES = 0.125
_MOST_SIDE_BY_SIDE = 24
_GREY = "#d9d9d9"


def blindness(pairs: pd.DataFrame) -> list[str]:
    """The sentence that stands in for LCI's map, if that would show next to nothing."""
    if "lci" not in pairs or 2 * (blind := is_blind(pairs).sum()) <= pairs["lci"].count():
        return []
    return [
        f"There is no map of LCI, because it is blind for {blind:,} of {pairs['lci'].count():,} "
        "pairs: too few examinees gave the same answers to all other items. It is then near 0 "
        "whatever the truth, and shows nothing about independence."
    ]


def heat_maps(tables: Mapping[str, pd.DataFrame]) -> list[Picture]:
    """Items with no value in any pair, such as those set aside, get no row."""
    pairs, items = tables["pairs"], tables["items"]["item"]
    pairs = pairs[pairs.filter(list(_STATISTICS)).notna().any(axis=1)]
    if pairs.empty:
        return []
    names = items[items.isin(pairs["item_a"]) | items.isin(pairs["item_b"])].tolist()
    index, pictures = pd.Index(names), []
    first, second = index.get_indexer(pairs["item_a"]), index.get_indexer(pairs["item_b"])
    marked = pairs.index.get_indexer(flagged(pairs).index)
    margin = 0.12 + max(text_inches(shortened(name), _POINTS) for name in names)
    side = (
        2.9
        if len(names) <= _MOST_SIDE_BY_SIDE
        else min(PAGE_INCHES - margin - 0.8, _LABEL_INCHES * len(names))
    )
    for name, (title, meaning) in _STATISTICS.items():
        if name not in pairs or not pairs[name].count() or (name == "lci" and blindness(pairs)):
            continue
        values = pairs[name].mask(is_blind(pairs)) if name == "lci" else pairs[name]
        matrix = np.full((len(names), len(names)), np.nan)
        matrix[first, second] = matrix[second, first] = values
        caption = f"{meaning} Grey: no value."
        if len(marked):
            caption += " Rings above the diagonal mark the dependent pairs."
        marks = np.array([second[marked], first[marked]]) + 0.5
        draw = partial(
            _draw, matrix, _scale(name, values, pairs["n"]), names, marks, title, margin, side
        )
        inches = (margin + side + 0.8, margin + side + 0.3)
        pictures.append(Picture(f"map-{name.partition('_')[0]}", caption, inches, draw, None))
    return pictures


def _scale(name: str, values: pd.Series, n: pd.Series) -> Normalize:
    """Pairs seen by few do not set the scale, nor is mere noise stretched over all of it."""
    top = float(values[n >= n[values.notna()].median() / 2].abs().max())
    if name == "q3_adjusted":
        return Normalize(-max(top, 0.3), max(top, 0.3))
    return PowerNorm(0.5, 0, max(top, 50 if name == "g2" else 0.08))


def _draw(
    matrix: Floats,
    scale: Normalize,
    names: Sequence[str],
    marks: Floats,
    title: str,
    margin: float,
    side: float,
    figure: Figure,
) -> None:
    axes, cell, top = canvas(figure), side / len(names), 0.3
    signed = not isinstance(scale, PowerNorm)
    colours = matplotlib.colormaps["PuOr" if signed else "Blues"].with_extremes(bad=_GREY)
    right, bottom = margin + side, top + side
    for shades, extent in (
        (scale(np.ma.masked_invalid(matrix)), (margin, right, bottom, top)),
        (np.linspace(1, 0, 64)[:, None], (right + 0.1, right + 0.22, top + 2, top)),
    ):
        pixels = colours(shades, bytes=True)
        axes.imshow(pixels, extent=extent, interpolation="none", aspect="auto")
    for share in (0, 0.5, 1):
        value = float(scale.inverse(share))
        label = f"{value:,.0f}" if value >= 100 else f"{value:.2g}"
        axes.text(right + 0.26, top + 2 * (1 - share), label, size=_POINTS, va="center")
    axes.text(margin, top - 0.08, title, size=10, weight="bold")
    for at in range(0, len(names), math.ceil(_LABEL_INCHES / cell - 0.01)):
        label, offset = shortened(names[at]), (at + 0.5) * cell
        axes.text(margin - 0.05, top + offset, label, size=_POINTS, ha="right", va="center")
        axes.text(
            margin + offset, bottom + 0.05, label, size=_POINTS, ha="center", va="top", rotation=90
        )
    x, y = marks * cell + [[margin], [top]]
    area = min(max(54 * cell, 5), 12) ** 2
    axes.scatter(x, y, area, facecolors="none", edgecolors="#D55E00", linewidths=1)
