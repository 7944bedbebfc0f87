"""Whatever is killed, the tables are those of an undisturbed run."""

import json
import os
import signal
import socket

import pytest
from bench import ENDLESS, STUDY, assert_same_tables, ended, is_gone, state_of, until
from distributed import Client, Security

pytestmark = pytest.mark.services


def test_a_killed_worker_that_is_not_the_drivers(bench, trial):
    job, stage, expected = trial
    bench.scheduler()
    workers = [bench.worker("one"), bench.worker("two")]
    bench.hold(stage)
    bench.submit(job)
    driver = bench.held_driver()
    (victim,) = [worker for worker in workers if worker.pid != driver]
    victim.kill()
    bench.release()
    assert_same_tables(bench.run, expected)


def test_the_drivers_worker_is_killed(bench, trial):
    job, stage, expected = trial
    bench.scheduler()
    bench.worker("one"), bench.worker("two")
    bench.hold(stage)
    bench.submit(job, "--overwrite")
    os.kill(bench.held_driver(), signal.SIGKILL)
    bench.release()
    assert_same_tables(bench.run, expected)
    (log,) = (bench.run / "logs").iterdir()
    assert log.read_text().count("The driver started") == 2
    if job is STUDY:
        assert json.loads((bench.run / "run.json").read_text())["summary"]["from_checkpoints"] >= 4


def test_the_scheduler_is_killed_and_the_job_resubmitted(bench, trial):
    job, stage, expected = trial
    scheduler, worker = bench.scheduler(), bench.worker("one")
    bench.hold(stage)
    bench.submit(job)
    bench.held_driver()
    scheduler.kill()
    until(lambda: worker.poll() is not None or not state_of(bench.run).is_active, "the driver")
    assert state_of(bench.run).state != "running"
    bench.release()
    bench.scheduler(), bench.worker("two")
    bench.submit(job)
    assert_same_tables(bench.run, expected)


def test_a_killed_driver_says_so_and_a_truncated_checkpoint_is_redone(bench, trial):
    job, stage, expected = trial
    bench.hold(stage)
    bench.submit(job, "--workers", 1)
    os.kill(bench.held_driver(), signal.SIGKILL)
    assert ended(bench.run).driver_died
    shown = json.loads(bench.command("status", bench.run, "--json").stdout)
    assert (shown["state"], os.path.exists(shown["log"])) == ("failed", True)
    checkpoint = min([*bench.run.glob("replicates/*.parquet"), *bench.run.glob("passes/*.zip")])
    checkpoint.write_bytes(checkpoint.read_bytes()[:-40])
    bench.release()
    bench.submit(job, "--workers", 1)
    assert_same_tables(bench.run, expected)


def test_the_submitters_whole_session_is_killed(bench, undisturbed_study):
    bench.hold("Replicates")
    bench.runs.add(str(bench.run))
    words = ["submit", bench.job_file(STUDY), "--out", bench.run, "--workers", 1]
    shell = bench.shell('"$0" -m lci_dask "$@"; sleep 600', *words)
    bench.held_driver()
    os.killpg(shell.pid, signal.SIGKILL)
    shell.wait()
    bench.release()
    assert_same_tables(bench.run, undisturbed_study)


def test_a_full_disk(bench, undisturbed_study):
    bench.hold("Replicates")
    bench.submit(STUDY, "--workers", 1)
    bench.held_driver()
    (bench.gate / "full").touch()
    bench.release()
    assert ended(bench.run).state == "failed"
    (log,) = (bench.run / "logs").iterdir()
    assert "No space left" in log.read_text()
    (bench.gate / "full").unlink()
    bench.submit(STUDY, "--workers", 1)
    assert_same_tables(bench.run, undisturbed_study)
    assert not list(bench.run.rglob("*.partial"))


def test_cancel_empties_the_cluster_and_two_jobs_then_share_its_one_thread(
    bench, analysis, undisturbed_analysis, undisturbed_study
):
    bench.scheduler(), bench.worker("only")
    bench.submit(ENDLESS)
    until(lambda: len(list(bench.run.glob("replicates/*.parquet"))) > 2, "checkpoints")
    bench.command("cancel", bench.run)
    assert state_of(bench.run).state == "cancelled"
    with Client(bench.address, set_as_default=False) as client:
        count = lambda dask_scheduler: len(dask_scheduler.tasks)  # noqa: E731
        until(lambda: client.run_on_scheduler(count) == 0, "an idle cluster")
    # The analysis must get through while the study's driver is still on the worker.
    bench.submit(ENDLESS)
    bench.submit(analysis, out=bench.folder / "other")
    assert_same_tables(bench.folder / "other", undisturbed_analysis)
    assert state_of(bench.run).state == "running"
    bench.command("cancel", bench.run)
    bench.submit(STUDY)
    assert_same_tables(bench.run, undisturbed_study)


def test_a_foreground_job_ends_when_its_scheduler_dies(bench):
    scheduler = bench.scheduler()
    bench.worker("one")
    words = ["run", bench.job_file(ENDLESS), "--out", bench.run, "--scheduler", bench.address]
    job = bench.start("lci_dask", *words)
    until(lambda: list(bench.run.glob("replicates/*.parquet")), "checkpoints")
    scheduler.kill()
    until(lambda: is_gone(job.pid), "the job's end")
    assert job.wait() == 1
    assert "connection to the scheduler was lost" in state_of(bench.run).error


def test_an_unreachable_scheduler(bench):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bench.address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "no scheduler answered" in bench.submit(STUDY, expect=1).stderr
    assert not bench.run.exists()


def test_a_cluster_without_workers_and_one_that_loses_them(bench):
    bench.scheduler()
    assert "no worker yet" in bench.submit(STUDY, "--worker-timeout", 1).stderr
    assert "no worker started" in bench.command("gather", bench.run, "--wait", expect=1).stderr
    bench.command("cancel", bench.run)
    worker, other = bench.worker("one"), bench.folder / "other"
    words = ["--out", other, "--scheduler", bench.address, "--set", "worker_timeout=2"]
    job = bench.start("lci_dask", "run", bench.job_file(ENDLESS), *words)
    until(lambda: list(other.glob("replicates/*.parquet")), "checkpoints")
    worker.kill()
    until(lambda: is_gone(job.pid), "the job's end")
    assert "no worker for 2 s" in state_of(other).error
    # The driver that was waiting at the scheduler found itself cancelled.
    assert state_of(bench.run).state == "cancelled"
    assert not (bench.run / "replicates").exists()


def test_unfit_workers_are_refused_by_name(bench, analysis):
    bench.scheduler(), bench.worker("plain")
    # Each process finds its own working directory here, as nodes find their own local disks.
    own = "/proc/self/cwd"
    refusal = bench.submit(STUDY, out=f"{own}/run", expect=1).stderr
    assert "worker 'plain' cannot see the run directory" in refusal
    os.link(analysis["input"], bench.folder / "exam.parquet")
    bench.worker("old", LCI_TEST_VERSION="0.0.1")
    refusal = bench.submit({**analysis, "input": f"{own}/exam.parquet"}, expect=1).stderr
    assert f"worker 'plain' cannot see {own}/exam.parquet" in refusal
    assert "worker 'old' has lci-dask 0.0.1" in refusal
    assert not bench.run.exists()


def test_a_scheduler_behind_tls(bench, undisturbed_study):
    made, key = Security.temporary(), bench.folder / "key.pem"
    key.write_text(made.tls_worker_key + made.tls_worker_cert)
    tls = ["--tls-ca-file", key, "--tls-cert", key, "--tls-key", key]
    bench.scheduler(*tls), bench.worker("one", *tls)
    assert bench.address.startswith("tls://")
    assert "TLS needs" in bench.submit(STUDY, expect=2).stderr
    bench.submit(STUDY, *tls)
    assert_same_tables(bench.run, undisturbed_study)
    bench.command("run", "job.toml", "--out", "front", "--scheduler", bench.address, *tls)
    assert_same_tables(bench.folder / "front", undisturbed_study)


def test_every_kind_of_job_can_be_submitted(bench):
    bench.scheduler(), bench.worker("one")
    jobs = {
        "drawn": {"kind": "simulate", "model": "b", "examinees": 600, "chunk_rows": 200},
        "copy": {"kind": "convert", "input": "drawn"},
        "ability": {"kind": "latent", "input": "copy", "parameters": "drawn/items.parquet"},
    }
    jobs["ability"]["scaling"] = 1.7
    for name, job in jobs.items():
        bench.submit({**job, "no_report": True}, out=bench.folder / name)
        assert bench.command("gather", name, "--wait").stdout
    # Relative paths name the same job as the absolute ones that its driver was given.
    again = bench.command("run", "job.toml", "--out", "ability")
    assert "already holds" in again.stderr
