import json
import time

import pytest

import lci_dask
from lci_dask.io.storage import Place
from lci_dask.progress import Progress
from lci_dask.service import heartbeat
from lci_dask.service.cancel import cancel
from lci_dask.service.lease import Holder, Lease, Superseded
from lci_dask.service.status import status

ELSEWHERE = {"machine": "another-node", "pid": 1}


@pytest.fixture
def run(tmp_path):
    return Place.of(str(tmp_path / "run"))


def test_a_second_driver_is_refused_until_the_first_lets_go(run, frame):
    with Lease.claim(run), pytest.raises(lci_dask.InputError, match="in use"):
        lci_dask.analyze(frame, out=run.path, overwrite=True, no_report=True)
    lci_dask.analyze(frame, out=run.path, no_report=True)
    assert status(run).state == "done"
    assert [file.name for file in run.matching(".lease*")] == [".lease-2.json"]


def test_two_claims_of_one_number_have_one_winner(run):
    first = Lease(run, 1, Holder())
    with pytest.raises(Superseded):
        Lease(run, 1, Holder())
    first.require()


def test_a_restarted_driver_takes_over_and_the_old_one_cannot_write(run):
    old = Lease.claim(run, Holder(**ELSEWHERE))
    with pytest.raises(Superseded):
        Lease.take_over(run, "another submission")
    new = Lease.take_over(run, old.holder.submission)
    (new.fenced / "table").write(b"new")
    for change in (lambda: (old.fenced / "table").write(b"old"), (old.fenced / "table").remove):
        with pytest.raises(Superseded):
            change()
    assert (run / "table").read() == b"new"


def test_a_silent_driver_on_another_node_is_dead_once_its_lease_runs_out(run):
    lease = Lease.claim(run, Holder(**ELSEWHERE))
    (run / "run.json").write(b'{"format_version": 1, "state": "running"}')
    assert status(run).state == "running"
    lease.renew(-1)
    assert (status(run).state, status(run).driver_died) == ("failed", True)
    assert Lease.claim(run).number == 2


def test_a_half_written_lease_counts_as_held(run):
    (run / ".lease-1.json").write(b"")
    with pytest.raises(lci_dask.InputError, match="in use"):
        Lease.claim(run)


def test_a_cancelled_submission_cannot_start_later(run):
    queued = Lease.claim(run, Holder(phase="queued", target="scheduler", pid=None))
    (run / "run.json").write(b'{"format_version": 1, "state": "queued"}')
    cancel(run)
    assert json.loads((run / "run.json").read())["state"] == "cancelled"
    with pytest.raises(Superseded):
        Lease.take_over(run, queued.holder.submission)


def test_status_shows_the_heartbeats_progress(run, command, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.01)
    with Lease.claim(run) as lease, heartbeat.Heartbeat(lease, Progress()) as beat:
        beat.stage("Replicates\x1b[2J", 4000)
        time.sleep(0.1)
        beat.advance(1000)
        deadline = time.monotonic() + 60
        while not status(run).done and time.monotonic() < deadline:
            time.sleep(0.01)
        assert status(run).seconds_left >= 0.3
        shown = command("status", run.path).stdout
    assert "1,000 of 4,000" in shown
    assert "time left" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("name", ["status", "gather", "cancel"])
def test_a_folder_that_is_no_run_is_left_alone(command, tmp_path, name):
    result = command(name, tmp_path)
    assert (result.exit_code, "is not a run" in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())
