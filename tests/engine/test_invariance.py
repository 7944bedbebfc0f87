"""Results depend on the responses alone, and not on how the work was cut up."""

import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream
from oracles import in_memory, responses

import lci_dask
from lci_dask.dependence import lci
from lci_dask.engine.loading import _cuts


@pytest.fixture(scope="module")
def data():
    x = responses(6000, 16, seed=8)
    x[:2000, :3] = np.nan
    x[5000:][np.random.default_rng(0).random((1000, 16)) < 0.1] = np.nan
    x[:1500, 9] = x[:1500, 8]
    x[:, 12] = 1
    return pd.DataFrame(x).add_prefix("Q")


@pytest.fixture(scope="module")
def expected(data):
    return lci_dask.analyze(data, epsilon=0.05)


def assert_same(result, expected):
    for table in ("pairs", "items"):
        pd.testing.assert_frame_equal(
            getattr(result, table), getattr(expected, table), rtol=0, atol=1e-6
        )


@pytest.mark.parametrize(("chunk_rows", "workers"), [(170, 3), (1700, 1), (1700, 2), (5999, 4)])
def test_chunk_size_and_workers(data, expected, chunk_rows, workers):
    assert_same(
        lci_dask.analyze(data, epsilon=0.05, chunk_rows=chunk_rows, workers=workers), expected
    )


def test_row_order(data, expected):
    shuffled = data.sample(frac=1, random_state=1)
    assert_same(lci_dask.analyze(shuffled, epsilon=0.05, chunk_rows=2500), expected)


def test_a_dask_dataframe(data, expected):
    assert_same(lci_dask.analyze(dd.from_pandas(data, npartitions=5), epsilon=0.05), expected)


def test_a_scheduler_with_worker_processes(data, expected, cluster, tmp_path):
    data.to_parquet(tmp_path / "exam.parquet", row_group_size=700)
    options = {"epsilon": 0.05, "chunk_rows": 1100, "scheduler": cluster.scheduler_address}
    assert_same(lci_dask.analyze(tmp_path / "exam.parquet", **options), expected)


@pytest.mark.parametrize("lazy", [False, True])
def test_the_current_client_does_the_work(data, expected, cluster, lazy):
    source = dd.from_pandas(data, npartitions=3) if lazy else data
    with Client(cluster), get_task_stream() as stream:
        result = lci_dask.analyze(source, epsilon=0.05, chunk_rows=1100)
    assert_same(result, expected)
    assert len({task["worker"] for task in stream.data if "summarise" in str(task["key"])}) == 2
    assert sum("regroup" in str(task["key"]) for task in stream.data) > lci.EXCHANGES


def test_bad_input_on_a_cluster_is_still_bad_input(data, cluster, tmp_path):
    data.assign(Q3=7).to_parquet(tmp_path / "exam.parquet")
    with pytest.raises(lci_dask.InputError, match="'Q3' has the value 7"):
        lci_dask.analyze(tmp_path / "exam.parquet", scheduler=cluster.scheduler_address)


def test_the_exchange_spreads_patterns():
    chunk = in_memory(responses(20_000, 30)).chunk
    sizes = [len(part) for part in lci._split(chunk, 8, np.arange(0, 30, 3))]
    assert sum(sizes) == len(chunk.patterns)
    assert max(sizes) < len(chunk.patterns) / 4


def test_large_pieces_are_split_and_small_ones_joined():
    rows = np.split(np.arange(14), [9, 9, 10, 11])
    cut = [
        np.concatenate([rows[at][part] for at, part in c]) for c in _cuts(list(map(len, rows)), 4)
    ]
    assert [chunk.tolist() for chunk in cut] == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
        [8, 9, 10, 11],
        [12, 13],
    ]


def test_a_local_run_opens_no_socket(data, tmp_path):
    data.to_parquet(tmp_path / "exam.parquet")
    script = (
        "import sys; events = []; sys.addaudithook(lambda event, _: events.append(event));"
        "import lci_dask; lci_dask.analyze(sys.argv[1], chunk_rows=2000);"
        "print(sorted(set(events) & {'socket.bind', 'socket.connect'}))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "exam.parquet"])
    assert output.strip() == b"[]"
