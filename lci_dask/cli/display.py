"""Results on standard output; progress and notes on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.cells import cell_len

from lci_dask.io.storage import without_credentials
from lci_dask.progress import Lines, Progress, inert

if TYPE_CHECKING:
    from lci_dask.report.digest import Section
    from lci_dask.settings.base import Job
    from lci_dask.workflows.contract import Outcome


def say(message: str) -> None:
    print(inert(without_credentials(message)), file=sys.stderr)


def print_outcome(job: "Job", outcome: "Outcome", *, written: bool = True) -> None:
    from lci_dask.report.digest import digest

    for note in outcome.notes:
        say(note)
    _print("\n\n".join(map(lay_out, digest(job, outcome, brief=True))))
    if written:
        say(f"The results are in {job.out}.")


def print_codes(outcome: "Outcome") -> None:
    from lci_dask.report.digest import Section

    _print(lay_out(Section.of("Each item's codes", outcome.tables["codes"])))
    for note in outcome.notes:
        say(note)


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def lay_out(section: "Section") -> str:
    """Never cut or wrapped, whatever the terminal's width: scripts read this too."""
    rows = [[inert(cell) for cell in row] for row in (section.headings, *section.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = [inert(section.title)]
    for row in rows if section.rows else ():
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = zip(row, gaps, section.numeric, strict=True)
        lines.append("  ".join(gap + c if right else c + gap for c, gap, right in cells).rstrip())
    return "\n".join(lines)


@contextmanager
def watching() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines(say)
        return
    from lci_dask.cli.bar import progress_bar

    with progress_bar() as bar:
        yield bar
