"""`--dry-run`: each item's codes, and how they would be scored."""

from collections.abc import Sequence

import pandas as pd

from lci_dask.errors import listed
from lci_dask.io.codes import Codebook, Meaning
from lci_dask.io.marking import CodeCounts
from lci_dask.workflows.contract import Outcome

_WORDS = {Meaning.BLANK: "not presented", Meaning.UNKNOWN: "NO RULE"}


def codes_outcome(
    items: Sequence[str], codebook: Codebook, counts: CodeCounts, notes: Sequence[str]
) -> Outcome:
    records = [
        (
            items[item],
            code or "(blank)",
            n,
            _WORDS.get(meaning, meaning.name.lower().replace("_", " ")),
            codebook.scores(meaning),
        )
        for (item, code, meaning), n in sorted(counts.items())
    ]
    kinds = {"item": "string", "code": "string", "n": "int64", "meaning": "string", "score": "Int8"}
    remarks = list(notes)
    if unknown := sorted({code for _, code, meaning in counts if meaning is Meaning.UNKNOWN}):
        remarks.append(f"No rule covers {listed(unknown)}, so a real run would be refused.")
    if codebook.trailing:
        remarks.append("Omissions at the end of a sheet will count as not reached.")
    remarks.append("This was a dry run: nothing was written.")
    return Outcome({"codes": pd.DataFrame(records, columns=list(kinds)).astype(kinds)}, remarks)
