from dataclasses import astuple, replace

import numpy as np
import pytest
from oracles import exam, in_memory, log_marginals

from lci_dask.irt.curves import Curves
from lci_dask.irt.distributions import Normal
from lci_dask.irt.estep import expect, posterior_means
from lci_dask.irt.information import missing_information
from lci_dask.irt.model import Model

NODES = np.linspace(-6, 6, 96)


@pytest.mark.parametrize("n_items", [12, 64, 70])
def test_the_two_kernels_agree(n_items):
    x, slopes, intercepts = exam(4000, n_items, seed=5)
    x[2500:, 1], slopes[0] = np.nan, -slopes[0]
    chunk = in_memory(x, weight=np.linspace(0.5, 2, 4000)).chunk
    assert chunk.booklets()
    curves = Curves.of(Model.two_parameter(slopes, intercepts), NODES, 2)

    def everything(chunk):
        return (
            *astuple(expect(chunk, curves)),
            posterior_means(chunk, curves, NODES[None]),
            missing_information(chunk, curves, 4).matrix,
        )

    for fast, general in zip(
        everything(chunk), everything(replace(chunk, bounds=(0,))), strict=True
    ):
        np.testing.assert_allclose(fast, general, rtol=1e-8, atol=1e-6)


@pytest.mark.parametrize("n_groups", [1, 9])
def test_the_closed_form_is_the_limit_of_the_expansion(n_groups):
    x, slopes, intercepts = exam(2000, 12, seed=5)
    group, weight = np.arange(2000, dtype=np.int32) % n_groups, np.linspace(0.5, 2, 2000)
    chunk = in_memory(x, group=group, weight=weight).chunk
    assert bool(chunk.scattered()) == (n_groups > 1)
    groups = tuple(Normal(np.array([at / 9]), np.array([[1 - at / 20]])) for at in range(n_groups))
    curves = Curves.of(replace(Model.two_parameter(slopes, intercepts), abilities=groups), NODES, 2)
    exact, expanded = (missing_information(chunk, curves, n).matrix for n in (len(NODES), 30))
    np.testing.assert_allclose(exact, expanded, rtol=1e-6, atol=1e-5)


def test_patterns_that_underflow_keep_their_likelihood():
    slopes, intercepts = np.full(400, 3.0), np.repeat([6.0, -6.0], 200)
    x = np.repeat([[0.0, 1.0], [1.0, 0.0]], 200, axis=1)
    curves = Curves.of(Model.two_parameter(slopes, intercepts), np.linspace(-8, 8, 320))
    expected = log_marginals(x, slopes, intercepts).sum()
    assert expected < -2000
    assert expect(in_memory(x).chunk, curves).log_likelihood == pytest.approx(expected, abs=1e-4)
