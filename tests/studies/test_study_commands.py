"""Studies and data sets from the command line, and from a script, in real processes."""

import json
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import lci_dask


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("gave up waiting")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_unguarded_script_that_is_killed_resumes_to_the_same_tables(tmp_path):
    options = {"cases": "b", "examinees": 300, "stats": "lci", "out": str(tmp_path / "run")}
    # Far more replicates than are wanted, so that the kill cannot come too late.
    endless = options | {"replicates": 10**6, "workers": 2, "batch_size": 2}
    (script := tmp_path / "script.py").write_text(f"import lci_dask\nlci_dask.study(**{endless})")
    with subprocess.Popen([sys.executable, script], stderr=subprocess.DEVNULL) as driver:
        try:
            wait_until(lambda: len(list(tmp_path.glob("run/replicates/case*"))) >= 5)
            family = [process := psutil.Process(driver.pid), *process.children(recursive=True)]
            assert len(family) >= 3
            assert not any(member.net_connections("inet") for member in family)
        finally:
            driver.kill()
    wait_until(lambda: all(map(has_ended, family)))
    assert json.loads((tmp_path / "run" / "run.json").read_text())["state"] == "running"

    resumed = lci_dask.study(**options, replicates=260, workers=1, no_report=True)
    assert resumed.summary["from_checkpoints"] > 0
    undisturbed = lci_dask.study(**options | {"out": None}, replicates=260, workers=1)
    pd.testing.assert_frame_equal(resumed.ratios, undisturbed.ratios, check_exact=True)
    pd.testing.assert_frame_equal(resumed.curves, undisturbed.curves, check_exact=True)


def test_a_study_prints_tables_in_the_papers_shape(command, tmp_path):
    (tmp_path / "mine.toml").write_text("[[items]]\ncount = 4")
    (job := tmp_path / "job.toml").write_text("kind = 'study'\ncases = ['b', 'mine.toml']")
    options = ("--set", "replicates=2", "--workers", 1, "--no-report")
    done = command("run", job, "--out", tmp_path / "run", *options)
    assert done.exit_code == 0
    lines = done.stdout.splitlines()
    assert lines[0] == "Case (b): 7 items, 10,000 examinees, 2 replicates"
    assert lines[1].split()[2:8] == ["dependency", "se", "paper", "independency", "se", "paper"]
    assert lines[2].startswith("LCI (ε = 0.01)")
    assert lines[2].split()[6::3] == ["0.977", "0.737"]
    assert lines[8].startswith("Case (mine): 4 items")
    assert command("run", job, "--out", tmp_path / "run", *options).stdout == done.stdout


def test_simulate_prints_the_true_arcs(command, tmp_path):
    done = command("simulate", "b", "--examinees", 50, "--seed", 2, "--out", tmp_path)
    assert (done.exit_code, done.stdout.split()[-3:-1]) == (0, ["X6", "X7"])
    assert pd.read_parquet(tmp_path / "data").shape == (50, 7)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("kind = 'study'\ncases = ['b']\nreplicas = 5", "job.toml: unknown key 'replicas'"),
        ("kind = 'study'\ncases = ['b', 'loop.toml']", "loop.toml: the parents form a cycle"),
        ("kind = 'simulate'\nmodel = 'loop.toml'", "loop.toml: the parents form a cycle"),
    ],
)
def test_bad_files_end_with_status_2_and_no_run(command, tmp_path, job, message):
    (tmp_path / "loop.toml").write_text("items = [{parents = 'X1', shifts = 1}]")
    (tmp_path / "job.toml").write_text(job)
    done = command("run", tmp_path / "job.toml", "--out", tmp_path / "run")
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (tmp_path / "run").exists()
