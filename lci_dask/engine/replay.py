"""Checkpoints for analyses, without the statistics knowing of them.

A driver is deterministic: given the same summaries, it asks for the same passes. So a resumed one
starts from its first line, and is answered from storage until it asks for something new.
"""

import hashlib
import io
import pickle
import time
from collections.abc import Callable
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from lci_dask.io.passes import PassFiles
from lci_dask.responses.matrix import Summary


class Replay:
    def __init__(self, files: PassFiles, job_identity: str) -> None:
        self._files, self._job_identity, self._matrices = files, job_identity, 0

    def number_matrix(self) -> int:
        self._matrices += 1
        return self._matrices

    def result(self, question: Any, compute: Callable[[], Summary]) -> Summary:
        """`question` is the pass's functions, with all the parameters that they hold."""
        key = _digest((self._job_identity, question))
        if key is None:
            return compute()
        summary: Summary | None = self._files.recall(key)
        if summary is None:
            started = time.perf_counter()
            summary = compute()
            self._files.keep(key, summary, time.perf_counter() - started)
        return summary


def _digest(value: Any) -> str | None:
    """The pickle is only hashed, and never loaded."""
    content = io.BytesIO()
    pickler = cloudpickle.Pickler(content, protocol=4)
    # No memo: it records which objects are shared, and that differs after a replay.
    pickler.fast = True
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError, ValueError):
        return None
    return hashlib.sha256(content.getbuffer()).hexdigest()
