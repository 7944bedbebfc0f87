import pandas as pd
import pytest
from bench import STUDY, Bench
from oracles import responses

from lci_dask.service.execute import execute
from lci_dask.settings.kinds import build_job


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="session")
def analysis(tmp_path_factory):
    """A job of several chunks, cut alike on any number of workers."""
    path = tmp_path_factory.mktemp("exam") / "exam.parquet"
    x = responses(3000, 10, seed=3, missing=0.05)
    pd.DataFrame(x, columns=list("ABCDEFGHIJ")).astype("Int8").to_parquet(path, row_group_size=500)
    job = {"kind": "analyze", "input": str(path), "chunk_rows": 750, "no_report": True}
    # The network takes hundreds of passes, so only some tests ask for it.
    return job | {"stats": ["lci", "q3", "g2"]}


@pytest.fixture(scope="session")
def full_analysis(analysis):
    job = {key: value for key, value in analysis.items() if key != "stats"}
    return job, execute(build_job(job))


@pytest.fixture(scope="session")
def undisturbed_analysis(analysis):
    return execute(build_job(analysis))


@pytest.fixture(scope="session")
def undisturbed_study():
    return execute(build_job({**STUDY, "workers": 1}))


@pytest.fixture(params=["mid-EM", "mid-study"])
def trial(request, analysis):
    """A job, the stage in which to disturb it, and its undisturbed outcome."""
    if request.param == "mid-EM":
        return analysis, "Fitting", request.getfixturevalue("undisturbed_analysis")
    return STUDY, "Replicates", request.getfixturevalue("undisturbed_study")
