"""The columns that describe examinees: identifier, group, weight, count and sampling unit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lci_dask.errors import InputError
from lci_dask.io.arrow import is_ascii
from lci_dask.io.codes import number_in, plain_name
from lci_dask.io.source import Batch
from lci_dask.responses.arrays import Flags, Floats, Integers
from lci_dask.responses.chunk import Rows

MAX_GROUPS = 1000
TEXT = np.dtypes.StringDType(na_object=None)
_MOST_COUNT = 1e12
# Such as 1,234 or 1.234, which might be a thousand and more.
_LIKE_THOUSANDS = r"^[1-9]\d{0,2}%s\d{3}$"


def too_many_groups(label: str) -> InputError:
    return InputError(
        f"{label} has more than {MAX_GROUPS:,} groups, the limit. For schools or other "
        "sampling units use --psu."
    )


def has_answers(rows: Rows) -> Flags:
    # Word by word, which is several times faster than any() along so short an axis.
    found: Flags = rows.answered[:, 0] != 0
    for word in rows.answered.T[1:]:
        found |= word != 0
    return found


def with_design(
    rows: Rows, batch: Batch, roles: Mapping[str, str], groups: dict[str, int], decimal: str | None
) -> Rows:
    """`groups` gains the labels met. A row without answers needs no valid cells."""
    present = has_answers(rows) if roles else np.empty(0, np.bool_)
    fields: dict[str, Any] = {}
    if "count" in roles:
        count = fields["count"] = amounts(batch, roles["count"], "count", present, decimal)
        present &= count > 0
        fields["answered"], fields["correct"] = (
            rows.answered * present[:, None],
            rows.correct * present[:, None],
        )
    if "weight" in roles:
        fields["weight"] = amounts(batch, roles["weight"], "weight", present, decimal)
    if "group" in roles:
        labels, places = _labels(batch, roles["group"], "group", present)
        codes = np.zeros(len(labels), np.int32)
        for place in np.unique(places[present]):
            codes[place] = groups.setdefault(labels[place], len(groups))
        if len(groups) > MAX_GROUPS:
            raise too_many_groups(batch.origin)
        fields["group"] = codes[places]
    if "psu" in roles:
        labels, places = _labels(batch, roles["psu"], "psu", present)
        fields["unit"] = pd.util.hash_array(labels, categorize=False)[places]
    if "id" in roles:
        ids = batch.columns[roles["id"]]
        if pa.types.is_signed_integer(ids.type) and not ids.null_count:
            fields["ids"] = ids.to_numpy().astype(np.int64)
        else:
            fields["ids"] = text_of(batch, roles["id"]).to_numpy(zero_copy_only=False).astype(TEXT)
    return replace(rows, **fields)


def text_of(batch: Batch, name: str) -> pa.Array:
    column = batch.columns[name]
    try:
        if pa.types.is_floating(column.type) and pc.all(pc.equal(pc.floor(column), column)).as_py():
            # Long whole numbers would be written with an exponent.
            column = column.cast(pa.int64())
        return column.cast(pa.string())
    except pa.ArrowException:
        raise InputError(
            f"{batch.origin}: column {name!r} holds {column.type}, not plain values."
        ) from None


def _labels(batch: Batch, name: str, role: str, present: Flags) -> tuple[np.ndarray, Integers]:
    """The distinct labels, and each row's place among them."""
    coded = pc.utf8_trim_whitespace(text_of(batch, name)).fill_null("").dictionary_encode()
    # A spreadsheet may have saved 3 as 3.0.
    tidied = pc.replace_substring_regex(coded.dictionary, r"^(\d+)[.,]0$", r"\1")
    if not is_ascii(tidied):
        tidied = pa.array(list(map(plain_name, tidied.to_pylist())), pa.string())
    labels, places = tidied.to_numpy(zero_copy_only=False), coded.indices.to_numpy()
    blank = np.isin(labels, ["", "nan"])[places] & present
    if blank.any():
        _refuse(batch, name, blank, f"every examinee needs a --{role}. Fill it in, or drop the row")
    return labels, places


def amounts(batch: Batch, name: str, role: str, present: Flags, decimal: str | None) -> Floats:
    column = batch.columns[name]
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        values = column.to_numpy(zero_copy_only=False).astype(np.float64)
    else:
        values = _parsed(batch, name, role, decimal)
    valid = np.isfinite(values) & (values >= 0)
    if role == "count":
        valid &= (values == np.floor(values)) & (values <= _MOST_COUNT)
    if (present & ~valid).any():
        kind = "a whole number" if role == "count" else "a number"
        _refuse(batch, name, present & ~valid, f"a --{role} must be {kind}, and not negative")
    return np.where(valid, values, 0.0)


def _parsed(batch: Batch, name: str, role: str, decimal: str | None) -> Floats:
    cells = pc.utf8_trim_whitespace(text_of(batch, name)).fill_null("")
    if decimal is None:
        unclear = pc.match_substring_regex(
            cells, _LIKE_THOUSANDS % ("[.,]" if role == "count" else ",")
        )
        if pc.any(unclear).as_py():
            remedy = "that may be a fraction or thousands. Name the decimal mark with --decimal"
            _refuse(batch, name, unclear.to_numpy(zero_copy_only=False), remedy)
    else:
        thousands = r"\." if decimal == "," else ","
        cells = pc.replace_substring_regex(cells, thousands + r"(\d{3})\b", r"\1")
    try:
        return np.asarray(cells.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        coded = cells.dictionary_encode()
        numbers = np.array([number_in(cell) for cell in coded.dictionary.to_pylist()], np.float64)
        return np.asarray(numbers[coded.indices.to_numpy()])


def _refuse(batch: Batch, name: str, faulty: Flags, rule: str) -> NoReturn:
    batch.refuse(name, int(faulty.argmax()), rule)
