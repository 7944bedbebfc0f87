"""How far the slowest jobs of everything.py are from what the libraries and the processor allow.

    python tests/benchmarks/limits.py [--folder DIR]

A job's floor is the sum of three things, each measured in this run: its library reading the file;
pandas building the result's tables, or PyArrow writing the data set; and its chief arithmetic, at
the speed of a large matrix product on all cores. All else that the job does counts as distance.
"""

import argparse
import re
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from catalogue import JOBS
from common import timed, timed_process
from distributed import Client
from everything import as_command, figure, in_python, steady
from loopback import loopback_cluster

from lci_dask.dependence import q3
from lci_dask.dependence.network import absent_arcs
from lci_dask.engine.runner import ClusterRunner
from lci_dask.io.dataset import chunk_file
from lci_dask.irt import dense, information, likelihood
from lci_dask.irt.products import SLAB, Factors
from lci_dask.irt.scores import ScoreTable
from lci_dask.responses import census

SLOWEST = "tiny|8 items|450|200 groups|verdict|convert (?!long|fixed)"
LIBRARIES = "numba, pandas, pyarrow.parquet, scipy.linalg, scipy.special, dask, fsspec, pydantic"


def _pairs(patterns):
    """The operations in a symmetric product of what each pattern answered."""
    return (np.bitwise_count(patterns.answered).sum(axis=1, dtype=float) ** 2).sum()


def _products(factors, choices, *_):
    return choices.size * len(factors.slabs) * SLAB


# Additions and multiplications, from the arguments of the functions that do nearly all of them.
OPERATIONS = {
    (Factors, "count"): lambda *arguments: 2 * _products(*arguments),
    (Factors, "_joint"): _products,
    (ScoreTable, "integrate"): lambda table, _, measures: (
        2 * measures.size * len(table._functions.T)
    ),
    (census, "_count"): lambda chunk, **_: _pairs(chunk.patterns),
    (q3, "_summarise"): lambda chunk, **_: _pairs(chunk.patterns),
    (information, "_of_booklet"): lambda ladder, *_: _pairs(ladder.booklet),
    (information, "_of_complete"): lambda tile, *_: 5 * _pairs(tile.patterns),
    (information, "_expanded"): lambda _, patterns, __, curves, orders: (
        _pairs(patterns) * curves.n_terms**2 * orders
    ),
    (likelihood, "score_products"): lambda *arguments: 9 * _pairs(arguments[-1].patterns),
    (absent_arcs, "_summarise"): lambda *arguments: 23 * _pairs(arguments[-1].patterns),
    (dense, "dpotrf"): lambda square, **_: len(square) ** 3 / 3,
    (dense, "dpotri"): lambda square, **_: len(square) ** 3 * 2 / 3,
}


def counting(function, cost, counts):
    def counted(*arguments, **options):
        counts.append(cost(*arguments, **options))
        return function(*arguments, **options)

    return counted


def operations_and_result(call):
    counts = []
    with ExitStack() as stack:
        for (owner, name), cost in OPERATIONS.items():
            counted = counting(getattr(owner, name), cost, counts)
            stack.enter_context(patch.object(owner, name, counted))
        result = call()
    return sum(counts), result


def operations_a_second():
    square = np.ones((2000, 2000))
    return 2 * len(square) ** 3 / min(timed(lambda: square @ square, 1)[0] for _ in range(5))


def _frames(tables):
    return [pd.DataFrame(columns) for columns in tables]


def measure(job, folder, speed):
    keys, out = {"no_report": True} | job.keys(folder, job.size), folder / "run"
    operations, result = operations_and_result(partial(in_python, keys, out))
    ours = steady(partial(in_python, keys, out))
    if keys["kind"] == "convert":
        table = pq.read_table(out / "data").combine_chunks()
        read, give = job.reference(keys), partial(chunk_file, table, table.column_names)
    else:
        read = partial(pq.read_table, f"{keys['input']}/data")
        columns = [{name: each.array for name, each in t.items()} for t in result.tables.values()]
        give = partial(_frames, columns)
    parts = steady(read), steady(give), operations / speed
    return job.name, ours, *parts, ours / sum(parts)


def fixed_costs(folder):
    """What a process, and a pass on a cluster, cost beside the same with nothing to do."""
    job = next(job for job in JOBS if job.name == "tiny, 12 items, verdict")
    keys, out = {"no_report": True} | job.keys(folder, job.size), folder / "run"
    ours = timed(lambda: as_command(keys, out), 5)[0]
    bare = timed(lambda: timed_process([sys.executable, "-c", f"import {LIBRARIES}"]), 5)[0]
    print(f"\nThe tiny exam's command: {ours:.2f} s; importing its libraries alone: {bare:.2f} s")
    with loopback_cluster() as cluster, Client(cluster) as client:
        in_python(keys, out)
        counted = counting(ClusterRunner.compute, lambda *_: 1, passes := [])
        with patch.object(ClusterRunner, "compute", counted):
            ours = timed(partial(in_python, keys, out), 1)[0] / len(passes)
        bare = timed(lambda: client.submit(int, pure=False).result(), 50)[0]
    print(f"Its pass on a cluster: {ours * 1e3:.0f} ms; an empty task: {bare * 1e3:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the inputs between runs")
    options, speed = parser.parse_args(), operations_a_second()
    print(f"{speed / 1e9:.0f} billion operations a second\n")
    print("| job | Python | reading | output | arithmetic | times the floor |")
    print("| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for job in JOBS:
            if re.search(SLOWEST, job.name):
                print("|", " | ".join(map(figure, measure(job, folder, speed))), "|", flush=True)
        fixed_costs(folder)


if __name__ == "__main__":
    main()
