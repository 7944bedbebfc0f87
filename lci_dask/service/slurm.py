"""Slurm's commands: for the head job, which holds the scheduler and driver, and for the queue."""

import math
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from lci_dask.errors import JobError

if TYPE_CHECKING:
    from lci_dask.settings.base import Cluster

_ANSWER_SECONDS = 60


def job_name(submission: str, role: str) -> str:
    return f"lci-{role}-{submission}"


def submit_head(
    cluster: "Cluster", submission: str, command: Sequence[str], order: str, log: str
) -> str:
    """Queue `command`, with `order` as its standard input, and return the job's id."""
    from dask.utils import parse_bytes

    options = {
        "job-name": job_name(submission, "head"),
        "partition": cluster.queue,
        "account": cluster.account,
        "ntasks": 1,
        "cpus-per-task": cluster.head_cores,
        "mem": f"{math.ceil(parse_bytes(cluster.head_memory) / 2**20)}M",
        "time": cluster.head_walltime,
        # Slurm fills in % patterns, unless the name has a backslash, which it takes as an escape.
        "output": log.replace("\\", "\\\\") if "\\" in log else log.replace("%", "%%"),
        "open-mode": "append",
    }
    script = [
        "#!/usr/bin/env bash",
        *(f"#SBATCH {directive}" for directive in cluster.directives),
        *cluster.prologue,
        # Worker jobs would inherit the head job's resources from these.
        "unset SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK",
        f"exec {shlex.join(command)} <<< {shlex.quote(order)}",
    ]
    words = [f"--{name}={value}" for name, value in options.items() if value is not None]
    answer = _call(["sbatch", "--parsable", *words], "\n".join(script) + "\n")
    return answer.strip().partition(";")[0]


def queued_jobs(submission: str, role: str) -> set[str] | None:
    """The ids of those that wait or run, or None where Slurm cannot be asked."""
    words = ["squeue", "--all", "--noheader", "--format=%i", f"--name={job_name(submission, role)}"]
    with suppress(JobError):
        return set(_call(words, seconds=5).split())
    return None


def cancel_jobs(submission: str) -> None:
    # Where Slurm cannot be reached, the head job ends by itself on finding its lease gone.
    with suppress(JobError):
        for role in ("head", "worker"):
            _call(["scancel", f"--name={job_name(submission, role)}"], seconds=10)


def _call(words: list[str], text: str = "", seconds: float = _ANSWER_SECONDS) -> str:
    try:
        done = subprocess.run(words, input=text, capture_output=True, text=True, timeout=seconds)
    except FileNotFoundError:
        raise JobError(f"{words[0]} was not found. Submit from one of Slurm's nodes.") from None
    except subprocess.TimeoutExpired:
        raise JobError(f"{words[0]} gave no answer in {seconds:.0f} s.") from None
    if done.returncode:
        raise JobError(f"Slurm refused the job: {' '.join(done.stderr.split())}")
    return done.stdout
