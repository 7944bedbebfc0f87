"""What long work tells its watcher."""

import time
from collections.abc import Callable

_SECONDS_BETWEEN_LINES = 2.0


def inert(text: str) -> str:
    """Users' text with what a terminal would obey spelt out."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


class Progress:
    """The silent watcher; subclasses show what they are told."""

    def stage(self, name: str, total: int | None = None) -> None:
        """A stage of `total` steps begins, and the one before it has ended."""

    def advance(self, steps: int = 1) -> None:
        """Steps of the current stage are done."""


class Lines(Progress):
    """For log files: a line now and then, and none for a short job."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._started = self._last = time.monotonic()
        self._name, self._done, self._total = "Starting", 0, ""

    def stage(self, name: str, total: int | None = None) -> None:
        self._name, self._done, self._total = name, 0, "" if total is None else f" of {total:,}"
        self.advance(0)

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        now = time.monotonic()
        # The lines thin out, so that a night's log stays short.
        if now - self._last >= max(_SECONDS_BETWEEN_LINES, (now - self._started) / 20):
            self._last = now
            elapsed = now - self._started
            self._write(f"[{elapsed:.0f} s] {self._name}: {self._done:,}{self._total} done")
