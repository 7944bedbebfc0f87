"""Figures as SVG. Text stays text, so the reader's own fonts show names in any script."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import matplotlib.style
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lci-dask",
    # A name with dollar signs is not a formula.
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Picture:
    name: str  # of its file
    caption: str
    inches: tuple[float, float]
    draw: Callable[[Figure], None]

    def render(self, kind: str = "svg") -> bytes:
        content = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure(self.inches, layout="constrained")
            self.draw(figure)
            figure.savefig(content, format=kind, metadata={"Date": None})
        return content.getvalue()
