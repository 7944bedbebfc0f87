"""What the tests of input share."""

import tempfile

import numpy as np
import pandas as pd

import lci_dask


def scored(data, **options):
    """The responses as the product scores them, and the data set's notes and tables."""
    with tempfile.TemporaryDirectory() as folder:
        result = lci_dask.convert(data, out=folder, no_report=True, **options)
        return result.responses.astype(float), result


def assert_scores(data, expected, **options):
    found, result = scored(data, **options)
    assert list(found) == list(expected)
    np.testing.assert_array_equal(found.to_numpy(), expected.astype(float).to_numpy())
    return result


def grid(names, *rows):
    """Expected scores, a string a row, with a dot for 'left out'."""
    cells = [[np.nan if cell == "." else float(cell) for cell in row] for row in rows]
    return pd.DataFrame(cells, columns=list(names))
