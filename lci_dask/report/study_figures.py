"""A study's figures. Cases with the same numbers of items and examinees share one."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from lci_dask.report.figure import COLOURS, Picture
from lci_dask.simulation.detectors import DETECTORS

MAX_FAMILIES = 12
_RATIOS = ("dependency", "independency")
_PANEL_INCHES = 3.5
# The paper's numbers for the first pair's distributions.
_PAPER_FIGURES: dict[tuple[str, ...], str] = {
    ("a", "b", "c"): "Figures 15, 10 and 8",
    ("d", "e", "f"): "Figures 16, 11 and 9",
}

Colours = Mapping[str, str]


def study_pictures(tables: Mapping[str, pd.DataFrame]) -> list[Picture]:
    pictures, families = [], list(_families(tables["ratios"]))
    for number, (size, colours) in enumerate(islice(families, MAX_FAMILIES), 1):
        own = {name: table[table["case"].isin(list(colours))] for name, table in tables.items()}
        if n_tests := own["distributions"]["test"].nunique():
            caption = f"{size}: the statistics of the first two items, which are independent."
            if cited := _PAPER_FIGURES.get(tuple(colours)):
                caption += f" Compare the paper's {cited}."
            draw = partial(_distributions, own["distributions"], colours, size)
            inches = (1.5 + _PANEL_INCHES * n_tests, 3.2)
            pictures.append(Picture(f"distributions-{number}", caption, inches, draw))
        if n_tests := own["curves"].dropna(subset=_RATIOS, how="all")["test"].nunique():
            caption = f"{size}: correct decisions by threshold. Grey lines mark the table's."
            if own["ratios"]["paper_dependency"].notna().any():
                caption += " Circles are the paper's figures, at our cut-offs for G² and Q3."
            if number == MAX_FAMILIES < len(families):
                caption += " Further cases are not drawn: see the curves and distributions tables."
            draw = partial(_curves, own["curves"], own["ratios"], colours, size)
            inches = (1.5 + _PANEL_INCHES * n_tests, 5.2)
            pictures.append(Picture(f"curves-{number}", caption, inches, draw))
    return pictures


def _families(ratios: pd.DataFrame) -> Iterator[tuple[str, Colours]]:
    for (items, examinees), rows in ratios.groupby(["items", "examinees"], sort=False):
        cases = rows["case"].unique()
        for start in range(0, len(cases), len(COLOURS)):
            colours = dict(zip(cases[start:], COLOURS, strict=False))
            yield f"{items:,} items, {examinees:,} examinees", colours


def _distributions(table: pd.DataFrame, colours: Colours, title: str, figure: Figure) -> None:
    tests = table.groupby("test", sort=False)
    panels = figure.subplots(1, tests.ngroups, squeeze=False)[0]
    for axes, (test, rows) in zip(panels, tests, strict=True):
        for case, bins in rows.groupby("case", sort=False):
            edges = np.append(bins["low"], bins["high"].iloc[-1])
            shares = bins["count"] / bins["count"].sum()
            axes.stairs(shares, edges, color=colours[case], linewidth=1.4)
            axes.stairs(shares, edges, color=colours[case], fill=True, alpha=0.08)
        seen, label = rows[rows["count"] > 0], DETECTORS[test].label
        low, high = seen["low"].min(), seen["high"].max()
        if rows["low"].min() > 0:
            _logarithmic(axes)
            if low == rows["low"].min():
                label += " (the first bin reaches down to 0)"
            low, high = 10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high))
        axes.set(xlim=(low, high), xlabel=label)
    panels[0].set_ylabel("share of replicates")
    _finish(figure, title, {case: colours[case] for case in table["case"].unique()})


def _curves(
    curves: pd.DataFrame, ratios: pd.DataFrame, colours: Colours, title: str, figure: Figure
) -> None:
    shown = [ratio for ratio in _RATIOS if curves[ratio].notna().any()]
    tests = curves.dropna(subset=_RATIOS, how="all").groupby("test", sort=False)
    grid = figure.subplots(len(shown), tests.ngroups, sharex="col", sharey=True, squeeze=False)
    for column, (test, rows) in zip(grid.T, tests, strict=True):
        tabled, detector = ratios[ratios["test"] == test], DETECTORS[test]
        for axes, ratio in zip(column, shown, strict=True):
            for threshold in tabled["threshold"].unique():
                axes.axvline(threshold, color="#cccccc", linewidth=0.8)
            for case, line in rows.groupby("case", sort=False):
                axes.plot(line["threshold"], line[ratio], color=colours[case], linewidth=1.4)
                own = tabled[tabled["case"] == case]
                axes.plot(
                    own["threshold"], own[f"paper_{ratio}"], "o", color=colours[case], mfc="none"
                )
            _logarithmic(axes)
            axes.set_ylim(-0.03, 1.03)
        column[0].set_title(detector.label)
        column[-1].set_xlabel(detector.threshold_label)
    for axes, ratio in zip(grid[:, 0], shown, strict=True):
        axes.set_ylabel(ratio)
    _finish(figure, title, colours)


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(numticks=6))
    # The default labels are formulas, which these figures do not parse.
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.xaxis.set_minor_locator(NullLocator())


def _finish(figure: Figure, title: str, colours: Colours) -> None:
    figure.suptitle(title)
    lines = [Line2D([], [], color=colour) for colour in colours.values()]
    labels = [f"({case if len(case) <= 32 else case[:31] + '…'})" for case in colours]
    figure.legend(lines, labels, loc="outside right center")
