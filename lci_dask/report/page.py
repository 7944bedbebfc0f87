"""`report.html`: one file that needs no network."""

import base64
from importlib import import_module

import jinja2

from lci_dask.report.digest import digest
from lci_dask.settings.base import Job
from lci_dask.settings.kinds import module_name
from lci_dask.version import __version__
from lci_dask.workflows.contract import Outcome


def render(job: Job, outcome: Outcome) -> tuple[bytes, dict[str, bytes]]:
    """The page, and the SVG of each figure in it. A kind with figures has `pictures(outcome)`."""
    module = import_module(f"lci_dask.report.{module_name(job)}")
    pictures = module.pictures(outcome) if hasattr(module, "pictures") else []
    drawn = {picture.name: picture.render() for picture in pictures}
    pages = jinja2.Environment(loader=jinja2.PackageLoader("lci_dask.report", ""), autoescape=True)
    page = pages.get_template("page.html").render(
        kind=job.kind,
        sections=digest(job, outcome, brief=False),
        figures=[(each.caption, base64.b64encode(drawn[each.name]).decode()) for each in pictures],
        notes=outcome.notes,
        version=__version__,
    )
    return page.encode(), drawn
