"""Against the S3 server that .ci/steps/services.sh starts."""

import json
import os
import signal
import uuid
from pathlib import Path

import pytest
from bench import ENDLESS, STUDY, assert_same_tables, ended, state_of, until

import lci_dask
from lci_dask.io.storage import Place

pytestmark = pytest.mark.services


@pytest.fixture
def bucket():
    endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
    assert endpoint.startswith("http://127.0.0.1:"), "run these through .ci/steps/services.sh"
    return f"s3://exams/{uuid.uuid4().hex}"


def test_an_analysis_from_s3_to_s3_outlives_its_driver(bench, bucket, full_analysis):
    (analysis, expected), run = full_analysis, f"{bucket}/run"
    job = {**analysis, "input": f"{bucket}/exam.parquet", "no_report": False}
    Place.of(job["input"]).write(Path(analysis["input"]).read_bytes())
    bench.scheduler(), bench.worker("one"), bench.worker("two")
    bench.hold("Fitting")
    bench.submit(job, out=run)
    os.kill(bench.held_driver(), signal.SIGKILL)
    assert Place.of(run).matching("passes/*.zip")
    bench.release()
    assert "item_a" in bench.command("gather", run, "--wait").stdout
    assert_same_tables(run, expected)
    assert not Place.of(run).matching("passes/*")
    for file in ("run.json", "report.html", state_of(run).log.removeprefix(f"{run}/")):
        assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in (Place.of(run) / file).read()


def test_a_study_is_cancelled_gathered_and_resumed(bench, bucket, undisturbed_study):
    run = f"{bucket}/run"
    bench.submit(ENDLESS, "--workers", 1, out=run)
    until(lambda: Place.of(run).matching("replicates/*"), "checkpoints")
    assert "in use" in bench.submit(ENDLESS, out=run, expect=2).stderr
    bench.command("cancel", run)
    assert ended(run).state == "cancelled"
    assert "PARTIAL" in bench.command("gather", run).stdout
    assert json.loads((Place.of(run) / "run.json").read())["summary"]["partial"]
    bench.submit(STUDY, "--workers", 1, out=run)
    assert_same_tables(run, undisturbed_study)


def test_a_data_set_is_written_analysed_and_overwritten(bucket):
    drawn = lci_dask.simulate("b", examinees=900, chunk_rows=300, out=f"{bucket}/data")
    result = lci_dask.analyze(f"{bucket}/data", out=f"{bucket}/run", abilities=True)
    assert result.pairs.lci.tolist() == pytest.approx(lci_dask.analyze(drawn.responses).pairs.lci)
    assert len(result.abilities) == 900
    again = lci_dask.simulate("b", examinees=100, out=f"{bucket}/data", overwrite=True)
    assert len(again.responses) == 100


def test_only_one_can_create_a_file(bucket):
    file = Place.of(f"{bucket}/lease")
    file.create(b"first")
    with pytest.raises(FileExistsError):
        file.create(b"second")
    assert file.read() == b"first"


def test_wrong_credentials_are_one_message(bench, bucket, analysis):
    bench.env["AWS_SECRET_ACCESS_KEY"] = "mistaken"
    for job, out in (({**analysis, "input": f"{bucket}/x.csv"}, None), (STUDY, f"{bucket}/run")):
        said = bench.submit(job, out=out, expect=2).stderr
        assert bucket in said
        assert "mistaken" not in said
