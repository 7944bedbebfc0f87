"""Hashimoto and Ueno (2011): their seven cases, and the ratios that they published."""

from importlib.resources import files

CASES = ("a", "b", "c", "d", "e", "f", "g")
EXAMINEES = 10_000

# The rows of Tables 1 to 3. The paper states no cut-off for the last two.
_ROWS = (("lci", 0.01), ("lci", 0.05), ("lci", 0.10), ("g2", None), ("q3", None))
_TABLES = {
    "b": ((0.977, 0.737), (0.959, 0.976), (0.902, 0.996), (0.992, 0.176), (0.922, 0.214)),
    "c": ((0.998, 0.853), (0.963, 0.988), (0.912, 0.998), (0.999, 0.139), (0.936, 0.246)),
    "e": ((0.995, 0.164), (0.953, 0.659), (0.845, 0.995), (1.000, 0.779), (0.977, 0.392)),
    "f": ((0.997, 0.641), (0.966, 0.981), (0.889, 1.000), (1.000, 0.452), (0.981, 0.298)),
    "g": ((0.860, 1.000), (0.530, 1.000), (0.270, 1.000), (1.000, 0.095), (0.947, 0.344)),
}


def model_text(case: str) -> str:
    """A case's model file."""
    return (files("lci_dask.simulation") / "cases" / f"{case}.toml").read_text("utf-8")


def published(case: str, test: str, threshold: float | None) -> tuple[float, float] | None:
    """The paper's (dependency, independency), where it gives them."""
    rows = dict(zip(_ROWS, _TABLES.get(case, ()), strict=False))
    return rows.get((test, threshold)) or rows.get((test, None))
