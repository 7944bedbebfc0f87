"""The dependence graph: each cluster of dependent items as a ring, in test order."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from lci_dask.report.figure import COLOURS, PAGE_INCHES, Picture, canvas, shortened, text_inches
from lci_dask.responses.arrays import Floats
from lci_dask.workflows.pairs_table import flagged

MAX_EDGES = 1500
_POINTS = 8
# Beyond this many items a ring's labels point outward, so that they do not collide.
_LEVEL_LABELS = 10


@dataclass(frozen=True)
class _Ring:
    items: Sequence[str]
    radius: float
    size: tuple[float, float]  # with its labels, in inches

    @classmethod
    def of(cls, items: Sequence[str]) -> "_Ring":
        label = max(text_inches(shortened(item), _POINTS) for item in items) + 0.2
        if len(items) > _LEVEL_LABELS:
            radius = max(0.9, 0.14 * len(items) / (2 * math.pi))
            return cls(items, radius, (2 * (radius + label),) * 2)
        radius = 0.22 + 0.06 * len(items)
        height = 0.4 if len(items) == 2 else 2 * radius + 0.5
        return cls(items, radius, (2 * (radius + label), height))


def graph_pictures(tables: Mapping[str, pd.DataFrame]) -> list[Picture]:
    found = flagged(tables["pairs"])
    if found.empty:
        return []
    edges, removed = found.head(MAX_EDGES), set[str]()
    caption = "Items that depend on each other; the others are not drawn. Thicker is stronger."
    if "verdict" in found:
        removed = set(tables["clusters"].query("suggest_removal")["item"])
        caption += (
            " Blue: right answers go together. Orange: a right answer goes with a wrong one. An "
            "arrow points to the later item. Hollow items are suggested for removal."
        )
    else:
        caption += " These pairs reach the LCI threshold, which is not a verdict."
    if "order_varies" in edges:
        caption += " There is no arrow where the order varies."
    if "same_passage" in edges:
        caption += " Dashed lines join items that share no passage."
    if len(found) > MAX_EDGES:
        caption += f" Only the strongest {MAX_EDGES:,} of {len(found):,} pairs are drawn."
    rings = [_Ring.of(items) for items in _clusters(edges, tables["items"]["item"])]
    centres, inches = _shelved(rings)
    draw = partial(_draw, rings, centres, edges, removed)
    return [Picture("graph", caption, inches, draw, layout=None)]


def _clusters(edges: pd.DataFrame, items: pd.Series) -> list[list[str]]:
    """The largest first."""
    from scipy.cluster.hierarchy import DisjointSet

    places = {item: at for at, item in enumerate(items)}
    sets = DisjointSet([*edges["item_a"], *edges["item_b"]])
    for pair in zip(edges["item_a"], edges["item_b"], strict=True):
        sets.merge(*pair)
    clusters = (sorted(members, key=places.__getitem__) for members in sets.subsets())
    return sorted(clusters, key=lambda members: (-len(members), places[members[0]]))


def _shelved(rings: Sequence[_Ring]) -> tuple[list[tuple[float, float]], tuple[float, float]]:
    """Each ring's centre when they are set in rows, and the size of the whole."""
    centres, left, top, height, widest = [], 0.0, 0.0, 0.0, 0.0
    for ring in rings:
        if left and left + ring.size[0] > PAGE_INCHES:
            left, top, height = 0.0, top + height, 0.0
        height = max(height, ring.size[1])
        centres.append((left + ring.size[0] / 2, top + height / 2))
        left += ring.size[0]
        widest = max(widest, left)
    return centres, (widest, top + height)


def _draw(
    rings: Sequence[_Ring],
    centres: Sequence[tuple[float, float]],
    edges: pd.DataFrame,
    removed: Collection[str],
    figure: Figure,
) -> None:
    axes, spots = canvas(figure), dict[str, Floats]()
    for ring, centre in zip(rings, centres, strict=True):
        for at, item in enumerate(ring.items):
            angle = math.pi * (1 + 2 * at / len(ring.items))
            outward = np.array([math.cos(angle), math.sin(angle)])
            spots[item] = centre + ring.radius * outward
            _label(axes, item, spots[item], outward, len(ring.items) > _LEVEL_LABELS)
    _edges(axes, edges, spots)
    x, y = np.array(list(spots.values())).T
    faces = ["white" if item in removed else "black" for item in spots]
    axes.scatter(x, y, 34, faces, edgecolors="black", linewidths=1, zorder=3)


def _label(axes: Axes, item: str, spot: Floats, outward: Floats, turned: bool) -> None:
    side = "left" if outward[0] > 0 else "right"
    if abs(outward[0]) < 0.2 and not turned:
        side = "center"
    x, y = spot + (0.13 if side == "center" else 0.1) * outward
    turn = -math.degrees(math.atan(outward[1] / outward[0])) if turned else 0
    style = {"ha": side, "va": "center", "rotation": turn, "rotation_mode": "anchor"}
    axes.text(x, y, shortened(item), style, size=_POINTS)


def _edges(axes: Axes, edges: pd.DataFrame, spots: Mapping[str, Floats]) -> None:
    def column(name: str, default: float) -> np.ndarray:
        return np.asarray(edges[name] if name in edges else np.full(len(edges), default))

    start, end = (np.array([spots[item] for item in edges[side]]) for side in ("item_a", "item_b"))
    along = (end - start) / np.linalg.norm(end - start, axis=1, keepdims=True)
    directed = ~column("order_varies", "verdict" not in edges)
    size = edges["cmi" if "cmi" in edges else "lci"].to_numpy(float)
    colours = np.where(column("log_odds", 1) < 0, COLOURS[2], COLOURS[1])
    tip, base, across = end - 0.045 * along, end - 0.15 * along, 0.04 * along[:, ::-1] * [1, -1]
    lines = LineCollection(
        list(np.stack([start, np.where(directed[:, None], base, end)], axis=1)),
        colors=colours.tolist(),
        linewidths=0.5 + 2.5 * np.sqrt(size / max(size.max(), 1e-9)),
        linestyles=["solid" if same else "dashed" for same in column("same_passage", True)],
        alpha=0.8,
    )
    heads = np.stack([tip, base + across, base - across], axis=1)[directed]
    axes.add_collection(lines)
    axes.add_collection(PolyCollection(list(heads), facecolors=colours[directed].tolist()))
