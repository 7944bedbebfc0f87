"""Compilation from a copy of the package that cannot be written to, in real processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lci_dask

HELPER = """
from lci_dask.jit import inline

@inline
def changed(x):
    return x * {factor}
"""
KERNEL = """
import sys
import numpy as np
from lci_dask.jit import kernel
from lci_dask.helper import changed

@kernel
def last(values):
    return changed(values[-1])

values = np.arange(4, dtype=sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
print(last(values), "compiled" if last.stats.cache_misses else "loaded")
"""


class Install:
    def __init__(self, folder):
        self.package, self.cache = folder / "lci_dask", folder / "cache"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(lci_dask.__file__).parent, self.package, ignore=ignored)
        (self.package / "helper.py").write_text(HELPER.format(factor=2))
        (self.package / "trial.py").write_text(KERNEL)
        # Permissions would not stop root, but a file in the folder's place does.
        (self.package / "__pycache__").touch()

    def together(self, *dtypes):
        """What a process for each type says. They all call the kernel at one moment."""
        env = os.environ | {"XDG_CACHE_HOME": str(self.cache), "NUMBA_CACHE_DIR": ""}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", "lci_dask.trial"]
        processes = [
            subprocess.Popen([*command, dtype], cwd=self.package.parent, env=env, **pipes)
            for dtype in dtypes
        ]
        assert [process.stdout.readline() for process in processes] == ["ready\n"] * len(dtypes)
        for process in processes:
            process.stdin.close()
        said = []
        for process in processes:
            with process:
                said.append(process.stdout.read().strip())
        return said


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_processes_that_start_together_fill_the_users_cache_once(install):
    dtypes, answers = ("int8", "int64", "float64", "float64"), ["6", "6", "6.0", "6.0"]
    assert [said.split()[0] for said in install.together(*dtypes)] == answers
    assert len([file for file in install.cache.rglob("*") if file.is_file()]) == 3
    assert install.together(*dtypes) == [f"{answer} loaded" for answer in answers]


def test_damaged_or_stale_code_is_compiled_again(install):
    assert install.together("int64") == ["6 compiled"]
    (file,) = install.cache.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:-100])
    assert install.together("int64") == ["6 compiled"]
    (install.package / "helper.py").write_text(HELPER.format(factor=5))
    assert install.together("int64") == ["15 compiled"]


def test_a_kernel_runs_where_nothing_can_be_written(install):
    install.cache.touch()
    assert install.together("int64") == ["6 compiled"]
