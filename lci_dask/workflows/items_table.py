"""The `items` table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lci_dask.dependence.core import Exam
from lci_dask.irt.calibration import Fit
from lci_dask.irt.likelihood import SLOPE_BOUND
from lci_dask.irt.model import PAPER_SCALING
from lci_dask.responses.arrays import Floats


def item_notes(names: Sequence[str], exam: Exam) -> dict[int, str]:
    """Why items are not in the fit."""
    notes = {item: str(obstacle.value) for item, obstacle in exam.screening.obstacles.items()}
    for copy, original in exam.screening.copies().items():
        notes[copy] = f"duplicate of {names[original]}, whose parameters it takes"
    return notes


def items_table(
    names: Sequence[str], exam: Exam, fit: Fit, covariance: Floats | None, scaling: float | None
) -> pd.DataFrame:
    """Without a `covariance`, standard errors are null."""
    estimates = _estimates(fit, covariance, scaling or PAPER_SCALING)
    places, usable = exam.screening.places, exam.screening.usable
    screened, fitted = item_notes(names, exam), _fit_notes(fit, estimates)
    notes = [
        "; ".join(filter(None, (screened.get(item), usable[item] and fitted[places[item]]))) or None
        for item in range(len(names))
    ]
    return pd.DataFrame(
        {
            "item": pd.array(names, "string"),
            "n": exam.census.n.diagonal().astype(np.int64),
            "proportion_correct": exam.census.proportion_correct(),
            **{
                name: np.where(usable, values[places], np.nan) for name, values in estimates.items()
            },
            "note": pd.array(notes, "string"),
        }
    )


def _estimates(fit: Fit, covariance: Floats | None, scaling: float) -> dict[str, Floats]:
    model, n_terms = fit.model, fit.likelihood.layout.n_terms
    slope, intercept = model.slopes[:, 0], model.intercepts
    blocks = np.full((model.n_items, 3, 3), np.nan)
    if covariance is not None:
        terms = np.arange(model.n_items * n_terms).reshape(model.n_items, n_terms)
        blocks[:, :n_terms, :n_terms] = covariance[terms[:, :, None], terms[:, None]]
    blocks[fit.bounded] = np.nan
    errors = np.sqrt(blocks.diagonal(axis1=1, axis2=2))
    # At a slope of 0 every ability has the same chance, so there is no difficulty.
    inverse_slope = 1 / np.where(np.abs(slope) > 1e-6, slope, np.nan)
    difficulty = -intercept * inverse_slope
    gradient = -np.array([difficulty * inverse_slope, inverse_slope]).T
    return {
        "slope": slope,
        "intercept": intercept,
        "guessing": model.guessing,
        "a": slope / scaling,
        "b": difficulty,
        "slope_se": errors[:, 0],
        "intercept_se": errors[:, 1],
        "guessing_se": errors[:, 2] * model.guessing * (1 - model.guessing),
        "a_se": errors[:, 0] / scaling,
        "b_se": np.sqrt(np.einsum("ij,ijk,ik->i", gradient, blocks[:, :2, :2], gradient)),
    }


def _fit_notes(fit: Fit, estimates: dict[str, Floats]) -> list[str]:
    no_errors = np.isnan(estimates["slope_se"] + estimates["intercept_se"]) & ~fit.bounded
    cases = {
        "negative slope: check for a reversed key": estimates["slope"] < -1e-6,
        "slope of 0: no difficulty": np.isnan(estimates["b"]),
        f"slope ran off to the bound of {SLOPE_BOUND:g}: no standard errors": fit.bounded,
        "the data do not identify these parameters: no standard errors": no_errors & fit.converged,
        "the fit did not converge: no standard errors": np.full(len(no_errors), not fit.converged),
    }
    return [
        "; ".join(note for note, applies in zip(cases, row, strict=True) if applies)
        for row in np.array(list(cases.values())).T.tolist()
    ]
