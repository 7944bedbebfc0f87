"""A command is quick if it leaves alone the libraries that it does not need."""

import subprocess
import sys
from pathlib import Path

import pytest

LSAT7 = Path(__file__).parents[2] / "jobs/lsat7.csv"
NUMERICAL = {"numpy", "pandas", "pyarrow", "scipy", "numba", "dask"}
LARGE = {"distributed", "matplotlib", "scipy.stats", "dask.array", "dask.dataframe"}
# Numba loads this module with its compiler, which cached kernels do not need.
COMPILER = "numba.np.linalg"


def imported(*words):
    command = [sys.executable, "-X", "importtime", "-m", "lci_dask", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in modules
    return modules


@pytest.fixture
def analyze(tmp_path):
    """The words of a job that has run once, so that its kernels are cached."""
    words = ["analyze", LSAT7, "--no-report", "--out", tmp_path / "run", "--overwrite"]
    imported(*words)
    return words


def test_help_loads_only_the_parser():
    assert not imported("--help") & {*NUMERICAL, *LARGE, "pydantic", "fsspec"}


def test_a_small_job_and_its_status_load_only_what_they_use(analyze, tmp_path):
    assert not imported(*analyze) & {*LARGE, COMPILER}
    for command in ("status", "cancel"):
        assert not imported(command, tmp_path / "run") & {*NUMERICAL, *LARGE}


def test_a_local_submit_loads_no_cluster_and_no_figures(tmp_path, command):
    job = LSAT7.with_suffix(".toml")
    try:
        assert not imported("submit", job, "--out", tmp_path / "run") & {*LARGE, COMPILER}
    finally:
        command("cancel", tmp_path / "run")


def test_a_process_ends_only_when_arrows_threads_have_let_go():
    script = """
import threading, time
from lci_dask.io import lending

def hold(value):
    time.sleep(0.1)
    print("letting go", flush=True)

lending._MOST_SECONDS = 60
threading.Thread(target=hold, args=[lending.lent(lambda: None)], daemon=True).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "letting go\n"
