"""Against the one-node Slurm that .ci/steps/services.sh starts."""

import os
import subprocess

import pandas as pd
import psutil
import pytest
from bench import ENDLESS, STUDY, assert_same_tables, ended, state_of, until

pytestmark = pytest.mark.services

CLUSTER = {"memory": "1GB", "head_memory": "1GB", "interface": "lo", "walltime": "00:20:00"}


@pytest.fixture(autouse=True)
def _slurm():
    assert "LCI_TEST_SLURM" in os.environ, "run these through .ci/steps/services.sh"
    yield
    until(lambda: not queue(), "an empty queue")


def queue(role="", states="PD,R"):
    """The ids of the jobs in these states: by default, those that wait or run."""
    words = ["squeue", "--noheader", f"--states={states}", "--format=%i %j"]
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.split()[0] for line in lines if f"lci-{role}" in line]


def test_a_cancelled_worker_job_is_replaced_and_nothing_is_exposed(bench, undisturbed_study):
    run = bench.folder / "it's 100%j $(touch pwned) `id`; run"
    cluster = {**CLUSTER, "prologue": ["export TOKEN=hunter2"]}
    bench.hold("Replicates")
    assert "Slurm job" in bench.submit({**STUDY, "cluster": cluster}, out=run).stderr
    driver = psutil.Process(bench.held_driver())

    (key,) = run.glob(".tls-*")
    assert key.stat().st_mode & 0o777 == 0o600
    workers = [p for p in psutil.process_iter(["cmdline"]) if str(key) in (p.info["cmdline"] or ())]
    assert workers
    assert all(any(word.startswith("tls://") for word in p.info["cmdline"]) for p in workers)
    family = [driver, *workers, *(child for p in workers for child in p.children())]
    listening = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
    assert {c.laddr.ip for c in listening} == {"127.0.0.1"}

    (first,) = queue("worker")
    subprocess.run(["scancel", first], check=True)
    until(lambda: set(queue("worker")) - {first}, "another worker job")
    bench.release()
    assert_same_tables(run, undisturbed_study)
    assert not key.exists()
    assert not list(bench.folder.rglob("pwned"))
    assert len(list(run.glob("logs/*.log"))) == 2
    for file in [run / "run.json", *run.glob("logs/*")]:
        assert "hunter2" not in file.read_text()


def test_a_worker_job_that_reaches_its_walltime_is_replaced(bench, analysis, undisturbed_analysis):
    bench.hold("Fitting")
    # A minute is Slurm's least. The chunks die with the only worker.
    bench.submit({**analysis, "cluster": {**CLUSTER, "walltime": "00:01:00"}})
    bench.held_driver()
    (first,) = queue("worker")
    until(lambda: first in queue("worker", "TIMEOUT"), "the walltime")
    bench.release()
    assert_same_tables(bench.run, undisturbed_analysis)


def first_in_workers(command):
    return {
        **CLUSTER,
        "prologue": [f"if [[ $SLURM_JOB_NAME == lci-worker-* ]]; then {command}; fi"],
    }


def test_a_worker_job_that_dies_before_it_connects_is_replaced(bench, undisturbed_study):
    once = bench.folder / "died"
    bench.submit({**STUDY, "cluster": first_in_workers(f"mkdir {once} && exit 1")})
    assert_same_tables(bench.run, undisturbed_study)
    assert once.exists()


def test_worker_jobs_that_always_die_end_the_run(bench):
    bench.submit({**STUDY, "cluster": first_in_workers("echo no such module; exit 1")})
    error = ended(bench.run).error
    (log,) = bench.run.glob("logs/*-workers.log")
    assert "3 worker jobs in a row ended" in error
    assert str(log) in error
    assert log.read_text().count("no such module") == 3


def test_a_foreground_command_takes_a_profile(bench, frame, analysis, undisturbed_analysis):
    profile = bench.folder / "profile.toml"
    profile.write_text('[cluster]\nmemory = "1GB"\ninterface = "lo"\n')
    options = ["--stats", "lci,q3,g2", "--chunk-rows", analysis["chunk_rows"], "--no-report"]
    options += ["--cluster", profile, "--out", bench.run]
    pd.concat([frame, frame * 2]).to_csv(bench.folder / "bad.csv", index=False)
    assert "has the value" in bench.command("analyze", "bad.csv", *options, expect=2).stderr
    bench.command("analyze", analysis["input"], *options)
    assert_same_tables(bench.run, undisturbed_analysis)
    logs = bench.run.glob("logs/*-workers.log")
    assert ["Registered to" in log.read_text() for log in logs] == [True, True]


def test_an_analysis_on_a_profile_survives_the_end_of_its_head_job(
    bench, analysis, undisturbed_analysis
):
    profile = bench.folder / "profile.toml"
    profile.write_text('[cluster]\ncores = 2\nmemory = "2GB"\ninterface = "lo"\n')
    bench.hold("Fitting")
    bench.submit(analysis, "--cluster", profile)
    bench.held_driver()
    subprocess.run(["scancel", *queue("head")], check=True)
    assert "told to stop" in ended(bench.run).error
    assert list(bench.run.glob("passes/*.zip"))
    bench.release()
    bench.submit(analysis, "--cluster", profile)
    assert_same_tables(bench.run, undisturbed_analysis)


def test_cancel_ends_all_of_a_runs_jobs(bench):
    bench.submit({**ENDLESS, "cluster": CLUSTER})
    until(lambda: list(bench.run.glob("replicates/*.parquet")), "checkpoints")
    bench.command("cancel", bench.run)
    until(lambda: not queue(), "an empty queue")
    assert state_of(bench.run).state == "cancelled"


def test_jobs_that_never_run(bench):
    refused = bench.submit({**STUDY, "cluster": {**CLUSTER, "queue": "absent"}}, expect=1)
    assert "invalid partition" in refused.stderr.lower()

    bench.submit({**STUDY, "cluster": {**CLUSTER, "directives": ["--hold"]}})
    assert state_of(bench.run).state == "queued"
    subprocess.run(["scancel", *queue("head")], check=True)
    assert "ended before its driver started" in ended(bench.run).error

    bench.submit({**STUDY, "cluster": {**CLUSTER, "memory": "9TB"}})
    assert "refused a worker job" in ended(bench.run).error
    refused = bench.command("run", "job.toml", "--out", bench.run, expect=1)
    assert "refused a worker job" in refused.stderr

    # The node has too few cores for both jobs.
    bench.submit({**STUDY, "cluster": {**CLUSTER, "cores": 4}, "worker_timeout": 2})
    found = ended(bench.run)
    assert "no worker for 2 s" in found.error
    assert found.stage == "Waiting for workers"
