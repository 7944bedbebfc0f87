"""What is shown of a simulated data set."""

from lci_dask.report.digest import Section
from lci_dask.workflows.contract import Outcome

_BRIEF_ARCS = 20


def sections(outcome: Outcome, brief: bool) -> list[Section]:
    arcs = outcome.tables["arcs"]
    title = "True arcs" if len(arcs) else "The model has no arcs"
    if not brief:
        return [Section.of(title, arcs), Section.of("True parameters", outcome.tables["items"])]
    if len(arcs) > _BRIEF_ARCS:
        title = f"The first {_BRIEF_ARCS} of {len(arcs):,} true arcs"
    return [Section.of(title, arcs.head(_BRIEF_ARCS))]
