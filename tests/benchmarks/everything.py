"""Time every feature through the command, Python and a cluster, at a usual size and ten times it.

    python tests/benchmarks/everything.py [PATTERN ...] [--folder DIR] [--only STEP ...]

A job is run if its name matches a pattern. It prints the table in docs/performance.md.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import tomli_w
from catalogue import JOBS
from common import timed, timed_process
from loopback import loopback_cluster

import lci_dask

STEPS = ("python", "command", "cluster", "baseline", "tenfold")
HEADINGS = (
    *("job", "size", "baseline", "Python", "ratio", "command", "cluster", "MB"),
    *("Python, 10x", "command, 10x", "cluster, 10x", "MB, 10x"),
)
# Anything quicker is run three times, and the median taken.
BRIEF = 1.0


def steady(function):
    seconds = timed(function, 1)[0]
    return timed(function, 3)[0] if seconds < BRIEF else seconds


def in_python(keys, out):
    options = dict(keys)
    kind = options.pop("kind")
    first = options.pop({"simulate": "model", "study": "cases"}.get(kind, "input"))
    if kind in ("convert", "simulate") or not keys["no_report"]:
        options |= {"out": out, "overwrite": True}
    return getattr(lci_dask, kind)(first, **options)


def as_command(keys, out, *words):
    (job := out.with_suffix(".toml")).write_text(tomli_w.dumps(keys))
    return timed_process(
        [sys.executable, "-m", "lci_dask", "run", job, "--out", out, "--overwrite", *words]
    )


def baseline(job, keys, patience):
    """In a process of its own, so that it can be stopped. Returns the seconds, and if it ended."""
    command = [sys.executable, __file__, "--reference", job.name, json.dumps(keys)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        try:
            return float(process.communicate(timeout=patience)[0]), True
        except subprocess.TimeoutExpired:
            process.kill()
            return patience, False


def reference(name, keys):
    call = next(job for job in JOBS if job.name == name).reference(json.loads(keys))
    print("ready", flush=True)
    print(steady(call))


def measure(job, folder, address, options):
    row, out = {"job": job.name, "size": f"{job.size:,}"}, folder / "run"
    sizes = {"": job.size, ", 10x": 10 * job.size} if "tenfold" in options.only else {"": job.size}
    for label, size in sizes.items():
        keys, ours = {"no_report": True} | job.keys(folder, size), None
        if "python" in options.only:
            if not label:
                in_python(keys, out)  # loads, or compiles, its kernels
            row[f"Python{label}"] = ours = steady(lambda keys=keys: in_python(keys, out))
        if "command" in options.only:
            row[f"command{label}"], megabytes = as_command(keys, out)
            row[f"MB{label}"] = f"{megabytes:,.0f}"
        if address:
            row[f"cluster{label}"] = as_command(keys, out, "--scheduler", address)[0]
        if "baseline" in options.only and not label:
            seconds, ended = baseline(job, keys, options.patience)
            row["baseline"] = f"{job.baseline} {'>' * (not ended)}{figure(seconds)}"
            row["ratio"] = f"{'>' * (not ended)}{figure(seconds / ours)}" if ours else ""
    return [figure(row.get(heading, "")) for heading in HEADINGS]


def figure(value):
    if isinstance(value, str):
        return value
    return f"{value:.2g}" if value < 9.95 else f"{value:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--folder", type=Path, help="keeps the inputs between runs")
    parser.add_argument("--only", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--patience", type=float, default=60, help="seconds for a baseline")
    options = parser.parse_args()
    cluster = loopback_cluster() if "cluster" in options.only else nullcontext()
    with tempfile.TemporaryDirectory() as scratch, cluster as running:
        address = running and running.scheduler_address
        (folder := options.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        if address:
            # A running cluster has loaded the package.
            warm_up = {"kind": "study", "cases": "b", "replicates": 8, "stats": "lci,q3,network"}
            as_command(warm_up, folder / "run", "--scheduler", address)
        print("|", " | ".join(HEADINGS), "|\n| --- |" + " ---: |" * (len(HEADINGS) - 1))
        for job in JOBS:
            if any(re.search(pattern, job.name) for pattern in options.patterns):
                print("|", " | ".join(measure(job, folder, address, options)), "|", flush=True)


if __name__ == "__main__":
    reference(*sys.argv[2:]) if sys.argv[1:2] == ["--reference"] else main()
