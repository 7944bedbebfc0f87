import json
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
from bench import ENDLESS, STUDY, assert_same_tables, ended, is_gone, state_of, until

import lci_dask
from lci_dask.io.storage import Place, without_credentials
from lci_dask.service.job_file import load_job
from lci_dask.service.lease import Lease

ROOT = Path(__file__).parents[2]


def record_of(run):
    return json.loads((run / "run.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def stopped(tmp_path):
    """A study that was cancelled after its last checkpoint."""
    run = tmp_path / "run"
    lci_dask.study(**STUDY, workers=1, out=run)
    for table in run.glob("*.parquet"):
        table.unlink()
    (run / "run.json").write_text(json.dumps(record_of(run) | {"state": "cancelled"}))
    return run


def test_a_detached_study_is_watched_cancelled_and_resumed(bench, command, undisturbed_study):
    job = bench.job_file({**ENDLESS, "workers": 1})
    bench.runs.add(str(bench.run))
    assert command("submit", job, "--out", bench.run).exit_code == 0
    pid = until(lambda: (found := state_of(bench.run)).done and found.pid, "progress")
    assert "PARTIAL" in command("gather", bench.run).stdout
    assert not (bench.run / "ratios.csv").exists()
    assert command("submit", job, "--out", bench.run).exit_code == 2
    assert command("cancel", bench.run).exit_code == 0
    until(lambda: is_gone(pid), "the driver's end")
    assert record_of(bench.run)["state"] == "cancelled"
    assert " of 1,000,000" in command("status", bench.run).stdout
    assert command("gather", bench.run, "--wait").exit_code == 1
    assert command("run", job, "--out", bench.run, "--set", "replicates=24").exit_code == 0
    assert_same_tables(bench.run, undisturbed_study)


@pytest.mark.services
def test_a_detached_overwrite_with_bad_input_fails_and_keeps_the_tables(bench, command, frame):
    lci_dask.analyze(frame, out=bench.run, no_report=True)
    before = (bench.run / "pairs.parquet").read_bytes()
    pd.concat([frame, frame * 2]).to_csv(bench.folder / "bad.csv", index=False)
    job = bench.job_file({"kind": "analyze", "input": "bad.csv"})
    assert command("submit", job, "--out", bench.run, "--overwrite").exit_code == 0
    assert "value" in ended(bench.run).error
    result = command("gather", bench.run)
    assert (result.exit_code, result.stdout) == (1, "")
    assert (bench.run / "pairs.parquet").read_bytes() == before


def test_gather_completes_a_study_from_its_checkpoints(stopped, command, undisturbed_study):
    assert "PARTIAL" not in command("gather", stopped).stdout
    assert_same_tables(stopped, undisturbed_study)


def test_partial_tables_are_marked_and_written_only_without_a_driver(stopped, command):
    last = max(stopped.glob("replicates/*"))
    last.write_bytes(b"damaged")
    with Lease.claim(Place.of(str(stopped))):
        before = contents(stopped)
        assert "22 of 24" in command("gather", stopped).stderr
        assert contents(stopped).keys() == before.keys()
    assert command("gather", stopped).exit_code == 0
    ratios = pd.read_parquet(stopped / "ratios.parquet")
    assert ratios.note.str.startswith("partial").all()
    assert set(ratios.replicates + ratios.failed) == {22}
    assert record_of(stopped)["state"] == "cancelled"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"input": "absent.csv"}, "no such file"),
        ({"id": "pupil"}, "pupil"),
        ({"cluster": {"queue": "a; id"}}, "cluster.queue"),
        ({"cluster": {"queue": "a\n"}}, "cluster.queue"),
        ({"cluster": {"directives": ["--qos=a\nid"]}}, "cluster.directives"),
        ({"cluster": {"job": 2}}, "Did you mean 'cluster.jobs'"),
        ({"cluster": {"cores": 3, "processes": 2}}, "must divide"),
        ({"cluster": "absent.toml"}, "no such file"),
        ({"scheduler": "tls://127.0.0.1:1", "tls_key": "absent.pem"}, "no such TLS file"),
    ],
)
def test_submit_refuses_a_bad_job_and_writes_nothing(command, bench, analysis, change, cause):
    result = command("submit", bench.job_file(analysis | change), "--out", bench.run)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
    assert not bench.run.exists()


def test_tls_options_without_a_scheduler_are_refused(command, bench):
    result = command("submit", bench.job_file(STUDY), "--out", bench.run, "--tls-key", "me.key")
    assert (result.exit_code, "--scheduler" in result.stderr) == (2, True)
    assert not bench.run.exists()


@pytest.mark.parametrize("profile", sorted(ROOT.glob("deploy/slurm/*.toml")), ids=lambda p: p.stem)
def test_the_shipped_profiles_load_and_take_overrides(profile):
    job = load_job(str(ROOT / "jobs/paper.toml"), ["cluster.jobs=3"], {"cluster": str(profile)})
    assert (job.cluster.jobs, job.cluster.cores > 1) == (3, True)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://key:se/cr+et@bucket/a.csv", "s3://bucket/a.csv"),
        ("ftp://me:p@ss@host/a", "ftp://host/a"),
        ("got 'https://host/a.csv?X-Amz-Signature=1&b=2'.", "got 'https://host/a.csv'."),
        ("https://host/a?token=1: no such file", "https://host/a: no such file"),
        ("https://host:80/me@school/a.csv", "https://host:80/me@school/a.csv"),
        ("s3://bucket/part-?.csv and is x?y=1", "s3://bucket/part-?.csv and is x?y=1"),
    ],
)
def test_credentials_are_taken_out_of_urls(text, shown):
    assert without_credentials(text) == shown


def test_credentials_in_a_list_reach_no_file(tmp_path):
    model = "memory://me:hunter2@models/own.toml?token=hunter2"
    Place.of(model).write(tomli_w.dumps({"name": "own", "items": [{"count": 4}]}).encode())
    lci_dask.study([model], replicates=1, examinees=200, workers=1, out=tmp_path / "run")
    assert record_of(tmp_path / "run")["job"]["cases"] == ["memory://models/own.toml"]
    assert not [path for path, held in contents(tmp_path).items() if b"hunter2" in held]
