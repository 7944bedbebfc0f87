"""Real processes on loopback, and the jobs that the tests of the service give them."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import tomli_w

import lci_dask
from lci_dask import InputError
from lci_dask.io.storage import Place
from lci_dask.io.tables import from_parquet
from lci_dask.service.cancel import cancel
from lci_dask.service.status import status

PATIENCE = 180
HOOKS = Path(__file__).with_name("hooks")
STUDY = {
    "kind": "study",
    "cases": ["b"],
    "replicates": 24,
    "examinees": 500,
    "batch_size": 2,
    "no_report": True,
}
ENDLESS = {**STUDY, "replicates": 1_000_000}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return value


def state_of(run):
    return status(Place.of(str(run)))


def ended(run):
    return until(lambda: not (found := state_of(run)).is_active and found, f"the end of {run}")


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def assert_same_tables(run, expected):
    found = ended(run)
    assert found.state == "done", found
    place = Place.of(str(run))
    assert json.loads((place / "run.json").read())["tables"] == list(expected.tables)
    for name, table in expected.tables.items():
        written = from_parquet((place / f"{name}.parquet").read())
        pd.testing.assert_frame_equal(written, table, check_exact=True)


class Bench:
    """Starts processes, and at the end stops those and no others."""

    def __init__(self, folder):
        self.folder, self.run, self.gate = folder, folder / "run", folder / "gate"
        self.gate.mkdir()
        self.env = os.environ | {
            # The package under test, which need not be the installed one.
            "PYTHONPATH": os.pathsep.join(map(str, (HOOKS, Path(lci_dask.__file__).parents[1]))),
            "LCI_TEST_GATE": str(self.gate),
            "XDG_STATE_HOME": str(folder / "state"),
            "DASK_TEMPORARY_DIRECTORY": str(folder / "dask"),
        }
        self.processes, self.runs, self.address = [], set(), None

    def start(self, *words, **env):
        with (self.folder / f"process-{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", *map(str, words)],
                env=self.env | env,
                cwd=self.gate,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def shell(self, script, *words):
        """A login of its own, in which $0 is Python."""
        command = ["sh", "-c", script, sys.executable, *map(str, words)]
        self.processes.append(subprocess.Popen(command, env=self.env, start_new_session=True))
        return self.processes[-1]

    def scheduler(self, *options):
        file = self.folder / f"scheduler-{len(self.processes)}.json"
        process = self.start(
            "dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file, *options
        )
        until(lambda: file.exists() and file.read_text().endswith("}"), "the scheduler")
        self.address = json.loads(file.read_text())["address"]
        return process

    def worker(self, name, *options, **env):
        log = self.folder / f"process-{len(self.processes)}.log"
        alone = ["--no-nanny", "--nthreads", 1, "--name", name]
        process = self.start("dask", "worker", self.address, *LOOPBACK, *alone, *options, **env)
        until(lambda: "Registered to" in log.read_text(), f"worker {name}")
        return process

    def command(self, *words, expect=0):
        done = subprocess.run(
            [sys.executable, "-m", "lci_dask", *map(str, words)],
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == expect, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def job_file(self, job):
        (self.folder / "job.toml").write_text(tomli_w.dumps(job))
        return self.folder / "job.toml"

    def submit(self, job, *options, out=None, expect=0):
        out = out or self.run
        self.runs.add(str(out))
        target = ["--scheduler", self.address] if self.address else []
        words = ["submit", self.job_file(job), "--out", out, *target, *options]
        return self.command(*words, expect=expect)

    def hold(self, stage):
        (self.gate / "hold").write_text(stage)

    def held_driver(self):
        reached = self.gate / "reached"
        return int(until(lambda: reached.exists() and reached.read_text(), "the stage"))

    def release(self):
        (self.gate / "hold").unlink(missing_ok=True)

    def close(self):
        self.release()
        for process in self.processes:
            process.kill()
            process.wait()
        for run in self.runs:
            with suppress(InputError):
                cancel(Place.of(run))
        # pytest shows these if the test failed.
        for log in sorted(self.folder.rglob("*.log")):
            print(f"--- {log}\n{log.read_text()[-2500:]}")
