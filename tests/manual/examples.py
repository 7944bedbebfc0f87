"""Run a page's code blocks in order, in the working directory, as a reader would.

- A `toml` block is saved first, as job.toml if it has a `kind`, and must be valid.
- A `python` block runs with the names that the page's earlier ones left.
- A `sh` block's lci-dask commands run, but those for a cluster or a study are only validated.
  Of other commands the syntax is checked.
- A `text` block holds lines that the block before it prints. If it is an error, so is the status.
"""

import io
import re
import shlex
import subprocess
import tomllib
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import typer

import lci_dask
from lci_dask.cli.foreground import job_of
from lci_dask.cli.main import app
from lci_dask.service.execute import plan_of
from lci_dask.service.job_file import job_from, load_job

# Simulations are cut to these sizes.
MOST = {"examinees": 1000, "replicates": 2}


class Block(NamedTuple):
    language: str
    code: str
    shown: str  # its output, if the page has any


def blocks_of(page):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [
        Block(language, code, following[1] if following[0] == "text" else "")
        for (language, code), following in zip(fenced, [*fenced[1:], ("", "")], strict=False)
        if language != "text"
    ]


def run_blocks(blocks, command):
    names = {"lci_dask": lci_dask}
    for block in sorted(blocks, key=lambda block: block.language != "toml"):
        code = re.sub(rf"({'|'.join(MOST)})([= ])([\d_]+)", _smaller, block.code)
        if block.language == "toml":
            printed = _check_toml(code)
        elif block.language == "python":
            with redirect_stdout(io.StringIO()) as output:
                exec(code, names)
            printed = output.getvalue()
        else:
            assert block.language == "sh", block
            printed = _run_shell(code, command, status=2 * block.shown.startswith("Error"))
        for passage in re.split(r"\n|\.\.\.", block.shown):
            assert " ".join(passage.split()) in " ".join(printed.split())


def _smaller(match):
    return f"{match[1]}{match[2]}{min(int(match[3]), MOST[match[1]])}"


def _check_toml(code):
    keys = tomllib.loads(code)
    name = "job.toml" if "kind" in keys else "other.toml"
    Path(name).write_text(code, "utf-8")
    if "kind" in keys:
        plan_of(load_job(name, [], {}))
    elif "cluster" in keys:
        job_from({"kind": "study", "cases": ["a"], "cluster": name})
    else:
        lci_dask.simulate(name, examinees=10)
    return ""


def _run_shell(code, command, status):
    subprocess.run(["bash", "-n"], input=code, text=True, check=True)
    printed = ""
    for line in code.replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "lci-dask" and _is_quick(*words):
            result = command(*words)
            assert result.exit_code == status, f"{line}\n{result.stderr}"
            printed += result.stderr + result.stdout
    return printed


def _is_quick(name, *arguments):
    """Parse the command, and validate any job file that it names."""
    context = typer.main.get_command(app).commands[name].make_context(name, list(arguments))
    if name in ("run", "submit"):
        job = job_of(context)
        plan_of(job)
        return name == "run" and job.kind != "study" and not (job.scheduler or job.cluster)
    return name not in ("status", "gather", "cancel") and not context.params.get("scheduler")
