"""Time `analyze` beside the fastest peer: python tests/benchmarks/analysis.py [PART ...]

The parts are api, core, lci and command. LCI_DASK_EXAMS may name a folder with pisa2006.parquet.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import log_likelihood, ordinary_exam, timed, timed_process
from peers import numpy_lci, peer_analysis, peer_codes
from threadpoolctl import threadpool_limits

import lci_dask
from lci_dask.dependence.core import Exam, examine
from lci_dask.responses.chunk import Chunk, Rows
from lci_dask.responses.matrix import MemoryMatrix

SEED = int(os.environ.get("SEED", "2027"))


def show(name, ours, theirs, extra=""):
    print(f"{name:34} ours {ours:7.3f} s  peer {theirs:7.2f} s  {theirs / ours:6.1f}x  {extra}")


def exams():
    for rows, items in [(10_000, 20), (100_000, 45), (20_000, 100), (1_000_000, 45)]:
        yield f"{rows:,} x {items}", ordinary_exam(rows, items, SEED)
    yield "100,000 x 45, 10% missing", ordinary_exam(100_000, 45, SEED, missing=0.1)
    if folder := os.environ.get("LCI_DASK_EXAMS"):
        frame = pd.read_parquet(Path(folder, "pisa2006.parquet")).filter(regex="^R")
        yield "PISA 2006", frame.to_numpy(float, na_value=np.nan)


def api():
    """Fit, Q3 and G², warm. Ours includes standard errors; the peer's does not."""
    peer_analysis(ordinary_exam(2000, 10, 0))
    for name, x in exams():
        codes = peer_codes(x)
        # Both programs get the same array wherever the peer's format allows.
        ours = partial(lci_dask.analyze, x if x.dtype.kind == "f" else codes, stats="q3,g2")
        ours()
        seconds, result = timed(ours, 5)
        peer_seconds, peer = timed(partial(peer_analysis, codes), 3 if x.size < 3e6 else 1)
        gain = log_likelihood(x, result.items.slope, result.items.intercept) - log_likelihood(
            x, *peer
        )
        show(name, seconds, peer_seconds, f"log-likelihood {gain:+.4f}")


def core():
    """What a replicate runs, on one core."""
    if os.sched_getaffinity(0) != {0}:
        # The peer's thread pool sizes itself when it is first used.
        command = [sys.executable, __file__, "core"]
        print(subprocess.check_output(["taskset", "-c", "0", *command], text=True), end="")
        return
    x = ordinary_exam(10_000, 20, SEED)

    def ours():
        chunk = Chunk.of(Rows.from_flags(x >= 0, x == 1), x.shape[1])
        return examine(Exam.of(MemoryMatrix(chunk)), ("lci", "q3", "g2"))

    def theirs():
        return peer_analysis(x), numpy_lci(x)

    with threadpool_limits(1):
        ours(), theirs()
        # In turns, so that a slow moment of the machine falls on both alike.
        rounds = [(timed(ours, 5)[0], timed(theirs, 1)[0]) for _ in range(15)]
        show("core with LCI, 10,000 x 20", *np.median(rounds, axis=0))


def lci():
    """Through the API, so ours includes the fit. The group-by is timed on every tenth pair."""
    x = ordinary_exam(1_000_000, 45, SEED)
    lci_dask.analyze(x[:50_000], stats="lci")
    seconds, result = timed(partial(lci_dask.analyze, x, stats="lci"), 3)
    pairs = list(itertools.combinations(range(45), 2))
    setup = timed(partial(numpy_lci, x, pairs[:1]), 1)[0]
    sampled, values = timed(partial(numpy_lci, x, pairs[::10]), 1)
    error = np.nanmax(np.abs(values[np.triu_indices(45, 1)] - result.pairs.lci))
    whole = setup + (sampled - setup) * (len(pairs) - 1) / (len(pairs[::10]) - 1)
    show("LCI, 1,000,000 x 45", seconds, whole, f"largest difference {error:.0e}")


def command():
    """Whole processes on one Parquet file; ours adds LCI and standard errors."""
    with tempfile.TemporaryDirectory() as folder:
        costs = []
        for rows in (1_000_000, 10_000_000):
            path = Path(folder, f"{rows}.parquet")
            pd.DataFrame(ordinary_exam(rows, 45, SEED)).add_prefix("X").to_parquet(path)
            ours = [sys.executable, "-m", "lci_dask", "analyze", path, "--stats", "lci,q3,g2"]
            ours += ["--out", Path(folder, "run"), "--overwrite", "--no-report"]
            runs = [timed_process(ours) for _ in range(3 if rows == 1_000_000 else 1)]
            costs.append((statistics.median(run[0] for run in runs), max(run[1] for run in runs)))
        script = (
            f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import pandas, peers;"
            "peers.peer_analysis(pandas.read_parquet(sys.argv[1]).to_numpy())"
        )
        peer = timed_process([sys.executable, "-c", script, Path(folder, "1000000.parquet")])
    (seconds, peak), (large_seconds, large_peak) = costs
    show("command, 1,000,000 x 45", seconds, peer[0], f"{peak:.0f} MB, peer {peer[1]:.0f} MB")
    print(
        f"command, 10,000,000 x 45: {large_seconds:.1f} s "
        f"({large_seconds / seconds:.1f} times 1,000,000), {large_peak:.0f} MB"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (api, core, lci, command)}
    for name in sys.argv[1:] or parts:
        parts[name]()
