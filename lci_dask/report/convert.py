"""What is shown of a converted data set."""

from lci_dask.report.digest import Section
from lci_dask.workflows.contract import Outcome

_BRIEF_ITEMS = 10


def sections(outcome: Outcome, brief: bool) -> list[Section]:
    items = outcome.tables["items"]
    if brief and len(items) > _BRIEF_ITEMS:
        title = f"The first {_BRIEF_ITEMS} of {len(items):,} items"
        return [Section.of(title, items.head(_BRIEF_ITEMS))]
    return [Section.of("Items", items)]
