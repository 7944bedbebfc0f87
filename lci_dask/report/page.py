"""`report.html`: one file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib import import_module, resources
from itertools import takewhile
from typing import Any

import jinja2

from lci_dask.report.chapter import Chapter
from lci_dask.report.digest import Section, digest
from lci_dask.report.methods import methods
from lci_dask.settings.base import Job
from lci_dask.settings.kinds import module_name
from lci_dask.workflows.contract import Outcome

_TITLES = {
    "analyze": "Local dependence",
    "convert": "Converted data set",
    "latent": "Ability distribution",
    "simulate": "Simulated data set",
    "study": "Simulation study",
}


def chapters_of(job: Job, outcome: Outcome) -> list[Chapter]:
    """A kind without `chapters(outcome)` of its own shows its tables."""
    module = import_module(f"lci_dask.report.{module_name(job)}")
    if hasattr(module, "chapters"):
        own = module.chapters(outcome)
    else:
        own = [Chapter("Results", tables=digest(job, outcome, brief=False))]
    closing = [Chapter("Data notes", points=outcome.notes), Chapter("Methods", methods(job))]
    return [chapter for chapter in (*own, *closing) if chapter]


def render(job: Job, outcome: Outcome) -> tuple[bytes, dict[str, bytes]]:
    """The page, and the SVG of the figures that are also kept as files: a study's."""
    chapters = chapters_of(job, outcome)
    drawn = _drawn(chapters)
    script = resources.files("lci_dask.report").joinpath("tables.js").read_text("utf-8")
    page = _templates().get_template("page.html")
    text = page.render(
        title=_TITLES[job.kind],
        source=str(getattr(job, "input", None) or "")
        .rstrip("/")
        .partition("?")[0]
        .rpartition("/")[2],
        chapters=chapters,
        drawn=drawn,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    return text.encode(errors="replace"), drawn if job.kind == "study" else {}


def glance(job: Job, outcome: Outcome) -> str:
    """For a notebook: the finding, the first figure and the terminal's tables, with no script."""
    chapters = chapters_of(job, outcome)
    words = takewhile(lambda chapter: not (chapter.pictures or chapter.tables), chapters)
    pictures = [picture for chapter in chapters for picture in chapter.pictures][:1]
    results = Chapter("Results", pictures=pictures, tables=digest(job, outcome, brief=True))
    shown = [
        each for each in (*words, results, Chapter("Data notes", points=outcome.notes)) if each
    ]
    return _templates().get_template("chapters.html").render(chapters=shown, drawn=_drawn(shown))


def _drawn(chapters: Sequence[Chapter]) -> dict[str, bytes]:
    return {picture.name: picture.render() for each in chapters for picture in each.pictures}


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("lci_dask.report", "")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    templates.filters |= {"base64": _base64, "packed": _packed}
    return templates


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _packed(table: Section) -> list[dict[str, Any]]:
    """Each column as its distinct texts and each row's place among them, which is far smaller."""
    columns = []
    for cells in zip(*table.rows, strict=True):
        places: dict[str, int] = {}
        rows = [places.setdefault(cell, len(places)) for cell in cells]
        columns.append({"texts": list(places), "rows": rows})
    return columns
