"""Loaded by every Python process of a test, so that a fault can come at a chosen moment.

The folder LCI_TEST_GATE holds the switches. While `hold` names a stage, a driver stops after
three steps of it and writes `reached`. While `full` exists, writes meet a full device.
"""

import os
import pathlib
import sys
import time

from lci_dask import version
from lci_dask.progress import Lines

GATE = pathlib.Path(os.environ["LCI_TEST_GATE"])
version.__version__ = os.environ.get("LCI_TEST_VERSION", version.__version__)
_advance, _write_bytes = Lines.advance, pathlib.Path.write_bytes


def _holds(stage):
    try:
        return stage.startswith((GATE / "hold").read_text())
    except FileNotFoundError:
        return False


def advance(self, steps=1):
    _advance(self, steps)
    if passes := sys.modules.get("lci_dask.io.passes"):
        # A test's small exam stands for one whose every pass is worth keeping.
        passes.SECONDS_BETWEEN_FILES, passes.BYTES_A_SECOND = 0, 10**15
    if self._done >= 3 and _holds(self._name):
        (GATE / "reached").write_text(str(os.getpid()))
        while _holds(self._name):
            time.sleep(0.05)


def write_bytes(self, data):
    if (GATE / "full").exists():
        _write_bytes(self, data[: len(data) // 2])
        return _write_bytes(pathlib.Path("/dev/full"), data)
    return _write_bytes(self, data)


Lines.advance, pathlib.Path.write_bytes = advance, write_bytes
