"""`report.html`: one file that needs no network."""

import jinja2

from lci_dask.report.digest import digest
from lci_dask.settings.base import Job
from lci_dask.version import __version__
from lci_dask.workflows.contract import Outcome


def render(job: Job, outcome: Outcome) -> bytes:
    pages = jinja2.Environment(loader=jinja2.PackageLoader("lci_dask.report", ""), autoescape=True)
    page = pages.get_template("page.html").render(
        kind=job.kind,
        sections=digest(job, outcome, brief=False),
        notes=outcome.notes,
        version=__version__,
    )
    return page.encode()
