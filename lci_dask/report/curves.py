"""For each dependent pair, one item's curve after a right and a wrong answer to the other."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.special import expit

from lci_dask.report.figure import COLOURS, PAGE_INCHES, Picture, canvas, shortened

MAX_PAIRS = 500
_ACROSS, _DOWN = 5, 4
_WIDTH, _HEIGHT = PAGE_INCHES / _ACROSS, 1.7
_THETA = np.linspace(-3, 3, 31)
_SMALL = {"size": 7, "color": "#555555"}


def curve_pictures(tables: Mapping[str, pd.DataFrame]) -> list[Picture]:
    if "arcs" not in tables:
        return []
    arcs = tables["arcs"].dropna(subset="log_odds").sort_values("cmi", ascending=False)
    starts, pictures = range(0, min(len(arcs), MAX_PAIRS), _ACROSS * _DOWN), []
    for number, start in enumerate(starts, 1):
        own = arcs[start : start + _ACROSS * _DOWN]
        caption = (
            "The chance of a right answer by ability, for those who got the other item right "
            "(solid blue) and wrong (dashed orange). Independent items would have one curve."
        )
        if len(starts) > 1:
            caption += f" Pairs {start + 1} to {start + len(own)} of {len(arcs):,}, by strength."
        inches = (_WIDTH * min(len(own), _ACROSS), _HEIGHT * math.ceil(len(own) / _ACROSS))
        pictures.append(Picture(f"curves-{number}", caption, inches, partial(_draw, own), None))
    return pictures


def _draw(arcs: pd.DataFrame, figure: Figure) -> None:
    """All panels share one set of axes, since a real one for each would take seconds."""
    axes, width, height = canvas(figure), _WIDTH - 0.4, _HEIGHT - 0.75
    lines: dict[str, list[np.ndarray]] = {"frame": [], "right": [], "wrong": []}
    for at, arc in enumerate(arcs.to_dict("records")):
        left, bottom = at % _ACROSS * _WIDTH + 0.25, at // _ACROSS * _HEIGHT + 0.42 + height
        corners = [(left, bottom - height), (left, bottom), (left + width, bottom)]
        lines["frame"].append(np.array(corners))
        for answer in ("right", "wrong"):
            chance = expit(arc["slope"] * _THETA + arc[f"intercept_after_{answer}"])
            chance = arc["guessing"] + (1 - arc["guessing"]) * chance
            x = left + width * np.linspace(0, 1, len(_THETA))
            lines[answer].append(np.column_stack([x, bottom - height * chance]))
        link = "given" if arc.get("order_varies") else "after"
        axes.text(left, bottom - height - 0.22, shortened(arc["item_b"]), size=8, weight="bold")
        axes.text(left, bottom - height - 0.07, f"{link} {shortened(arc['item_a'])}", size=8)
        for share, label in ((0, "\N{MINUS SIGN}3"), (0.5, "ability"), (1, "3")):
            axes.text(left + share * width, bottom + 0.14, label, _SMALL, ha="center")
        for share in (0, 1):
            axes.text(left - 0.1, bottom - share * height + 0.03, str(share), _SMALL)
    for name, colour, style, weight in (
        ("frame", "#888888", "solid", 0.7),
        ("right", COLOURS[1], "solid", 1.5),
        ("wrong", COLOURS[2], "dashed", 1.5),
    ):
        axes.add_collection(
            LineCollection(lines[name], colors=colour, linestyles=style, linewidths=weight)
        )
