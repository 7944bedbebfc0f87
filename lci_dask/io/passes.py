"""The summaries of passes, as ZIP files of NumPy arrays. Loading one runs no code of its own."""

import io
import json
import sys
import time
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lci_dask.io.storage import Place

# The name carries the format's version, so that files of another are not read.
FILES = "passes/v1-*.zip"
SECONDS_BETWEEN_FILES = 2.0
MOST_BYTES = 1_000_000_000
# A pass that makes its summary faster than this is as soon done again as stored.
BYTES_A_SECOND = 20_000_000
_DAMAGE = (zipfile.BadZipFile, OSError, EOFError, KeyError, ValueError, TypeError, RuntimeError)


class PassFiles:
    """Summaries wait in memory and are written together, so a short job writes none."""

    def __init__(
        self,
        run: Place,
        declare: Callable[[str], Place],
        may_write: Callable[[], bool],
        *,
        resume: bool,
    ) -> None:
        self._run, self._declare, self._may_write = run, declare, may_write
        self._earlier = run.matching(FILES) if resume else []
        self._used = bool(self._earlier)
        self._bytes = sum(file.stamp()[0] for file in self._earlier)
        self._waiting: dict[str, bytes] = {}
        self._written_at = time.monotonic()

    @cached_property
    def _homes(self) -> dict[str, Place]:
        homes: dict[str, Place] = {}
        for file in self._earlier:
            with suppress(*_DAMAGE), file.fs.open(file.path, "rb") as content:
                homes |= dict.fromkeys(zipfile.ZipFile(content).namelist(), file)
        return homes

    def recall(self, key: str) -> Any:
        """None if the summary was not kept, or fails its checksum."""
        if file := self._homes.get(key):
            with suppress(*_DAMAGE), file.fs.open(file.path, "rb") as content:
                return decode(zipfile.ZipFile(content).read(key))
        return None

    def keep(self, key: str, summary: Any, seconds: float) -> None:
        room = min(MOST_BYTES - self._bytes, int(seconds * BYTES_A_SECOND))
        if content := encode(summary, room):
            self._waiting[key] = content
            self._bytes += len(content)
        due = time.monotonic() - self._written_at >= SECONDS_BETWEEN_FILES
        if due and self._waiting and self._may_write():
            self._write()

    def _write(self) -> None:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for key, summary in self._waiting.items():
                archive.writestr(key, summary)
        (self._declare(FILES) / FILES.replace("*", uuid.uuid4().hex)).write(content.getvalue())
        self._waiting, self._written_at, self._used = {}, time.monotonic(), True

    def remove(self) -> None:
        if self._used:
            for file in self._run.matching(FILES):
                file.remove()
            with suppress(OSError):
                self._run.fs.rmdir((self._run / FILES.partition("/")[0]).path)


def encode(summary: Any, most_bytes: int) -> bytes | None:
    """None if it is too large, or is more than dataclasses of numbers and arrays."""
    arrays: list[Any] = []

    def outline(value: Any) -> Any:
        kind = type(value)
        if kind in (int, float, bool):
            return value
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biuf":
            arrays.append(value)
            return {"array": f"arr_{len(arrays) - 1}", "scalar": kind is not np.ndarray}
        if not is_dataclass(value):
            raise TypeError(kind)
        parts = {each.name: outline(getattr(value, each.name)) for each in fields(value)}
        return {"module": kind.__module__, "name": kind.__name__, "fields": parts}

    try:
        text = json.dumps(outline(summary)).encode()
    except TypeError:
        return None
    if len(text) + sum(array.nbytes for array in arrays) > most_bytes:
        return None
    content = io.BytesIO()
    np.savez(content, *arrays, outline=np.frombuffer(text, np.uint8))
    return content.getvalue()


def decode(content: bytes) -> Any:
    arrays = np.load(io.BytesIO(content), allow_pickle=False)

    def build(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]][()] if node["scalar"] else arrays[node["array"]]
        kind = vars(sys.modules[node["module"]])[node["name"]]
        # Only this package's summaries, which are the dataclasses that add up.
        is_summary = isinstance(kind, type) and is_dataclass(kind) and hasattr(kind, "__add__")
        if not is_summary or not kind.__module__.startswith("lci_dask."):
            raise TypeError(kind)
        return kind(**{name: build(part) for name, part in node["fields"].items()})

    return build(json.loads(arrays["outline"].tobytes()))
