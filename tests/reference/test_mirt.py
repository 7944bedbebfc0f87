"""Agreement with R mirt 1.46.1, whose values `fit.R` wrote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lci_dask

HERE = Path(__file__).parent
OURS = {"a1": "slope", "d": "intercept", "g": "guessing"}


def assert_agrees(case, result):
    reference = pd.read_csv(HERE / "mirt.csv").query("case == @case").groupby("name").value
    assert len(reference) >= 3
    for name, values in reference:
        if name in OURS:
            found = result.items[OURS[name]]
        elif name in ("mean", "covariance"):
            found = result.latent.estimate[result.latent.parameter == name]
        elif name == "log_likelihood":
            found = result.summary[name]
        else:
            found = result.abilities[name][: len(values)]
        # mirt's own grid is coarse enough to move a log-likelihood in its second decimal.
        tolerance = 0.02 if name == "log_likelihood" else 1e-3
        np.testing.assert_allclose(found, values, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("rasch", {"model": "rasch"}),
        ("3pl", {"model": "3pl", "abilities": True}),
        ("weights", {"weight": "weight"}),
        ("groups", {"group": "group"}),
    ],
)
def test_calibration(case, options):
    assert_agrees(case, lci_dask.analyze(HERE / "one.csv.gz", items="Q*", stats="q3", **options))


@pytest.mark.parametrize("size", [2, 3])
def test_fixed_items(size):
    result = lci_dask.latent(HERE / f"dimensions{size}.csv.gz", HERE / f"bank{size}.csv")
    assert_agrees(f"dimensions{size}", result)
