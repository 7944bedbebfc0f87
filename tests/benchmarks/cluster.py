"""The speeds of the commands and of a cluster: python tests/benchmarks/cluster.py PART [SIZE]

The parts are small (which needs Rscript with mirt), answers, analysis, dependent, study and passes.
A cluster here is a scheduler and one single-threaded worker for each core, on loopback.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import tomli_w
from common import ordinary_exam, timed
from distributed import Client
from loopback import loopback_cluster

import lci_dask
from lci_dask.progress import Progress

N_ITEMS = 180
JOBS = Path(__file__).parents[2] / "jobs"
MIRT = (
    "suppressMessages(library(mirt)); fit <- mirt(read.csv(commandArgs(TRUE)), 1, verbose = FALSE);"
    "for (type in c('Q3', 'LDG2')) residuals(fit, type = type, verbose = FALSE)"
)


def command(*words):
    words = [sys.executable, "-m", "lci_dask", *map(str, words)]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def job_file(folder, **keys):
    (folder / "job.toml").write_text(tomli_w.dumps({"no_report": True, **keys}))
    return folder / "job.toml"


def exam_file(folder, n_rows):
    x, path = ordinary_exam(n_rows, N_ITEMS, seed=1), folder / f"exam{n_rows}.parquet"
    pd.DataFrame(x).add_prefix("Q").to_parquet(path, row_group_size=65_536)
    return str(path)


def cpu_seconds():
    """Of this process, which holds the scheduler, and of its children, ended or not."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return ended.ru_utime + ended.ru_stime + sum(sum(p.cpu_times()[:2]) for p in family)


def small(folder, _size):
    exam = JOBS / "lsat7.csv"
    calls = {
        "--help": lambda: command("--help"),
        "LSAT7": lambda: command("analyze", exam, "--no-report", "--overwrite", "--out", folder),
        "LSAT7, R mirt": lambda: subprocess.check_output(["Rscript", "-e", MIRT, exam]),
    }
    # In turns, so that a slow moment of the machine falls on all alike.
    rounds = [[timed(call, 1)[0] for call in calls.values()] for _ in range(5)]
    for name, seconds in zip(calls, np.median(rounds, axis=0), strict=True):
        print(f"{name}: median {seconds:.2f} s")


def answers(folder, _size):
    job = job_file(folder, kind="analyze", input=exam_file(folder, 20_000), stats=["q3"])
    with loopback_cluster() as cluster:
        for name, target in (
            ("local", []),
            ("scheduler", ["--scheduler", cluster.scheduler_address]),
        ):
            seconds = []
            for number in range(5):
                run, start = folder / f"{name}{number}", time.perf_counter()
                command("submit", job, "--out", run, *target)
                seconds.append(time.perf_counter() - start)
                command("gather", run, "--wait")
            print(f"submit, {name}: median {np.median(seconds):.2f} s, first {seconds[0]:.2f} s")
    print(f"status: median {timed(lambda: command('status', run), 5)[0]:.2f} s")
    job = job_file(folder, kind="study", cases=["b"], replicates=1_000_000)
    command("submit", job, "--out", folder / "endless")
    while not json.loads(command("status", folder / "endless", "--json"))["done"]:
        time.sleep(0.5)
    print(
        f"cancel, local study: {timed(lambda: command('cancel', folder / 'endless'), 1)[0]:.2f} s"
    )


def compare(folder, job):
    def measure(name, *commands):
        before = cpu_seconds()
        seconds, _ = timed(lambda: [command(*words) for words in commands], 1)
        cpu, load = cpu_seconds() - before, os.getloadavg()[0]
        print(f"{name}: {seconds:.1f} s, {cpu:.1f} s of CPU, load {load:.1f}", flush=True)
        print(json.loads((folder / name / "run.json").read_text())["timings"], flush=True)
        return seconds

    local = measure("local", ["run", job, "--out", folder / "local"])
    with loopback_cluster() as cluster:
        submit = [
            "submit",
            job,
            "--out",
            folder / "cluster",
            "--scheduler",
            cluster.scheduler_address,
        ]
        remote = measure("cluster", submit, ["gather", folder / "cluster", "--wait"])
    print(f"ratio {remote / local:.2f}")


def analysis(folder, size):
    compare(folder, job_file(folder, kind="analyze", input=exam_file(folder, size or 500_000)))


def dependent(folder, size):
    """A shorter test with guessing and dependent pairs, whose passes are many and brief."""
    from verdict import GUESSING, PLANTED

    model = {"items": [{"count": 45, "guessing": GUESSING}], "pairs": PLANTED}
    lci_dask.simulate(model, examinees=size or 3_000_000, out=folder / "exam", no_report=True)
    compare(folder, job_file(folder, kind="analyze", input="exam"))


def study(folder, size):
    compare(folder, job_file(folder, kind="study", cases=list("bcef"), replicates=size or 2000))


class _Meter(Progress):
    """Each stage's passes: their tasks, bytes over loopback, seconds and the scheduler's CPU."""

    def __init__(self):
        self.passes, self._stage = defaultdict(list), ""

    def stage(self, name, total=None):
        self._stage = name.partition(":")[0]

    def metered(self, compute):
        def readings():
            sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
            return np.array([sent, time.perf_counter(), time.process_time()])

        def measured(runner, graph, keys):
            before = readings()
            values = compute(runner, graph, keys)
            self.passes[self._stage].append([len(graph), *(readings() - before)])
            return values

        return measured


def passes(folder, size):
    # Workers import this script, and must not have loaded the package before a timed job.
    from lci_dask.engine.runner import ClusterRunner
    from lci_dask.service.execute import execute
    from lci_dask.settings.kinds import build_job

    size, n_chunks = size or 64_000, 64
    job = {"kind": "analyze", "input": exam_file(folder, size)}
    meter = _Meter()
    ClusterRunner.compute = meter.metered(ClusterRunner.compute)
    with loopback_cluster() as cluster, Client(cluster):
        execute(build_job({**job, "chunk_rows": size // n_chunks}), progress=meter)
    print(f"{size:,} x {N_ITEMS} in {n_chunks} chunks; means for a pass")
    print(f"{'stage':20}passes   tasks      MB  seconds  scheduler and driver CPU")
    for stage, rows in meter.passes.items():
        tasks, sent, seconds, cpu = np.mean(rows, axis=0)
        print(f"{stage:20}{len(rows):6}{tasks:8.0f}{sent / 1e6:8.2f}{seconds:9.3f}{cpu:9.3f}")


if __name__ == "__main__":
    parts = (small, answers, analysis, dependent, study, passes)
    part = {each.__name__: each for each in parts}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        part(Path(scratch), int(sys.argv[2]) if sys.argv[2:] else None)
