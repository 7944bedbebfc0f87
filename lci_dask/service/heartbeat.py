"""A driver's sign of life, which carries its progress and brings back word of a cancellation."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from lci_dask.io.storage import storage_faults
from lci_dask.progress import Progress
from lci_dask.service.lease import Lease, Superseded

BEAT_SECONDS = 1.0


class Heartbeat(Progress):
    """Once the lease is lost, any report of progress raises, and `on_loss` is called."""

    def __init__(
        self, lease: Lease, watcher: Progress, on_loss: Callable[[], None] | None = None
    ) -> None:
        self.lease, self._watcher, self._on_loss = lease, watcher, on_loss
        self._stage: tuple[str, int | None, float] | None = None
        self._done = 0
        self._loss: Superseded | None = None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="lci-dask-heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def check(self) -> None:
        if self._loss:
            raise self._loss

    def stage(self, name: str, total: int | None = None) -> None:
        self.check()
        self._done, self._stage = 0, (name, total, time.monotonic())
        self._watcher.stage(name, total)

    def advance(self, steps: int = 1) -> None:
        self.check()
        self._done += steps
        self._watcher.advance(steps)

    def _beat(self) -> None:
        try:
            while not self._ended.wait(BEAT_SECONDS):
                # Storage may come back before the lease runs out.
                with suppress(*storage_faults()):
                    self.lease.renew(**self._progress())
        except Superseded as loss:
            self._loss = loss
            if self._on_loss:
                self._on_loss()

    def _progress(self) -> dict[str, Any]:
        if self._stage is None:
            return {}
        (name, total, since), done = self._stage, self._done
        left = None
        if total and done:
            left = round((time.monotonic() - since) * max(total - done, 0) / done, 1)
        return {"stage": name, "done": done, "total": total, "seconds_left": left}
