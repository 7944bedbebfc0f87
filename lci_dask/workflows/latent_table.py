"""The `latent` and `density` tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lci_dask.errors import InputError, listed
from lci_dask.irt.calibration import LEAST_GROUP_PER_DIMENSION, Fit, estimable_groups
from lci_dask.irt.distributions import Derivatives, triangle
from lci_dask.irt.uncertainty import Uncertainty
from lci_dask.responses.census import Census

_EVERYONE = ("all",)


def small_group_notes(
    label: str, groups: Sequence[str], census: Census, n_dimensions: int
) -> list[str]:
    """Refuses if no group at all can be estimated."""
    groups, least = groups or _EVERYONE, LEAST_GROUP_PER_DIMENSION * n_dimensions
    small = [groups[at] for at in np.flatnonzero(~estimable_groups(census, n_dimensions)).tolist()]
    if len(small) == len(groups):
        raise InputError(
            f"{label}: every group ({listed(small)}) is too small to estimate its ability "
            f"distribution, which takes {least} examinees with answers and weight. Merge groups."
        )
    note = (
        f"Group {listed(small)} is too small to estimate its ability distribution, which takes "
        f"{least} examinees with answers and weight. Its examinees are taken as standard normal; "
        "merge it with another group to do better."
    )
    return [note] if small else []


def latent_table(
    groups: Sequence[str], dimensions: Sequence[str], census: Census, fit: Fit, errors: Uncertainty
) -> pd.DataFrame:
    rows, columns = triangle(len(dimensions))
    names = [("mean", name, None) for name in dimensions] + [
        ("covariance", dimensions[row], dimensions[column])
        for row, column in zip(rows, columns, strict=True)
    ]
    estimable, records = estimable_groups(census, len(dimensions)), []
    moment_slopes = Derivatives.of(fit.model.abilities).moment_slopes
    for group, (label, ability) in enumerate(
        zip(groups or _EVERYONE, fit.model.abilities, strict=True)
    ):
        places, slopes = fit.layout.groups[group], moment_slopes[group]
        own = errors.covariance[places[:, None], places]
        estimates = np.append(ability.mean, ability.covariance[rows, columns])
        variances = np.vecdot(slopes @ np.nan_to_num(own), slopes)
        unknown = np.abs(slopes) @ np.isnan(own.diagonal()) > 1e-9
        flat = np.abs(slopes) @ errors.unidentified[places] > 1e-4
        fixed = ~(slopes != 0)[:, fit.layout.free[places]].any(axis=1)
        for at, name in enumerate(names):
            estimate, error, note = estimates[at], np.nan, None
            if not estimable[group] and fit.layout.free.any():
                estimate, note = np.nan, "the group is too small to estimate"
            elif fixed[at]:
                note = "fixed, to set the scale" if fit.layout.n_terms else "fixed"
            elif not fit.converged:
                note = "the fit did not converge: no standard error"
            elif fit.on_bound[places].any():
                note = "on a bound: the spread vanishes in some direction, or ability runs off"
                estimate = estimate if len(dimensions) > 1 else np.nan
            elif flat[at]:
                estimate, note = np.nan, "the group's answers do not identify it"
            elif unknown[at]:
                note = "one sampling unit: no standard error"
            else:
                error = np.sqrt(variances[at])
            records.append((label, *name, estimate, error, int(census.group_n[group]), note))
    headings = ["group", "parameter", "dimension", "dimension_b", "estimate", "se", "n", "note"]
    text = dict.fromkeys(("group", "parameter", "dimension", "dimension_b", "note"), "string")
    return pd.DataFrame(records, columns=headings).astype(text)


def density_table(groups: Sequence[str], fit: Fit) -> pd.DataFrame:
    """Of the groups whose distribution was estimated."""
    curves, estimated = fit.curves(), fit.layout.moving_groups
    labels = np.array(groups or _EVERYONE, object)[estimated]
    return pd.DataFrame(
        {
            "group": pd.array(np.repeat(labels, len(curves.nodes)), "string"),
            "theta": np.tile(curves.nodes, len(estimated)),
            "weight": np.exp(curves.log_prior[estimated]).ravel(),
        }
    )
