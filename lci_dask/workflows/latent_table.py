"""The `latent` and `density` tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lci_dask.errors import InputError, listed
from lci_dask.irt.calibration import LEAST_GROUP_PER_DIMENSION, Fit, estimable_groups
from lci_dask.irt.distributions import Derivatives, moments, triangle
from lci_dask.irt.uncertainty import Uncertainty
from lci_dask.responses.arrays import Flags, Floats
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
    layout, labels = fit.layout, groups or _EVERYONE
    places, slopes = layout.groups, Derivatives.of(fit.model.abilities).moment_slopes
    own = errors.covariance[places[:, :, None], places[:, None]]

    def moved_by(parameters: Flags) -> Floats:
        """(groups, moments), from (groups, parameters)."""
        return np.asarray(np.vecdot(np.abs(slopes), parameters[:, None]))

    small = ~estimable_groups(census, len(dimensions)) & layout.free.any()
    fixed = "fixed, to set the scale" if layout.n_terms else "fixed"
    # The first that applies: its note, where it applies, and whether an estimate is left.
    cases = [
        ("the group is too small to estimate", small[:, None], False),
        (fixed, moved_by(layout.free[places]) == 0, True),
        ("the fit did not converge: no standard error", np.asarray(not fit.converged), True),
        (
            "on a bound: the spread vanishes in some direction, or ability runs off",
            fit.on_bound[places].any(axis=1, keepdims=True),
            len(dimensions) > 1,
        ),
        (
            "the group's answers do not identify it",
            moved_by(errors.unidentified[places]) > 1e-4,
            False,
        ),
        (
            "one sampling unit: no standard error",
            moved_by(np.isnan(own.diagonal(axis1=1, axis2=2))) > 1e-9,
            True,
        ),
        (None, np.asarray(True), True),
    ]
    notes, applies, estimated = zip(*cases, strict=True)
    case = np.argmax(np.broadcast_arrays(*applies), axis=0).ravel()
    means, covariances = moments(fit.model.abilities)
    estimates = np.hstack([means, covariances[:, rows, columns]]).ravel()
    variances = np.vecdot(slopes @ np.nan_to_num(own), slopes).ravel()
    described = zip(
        ("parameter", "dimension", "dimension_b"), zip(*names, strict=True), strict=True
    )
    return pd.DataFrame(
        {
            "group": pd.array(labels, "string").repeat(len(names)),
            **{heading: pd.array(cells * len(labels), "string") for heading, cells in described},
            "estimate": np.where(np.take(estimated, case), estimates, np.nan),
            "se": np.sqrt(np.where(case == len(cases) - 1, variances, np.nan)),
            "n": census.group_n.astype(np.int64).repeat(len(names)),
            "note": pd.array(notes, "string").take(case),
        }
    )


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
