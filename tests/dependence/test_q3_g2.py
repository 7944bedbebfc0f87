import numpy as np
import pandas as pd
import pytest
from oracles import naive_pairs, responses
from scipy.stats import chi2

import lci_dask


@pytest.mark.parametrize("chunk_rows", [None, 301])
@pytest.mark.parametrize("missing", [0, 0.01, 0.3])
def test_equal_the_equations(missing, chunk_rows):
    x = responses(3000, 12, seed=4, missing=missing)
    result = lci_dask.analyze(x, stats="q3,g2", chunk_rows=chunk_rows)
    pairs, items = result.pairs, result.items
    expected = naive_pairs(x, items.slope.to_numpy(), items.intercept.to_numpy())
    np.testing.assert_allclose(pairs[["q3", "g2", "x2"]], expected, atol=1e-5)
    np.testing.assert_allclose(pairs.q3_adjusted, pairs.q3 - pairs.q3.mean(), atol=1e-12)
    np.testing.assert_allclose(pairs.g2_p, chi2.sf(pairs.g2, 1))
    assert "lci" not in pairs


@pytest.mark.exams
@pytest.mark.parametrize("name", ["lsat7.csv", "sat12.csv", "read.csv", "pisa2006.parquet"])
def test_agree_with_r_mirt_1_46(exams, name):
    result = lci_dask.analyze(exams / name, stats="q3,g2", items="R*" if "pisa" in name else ())
    items, pairs = (
        pd.read_csv(exams / "mirt" / f"{name.split('.')[0]}.{table}.csv")
        for table in ("items", "pairs")
    )
    assert result.items["item"].tolist() == items["item"].tolist()
    assert result.pairs.item_b.tolist() == pairs.item_b.tolist()
    for column in ("slope", "intercept"):
        np.testing.assert_allclose(result.items[column], items[column], rtol=0, atol=0.002)
    np.testing.assert_allclose(result.pairs.q3, pairs.q3, rtol=0, atol=0.001)
    for column in ("g2", "x2"):
        np.testing.assert_allclose(result.pairs[column], pairs[column], rtol=0.002, atol=0.01)
