"""What is shown of an analysis."""

from lci_dask.report.digest import Section
from lci_dask.workflows.contract import Outcome
from lci_dask.workflows.pairs_table import most_suspect


def sections(outcome: Outcome, brief: bool) -> list[Section]:
    pairs = outcome.tables["pairs"]
    top, order = most_suspect(pairs, 10 if brief else 100)
    title = f"The {len(top)} most suspect of {len(pairs):,} pairs, by {order}"
    if top.empty:
        title = f"No pair can be judged by {order}"
    if brief:
        return [
            Section.of(
                title,
                top.drop(columns=["lci_threshold", "q3", "g2_p", "x2", "note"], errors="ignore"),
            )
        ]
    others = {"items": "Items", "latent": "Ability distributions"}
    return [Section.of(title, top)] + [
        Section.of(heading, outcome.tables[name])
        for name, heading in others.items()
        if name in outcome.tables
    ]
