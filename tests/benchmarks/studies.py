"""Studies: speed beside a loop over the peer, memory, and the paper's tables.

Run one part at a time, such as `python tests/benchmarks/studies.py paper`.
"""

import argparse
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import timed_process
from loopback import loopback_cluster
from peers import numpy_lci, peer_analysis
from threadpoolctl import threadpool_limits

import lci_dask

PAPER = Path(__file__).parents[2] / "jobs" / "paper.toml"
REPLICATES = dict.fromkeys("abcdef", 1000) | {"g": 10}
COMMAND = (sys.executable, "-m", "lci_dask")


def run_paper(out, workers, *assignments):
    """The seconds of the whole command, with its start, checkpoints and report."""
    changes = [word for assignment in assignments for word in ("--set", assignment)]
    command = (*COMMAND, "run", PAPER, "--out", out, "--workers", workers, "--overwrite")
    return timed_process([*command, *changes])[0]


def _others_seconds():
    """Processor time of all but this process and its ended children, niced work included."""
    machine, own = psutil.cpu_times(), psutil.Process().cpu_times()
    return machine.user + machine.system + getattr(machine, "nice", 0) - sum(own[:4])


def paper(out, options):
    """The paper's study at full size, and how its LCI entries meet the published ones."""
    run_paper(out, options.workers, "replicates=2")  # compiles the kernels
    before = _others_seconds()
    seconds = run_paper(out, options.workers)
    load = (_others_seconds() - before) / seconds
    print(f"{seconds:.1f} s on {options.workers} workers; other programs took {load:.2f} cores")
    ratios = pd.read_parquet(out / "ratios.parquet").query("test == 'lci'")
    for ratio in ("dependency", "independency"):
        gap = (ratios[ratio] - ratios[f"paper_{ratio}"]).abs().dropna()
        met = gap <= 0.02 + 2 * ratios[f"{ratio}_se"][gap.index]
        print(f"{ratio}: {met.sum()} of {len(met)} within 0.02 + 2 se; largest gap {gap.max():.3f}")


def _peer_seconds(exam):
    with threadpool_limits(1):
        peer_analysis(exam[:200])  # its imports are not timed
        start = time.perf_counter()
        peer_analysis(exam)
        numpy_lci(exam)
        return time.perf_counter() - start


def peer(_out, options):
    """The same replicates in a loop with one process a core. Drawing them is not timed."""
    total = variance = 0.0
    with ProcessPoolExecutor(options.workers) as pool:
        for case, count in REPLICATES.items():
            indices = range(min(count, options.sample))
            exams = [lci_dask.simulate(case, replicate=at).responses.to_numpy() for at in indices]
            seconds = np.array(list(pool.map(_peer_seconds, exams)))
            print(f"({case}) {seconds.mean():.3f} s a replicate")
            total += count * seconds.mean() / options.workers
            variance += (count / options.workers) ** 2 * seconds.var(ddof=1) / len(seconds)
    print(f"{total:.0f} s (se {variance**0.5:.0f}) for the study on {options.workers} cores")


def _peaks(measure, work):
    """The largest values that `measure` returns while `work` runs."""
    seen, finished = [measure()], threading.Event()

    def watch():
        while not finished.wait(0.1):
            seen.append(measure())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        finished.set()
        watcher.join()
    return np.max(seen, axis=0)


def _cheap_job(out, replicates):
    """Just large enough that 1,000 replicates get worker processes too."""
    job = out / "job.toml"
    job.write_text(
        f"kind = 'study'\ncases = ['b']\nexaminees = 4000\nstats = 'lci'\nreplicates = {replicates}"
    )
    return (*COMMAND, "run", job, "--out", out / str(replicates), "--no-report")


def _megabytes():
    total = 0
    for child in psutil.Process().children(recursive=True):
        try:
            total += child.memory_info().rss
        except psutil.NoSuchProcess:
            continue
    return total / 1e6


def memory(out, options):
    """The driver and its workers together, on a cheap case."""
    for replicates in (1000, 100_000):
        command = (*_cheap_job(out, replicates), "--workers", options.workers)
        peak = _peaks(_megabytes, lambda command=command: timed_process(command))
        print(f"{replicates:,} replicates: {peak:.0f} MB")


def graph(out, options):
    """The tasks that a scheduler holds, on the same case."""
    with loopback_cluster(options.workers) as cluster:
        for replicates in (1000, 100_000):
            command = (*_cheap_job(out, replicates), "--scheduler", cluster.scheduler_address)
            tasks, peak = _peaks(
                lambda: (len(cluster.scheduler.tasks), _megabytes()),
                lambda command=command: timed_process(command),
            )
            print(f"{replicates:,} replicates: {tasks:.0f} tasks, {peak:.0f} MB")


def simulate(out, options):
    """Data sets of 45 ordinary items."""
    (model := out / "model.toml").write_text("[[items]]\ncount = 45")
    for examinees in (1_000_000, 10_000_000):
        sizes = ("--examinees", examinees, "--workers", options.workers)
        seconds, peak = timed_process(
            (*COMMAND, "simulate", model, *sizes, "--out", out / str(examinees))
        )
        print(f"{examinees:,} x 45: {seconds:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (paper, peer, memory, graph, simulate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--sample", type=int, default=30, help="replicates a case, for the peer")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.part](Path(folder), arguments)
