"""The `items` table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lci_dask.dependence.core import Exam
from lci_dask.irt.calibration import Fit
from lci_dask.irt.drift import Drift
from lci_dask.irt.layout import SLOPE_BOUND
from lci_dask.irt.model import PAPER_SCALING
from lci_dask.irt.uncertainty import Uncertainty
from lci_dask.responses.arrays import Floats


def item_notes(names: Sequence[str], exam: Exam) -> dict[int, str]:
    """Why items are not in the fit."""
    notes = {item: str(obstacle.value) for item, obstacle in exam.screening.obstacles.items()}
    for copy, original in exam.screening.copies().items():
        notes[copy] = f"duplicate of {names[original]}, whose parameters it takes"
    return notes


def items_table(
    names: Sequence[str], exam: Exam, fit: Fit, errors: Uncertainty, scaling: float | None
) -> pd.DataFrame:
    """What was fixed, and not estimated, has no standard error."""
    estimates = _estimates(fit, errors, scaling or PAPER_SCALING)
    places, usable = exam.screening.places, exam.screening.usable
    screened, fitted = item_notes(names, exam), _fit_notes(fit, errors, estimates)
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


def _estimates(fit: Fit, uncertainty: Uncertainty, scaling: float) -> dict[str, Floats]:
    model, terms = fit.model, fit.layout.terms
    slope, intercept = model.slopes[:, 0], model.intercepts
    blocks = np.zeros((model.n_items, 3, 3))
    blocks[:, : terms.shape[1], : terms.shape[1]] = uncertainty.covariance[
        terms[:, :, None], terms[:, None]
    ]
    blocks[fit.bounded] = np.nan
    errors = _roots(blocks.diagonal(axis1=1, axis2=2))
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
        "b_se": _roots(np.einsum("ij,ijk,ik->i", gradient, blocks[:, :2, :2], gradient)),
    }


def _roots(variances: Floats) -> Floats:
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def _fit_notes(fit: Fit, errors: Uncertainty, estimates: dict[str, Floats]) -> list[str]:
    terms = fit.layout.terms
    lacking = np.isnan(errors.covariance.diagonal()[terms]).any(axis=1) & ~fit.bounded
    flat = (errors.unidentified | fit.on_bound)[terms].any(axis=1)
    cases = {
        "negative slope: check for a reversed key": estimates["slope"] < -1e-6,
        "slope of 0: no difficulty": np.isnan(estimates["b"]),
        f"slope ran off to the bound of {SLOPE_BOUND:g}: no standard errors": fit.bounded,
        "the data do not identify these parameters: no standard errors": lacking & flat,
        "one sampling unit: no standard errors": lacking & ~flat & fit.converged,
        "the fit did not converge: no standard errors": lacking & (not fit.converged),
    }
    return [
        "; ".join(note for note, applies in zip(cases, row, strict=True) if applies)
        for row in np.array(list(cases.values())).T.tolist()
    ]


def with_drift(items: pd.DataFrame, drift: Drift, alpha: float) -> pd.DataFrame:
    flagged, unknown = drift.flagged(alpha), np.isnan(drift.size)
    remark = np.where(
        flagged, "drifted from its known parameters", np.where(unknown, "nobody answered it", "")
    )
    notes = [
        "; ".join(filter(None, parts)) or None
        for parts in zip(items["note"].fillna(""), remark, strict=True)
    ]
    return items.drop(columns="note").assign(
        drift=drift.size,
        drift_p=drift.p_value,
        drifted=pd.arrays.BooleanArray(flagged, unknown),
        note=pd.array(notes, "string"),
    )
