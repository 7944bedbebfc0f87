"""The report's figures, for any result."""

from typing import Any

from lci_dask.report.figure import Picture
from lci_dask.report.study_figures import study_pictures


def figures(result: Any) -> dict[str, Picture]:
    """By name, for an analysis, a latent distribution or a study."""
    if not hasattr(result, "ratios"):
        return dict(result.figures)
    tables = {name: getattr(result, name) for name in ("ratios", "curves", "distributions")}
    return {picture.name: picture for picture in study_pictures(tables)}
