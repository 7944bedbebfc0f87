import os
from pathlib import Path

import pandas as pd
import pytest
from benchmarks.loopback import loopback_cluster
from hypothesis import settings
from oracles import responses
from typer.testing import CliRunner

from lci_dask.cli.main import app

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def frame():
    """A small exam with missing responses."""
    x = responses(400, 6, seed=1, missing=0.05)
    return pd.DataFrame(x, columns=list("ABCDEF")).astype("Int8")


@pytest.fixture
def command():
    """Run the command line in this process."""
    return lambda *words: CliRunner().invoke(
        app, [str(word) for word in words], catch_exceptions=False
    )


@pytest.fixture
def exams():
    return Path(os.environ["LCI_DASK_EXAMS"])


@pytest.fixture(scope="session")
def cluster():
    with loopback_cluster(2) as running:
        yield running
