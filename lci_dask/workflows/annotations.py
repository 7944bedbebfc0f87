"""What the input says of items and pairs, beside the statistics: labels, passages, gaps, order."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lci_dask.errors import listed
from lci_dask.workflows.contract import Outcome
from lci_dask.workflows.pairs_table import flagged
from lci_dask.workflows.responses import Responses


def annotated(outcome: Outcome, responses: Responses, info: pd.DataFrame | None) -> Outcome:
    tables, notes, names = dict(outcome.tables), list(outcome.notes), responses.names
    upper = np.triu_indices(len(names), 1)
    for extra in (responses.rates, info):
        if extra is not None:
            tables["items"] = _with(tables["items"], extra.reindex(list(names)))
    if info is not None and "passage" in info:
        passages = pd.factorize(info["passage"].reindex(list(names)))[0]
        same = (passages[upper[0]] == passages[upper[1]]) & (passages[upper[0]] >= 0)
        tables["pairs"] = _with(tables["pairs"], pd.DataFrame({"same_passage": same}))
        if len(across := flagged(tables["pairs"]).query("not same_passage")):
            notes.append(
                f"Dependent pairs that share no passage ({len(across):,}): "
                f"{listed(across['item_a'] + ' and ' + across['item_b'])}."
            )
    if (varies := responses.undirected(names)[upper]).any():
        pairs = tables["pairs"] = _with(tables["pairs"], pd.DataFrame({"order_varies": varies}))
        if "arcs" in tables:
            own = tables["arcs"][["item_a", "item_b"]].merge(pairs, how="left")
            tables["arcs"] = _with(tables["arcs"], own[["order_varies"]])
        notes.append(
            f"For {varies.sum():,} of {len(varies):,} pairs item_a does not come first for every "
            "examinee. Their dependence has no direction, whichever way it was fitted."
        )
    if responses.positions is not None and len(responses.positions):
        tables["positions"] = responses.positions
    return replace(outcome, tables=tables, notes=notes)


def _with(table: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """Row for row, and with the note still last."""
    parts = [table.drop(columns="note"), columns.set_axis(table.index), table["note"]]
    return pd.concat(parts, axis=1)
