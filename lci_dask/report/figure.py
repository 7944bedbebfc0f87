"""Figures as SVG. Text stays text, so the reader's own fonts show names in any script."""

import io
import os
import unicodedata
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lci_dask.report.fonts import add_fonts

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
PAGE_INCHES = 9.0
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lci-dask",
    # A name with dollar signs is not a formula.
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "image.composite_image": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True, repr=False)
class Picture:
    name: str  # of its file
    caption: str
    inches: tuple[float, float]
    draw: Callable[[Figure], None]
    layout: Literal["constrained"] | None = "constrained"  # None for one drawn on a `canvas`

    def figure(self) -> Figure:
        """A new Matplotlib figure, to change or save."""
        figure = self._drawn()
        add_fonts(figure)
        return figure

    def _drawn(self) -> Figure:
        with _styled():
            figure = Figure(self.inches, layout=self.layout)
            self.draw(figure)
        return figure

    def render(self, kind: str = "svg") -> bytes:
        content, figure = io.BytesIO(), self._drawn() if kind == "svg" else self.figure()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        with _styled(), warnings.catch_warnings():
            if kind == "svg":
                warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(content, format=kind, metadata=undated, dpi=200)
        return content.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """In the format that the name ends in, such as svg, pdf or png."""
        Path(path).write_bytes(self.render(Path(path).suffix.lstrip(".").lower()))

    def __repr__(self) -> str:
        return f"Picture({self.name!r})"

    def _repr_svg_(self) -> str:
        return self.render().decode()


def _styled() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", _STYLE])


def canvas(figure: Figure) -> Axes:
    """Bare axes in inches from the top left corner. Ticks and automatic layout are slow."""
    width, height = figure.get_size_inches()
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False)
    axes.set_axis_off()
    return axes


def shortened(name: str, most: int = 18) -> str:
    """Cut in the middle, since names tend to differ at their ends. SVG allows no control codes."""
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def text_inches(text: str, points: float) -> float:
    """A generous guess, since the reader's fonts decide."""
    ems = sum(1.05 if unicodedata.east_asian_width(c) in "WF" else 0.68 for c in text)
    return ems * points / 72
