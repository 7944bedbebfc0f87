"""What every result offers of its report."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from lci_dask.io.storage import Place
from lci_dask.settings.base import Job
from lci_dask.workflows.contract import Outcome

if TYPE_CHECKING:
    from lci_dask.report.figure import Picture


class Reported:
    """Matplotlib and Jinja load on first use."""

    def __init__(self, job: Job, outcome: Outcome) -> None:
        self._job, self._outcome = job, outcome
        self.tables, self.notes, self.summary = outcome.tables, outcome.notes, outcome.summary

    @property
    def out(self) -> str | None:
        return self._job.out

    @cached_property
    def figures(self) -> dict[str, "Picture"]:
        """The report's figures by name. Each has `save(path)` and `figure()`."""
        from lci_dask.report.page import chapters_of

        chapters = chapters_of(self._job, self._outcome)
        return {picture.name: picture for chapter in chapters for picture in chapter.pictures}

    def save_report(self, path: str | os.PathLike[str]) -> None:
        from lci_dask.report.page import render

        Place.of(os.fspath(path)).write(render(self._job, self._outcome)[0])

    def _repr_html_(self) -> str:
        from lci_dask.report.page import glance

        return glance(self._job, self._outcome)
