"""Results on standard output; progress and notes on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.cells import cell_len
from rich.console import Console

from lci_dask.io.storage import without_credentials
from lci_dask.progress import Progress
from lci_dask.report.digest import Section, digest
from lci_dask.settings.base import Job
from lci_dask.workflows.contract import Outcome

_SECONDS_BETWEEN_LINES = 2.0


def _inert(text: str) -> str:
    """Users' text with what a terminal would obey spelt out."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(_inert(without_credentials(message)), file=sys.stderr)


def print_outcome(job: Job, outcome: Outcome) -> None:
    for note in outcome.notes:
        say(note)
    text = "\n\n".join(map(_lay_out, digest(job, outcome, brief=True)))
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
    say(f"The results are in {job.out}.")


def _lay_out(section: Section) -> str:
    """Never cut or wrapped, whatever the terminal's width: scripts read this too."""
    rows = [[_inert(cell) for cell in row] for row in (section.headings, *section.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = [_inert(section.title)]
    for row in rows if section.rows else ():
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = zip(row, gaps, section.numeric, strict=True)
        lines.append("  ".join(gap + c if right else c + gap for c, gap, right in cells).rstrip())
    return "\n".join(lines)


class _Bar(Progress):
    def __init__(self, bar: rich.progress.Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("Starting", total=None)

    def stage(self, name: str, total: int | None = None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(_inert(name), total=total)

    def advance(self, steps: int = 1) -> None:
        self._bar.advance(self._task, steps)


class _Lines(Progress):
    """For log files: a line now and then, and none for a short job."""

    def __init__(self) -> None:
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
            say(f"[{now - self._started:.0f} s] {self._name}: {self._done:,}{self._total} done")


@contextmanager
def watching() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        yield _Bar(bar)
