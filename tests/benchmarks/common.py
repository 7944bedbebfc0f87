"""Data and clocks for the benchmarks."""

import subprocess
import sys
import time

import numpy as np
from scipy.special import expit, log_expit, logsumexp


def ordinary_items(generator, n_items):
    slopes = generator.uniform(0.8, 2, n_items)
    return slopes, -slopes * generator.uniform(-1.5, 1.5, n_items)


def ordinary_exam(n_rows, n_items, seed, missing=0.0, guessing=0.0):
    """int8 responses, or floats with NaN if a share of them is `missing`."""
    generator = np.random.default_rng(seed)
    slopes, intercepts = ordinary_items(generator, n_items)
    theta = generator.normal(size=n_rows)
    x = np.empty((n_rows, n_items), np.float64 if missing else np.int8)
    for item in range(n_items):
        chance = guessing + (1 - guessing) * expit(slopes[item] * theta + intercepts[item])
        x[:, item] = generator.random(n_rows) < chance
        if missing:
            x[generator.random(n_rows) < missing, item] = np.nan
    return x


def log_likelihood(x, slopes, intercepts):
    """On one fine grid, so that programs with different grids can be compared."""
    nodes = np.linspace(-7, 7, 201)
    logits = np.outer(slopes, nodes) + np.asarray(intercepts)[:, None]
    prior = -(nodes**2) / 2 - logsumexp(-(nodes**2) / 2)
    total = 0.0
    for block in np.array_split(x, len(x) // 5000 + 1):
        joint = (block == 1) @ log_expit(logits) + (block == 0) @ log_expit(-logits) + prior
        total += logsumexp(joint, axis=1).sum()
    return total


def timed(function, repeats):
    """The median seconds of a call, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def timed_process(command):
    """The seconds and peak megabytes of a command, which must succeed."""
    # A child inherits its parent's peak memory, so a small process starts and measures it.
    starter = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", starter, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, int(done.stdout) * 1024 / 1e6
