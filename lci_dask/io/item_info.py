"""`--item-info`: each item's label, passage and subject."""

from collections.abc import Sequence

import pandas as pd

from lci_dask.errors import InputError, listed
from lci_dask.io.codes import is_blank
from lci_dask.io.small_table import SmallTable

FIELDS = ("label", "passage", "subject")


def read_item_info(table: SmallTable, items: Sequence[str]) -> pd.DataFrame:
    """Those of the fields that the table has, indexed by `items`. What it lacks is null."""
    table.require("passage", "subject", "label")
    cells = {
        field: [None if is_blank(cell) else cell for cell in table.texts(field)]
        for field in FIELDS
        if field in table
    }
    info = pd.DataFrame(
        {"item": table.spell_like(items).items(), **cells}, dtype="string"
    ).drop_duplicates()
    info = info[info["item"].isin(items)].set_index("item")
    if items and info.empty:
        raise InputError(
            f"{table.label} describes none of the items {listed(items)}. Spell them alike."
        )
    if info.index.has_duplicates:
        twice = info.index[info.index.duplicated()].unique()
        raise InputError(f"{table.label} has differing rows for item {listed(twice)}. Keep one.")
    info = info.reindex(list(items))
    if "subject" in info and info["subject"].nunique() > 1 and info["subject"].hasnans:
        lacking = info.index[info["subject"].isna()]
        raise InputError(
            f"{table.label} gives no subject for item {listed(lacking)}. "
            "Add it, or leave the item out with --exclude."
        )
    return info
