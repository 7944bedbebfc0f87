"""Score raw responses: keys, booklets, partial credit, and omitted or unreached items."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NoReturn

import numpy as np

from lci_dask.errors import InputError, listed
from lci_dask.io.arrow import as_text
from lci_dask.io.cells import Cells
from lci_dask.io.codes import Codebook, Meaning, canonical, is_blank
from lci_dask.io.columns import Columns
from lci_dask.io.design import has_answers
from lci_dask.io.forms import UNKNOWN_FORM, Forms
from lci_dask.io.marking_kernel import mark
from lci_dask.io.rules import NO_ANSWER, ZERO_ONE, Rule
from lci_dask.io.source import Batch
from lci_dask.responses.arrays import Bytes, Floats, Integers, Words, totals_by
from lci_dask.responses.chunk import Rows
from lci_dask.responses.matrix import Sums

# An item, a code as it is written, and its meaning.
CodeCounts = Counter[tuple[int, str, Meaning]]


@dataclass(frozen=True)
class Tally(Sums):
    """Of the examinees who gave any answer."""

    meanings: Floats  # (items, meanings)
    forms: Floats  # (forms,)


@dataclass(frozen=True)
class Marker:
    columns: Columns
    forms: Forms
    codebook: Codebook

    @cached_property
    def _steps(self) -> tuple[Words, Words]:
        forms = self.forms.forms
        sizes = np.array([(0, len(form.items), len(form.steps)) for form in forms])
        edges = sizes + (sizes[:, 2].cumsum() - sizes[:, 2])[:, None]
        return np.concatenate([f.steps for f in forms]).astype(np.uint64), edges.astype(np.uint64)

    def mark(self, batch: Batch, counts: Floats) -> tuple[Rows, Tally]:
        (cells, forms), (steps, edges), book = self._lay_out(batch), self._steps, self.codebook
        n_items = len(self.columns.items)
        answered, correct = np.zeros((2, len(batch), -(-n_items // 64)), np.uint64)
        tally = np.zeros((n_items, len(Meaning)))
        row, step = mark(
            cells.codes,
            cells.starts,
            cells.lengths,
            cells.stride,
            forms,
            counts,
            steps,
            edges,
            _meanings(book, self.forms.rules, cells.vocabulary),
            np.array([book.at_end(meaning) for meaning in Meaning], np.uint8),
            np.array([book.scores(meaning) is not None for meaning in Meaning], np.uint64),
            np.empty(len(steps), np.uint8),
            answered,
            correct,
            tally,
        )
        if row >= 0:
            self._refuse(batch, cells, row, int(forms[row]), step - int(edges[forms[row], 0]))
        rows = Rows(answered, correct)
        return rows, Tally(tally, totals_by(forms, counts * has_answers(rows), len(edges)))

    def count_codes(self, batch: Batch, counts: Floats) -> CodeCounts:
        """Codes without a meaning are counted too."""
        (cells, forms), found = self._lay_out(batch), CodeCounts()
        meanings = _meanings(self.codebook, self.forms.rules, cells.vocabulary)
        for form in np.unique(forms).tolist():
            rows = np.flatnonzero(forms == form)
            for cell, item, rule in self.forms.forms[form].steps.tolist():
                codes = cells.column(rows, cell)
                if item < 0 and (stray := meanings[rule, codes] == Meaning.UNKNOWN).any():
                    step = int((self.forms.forms[form].steps[:, 0] == cell).argmax())
                    self._refuse(batch, cells, int(rows[stray.argmax()]), form, step)
                totals = np.bincount(codes, counts[rows])
                for code in np.flatnonzero(totals * (item >= 0)).tolist():
                    entry = item, cells.vocabulary[code].strip(), Meaning(meanings[rule, code])
                    found[entry] += int(totals[code])
        return found

    def _lay_out(self, batch: Batch) -> tuple[Cells, Integers]:
        """The cells, and each row's form."""
        forms = self.forms.of_rows(batch, self.columns.roles)
        if not self.columns.in_one:
            return Cells.of_columns(batch, self.columns.cells), forms
        cells = Cells.of_strings(batch.columns[self.columns.cells[0]])
        widths = np.array([form.width for form in self.forms.forms])
        odd = (cells.lengths != widths[forms]) & (cells.lengths > 0) & (forms != UNKNOWN_FORM)
        rows = np.flatnonzero(odd)
        written_out = cells.lengths[rows] == widths[forms[rows] + 1]
        forms[rows[written_out]] += 1
        for row in rows[~written_out].tolist():
            self._fit_string(batch, cells, row, int(widths[forms[row]]))
        return cells, forms

    def _fit_string(self, batch: Batch, cells: Cells, row: int, width: int) -> None:
        """Allow for padding, and for trailing blanks that were trimmed; refuse anything else."""
        text, book = "".join(cells.row(row)), self.codebook
        if is_blank(text):
            cells.lengths[row] = 0
        elif len(text.strip()) == width:
            cells.starts[row] += len(text) - len(text.lstrip())
        elif (len(text) < width and book.meaning("") is Meaning.BLANK) or any(
            book.meaning(cell) is Meaning.UNKNOWN for cell in set(text[width:])
        ):
            batch.refuse(
                self.columns.cells[0],
                row,
                f"that is {len(text)} answers, and this examinee's test has {width} items. Check "
                "the key and --booklet; if trailing blanks were trimmed, pass --omitted blank",
            )

    def _refuse(self, batch: Batch, cells: Cells, row: int, number: int, step: int) -> NoReturn:
        columns, form = self.columns, self.forms.forms[number]
        if number == UNKNOWN_FORM:
            self._refuse_booklet(batch, row)
        cell, item, rule = form.steps[step].tolist()
        code = cells.vocabulary[cells.column(np.array([row]), cell)[0]]
        place = f"column {columns.cells[0 if columns.in_one else cell]!r}"
        if columns.in_one:
            place = f"character {cell + 1} of {place}"
        if item >= 0 and not columns.by_name:
            place += f" (item {columns.items[item]!r})"
        raise unknown_code(batch, place, row, code, self.forms.rules[rule])

    def _refuse_booklet(self, batch: Batch, row: int) -> NoReturn:
        roles, role, known = self.columns.roles, "booklet", self.forms.booklets
        label = canonical(as_text(batch.columns[roles[role]][row].as_py())) if role in roles else ""
        if label in known or role not in roles or known == [""]:
            role, known = "variant", sorted({variant for _, variant in self.forms.numbers} - {""})
        batch.refuse(
            roles[role],
            row,
            f"{self.forms.label} has no such {role}, only {listed(known)}. Add it to the key, or "
            "leave these rows out with --where",
        )


def unknown_code(
    batch: Batch, place: str, row: int, code: object, rule: Rule, likewise: Sequence[str] = ()
) -> InputError:
    """`likewise` names further columns with such codes, to spare a run for each."""
    if rule == NO_ANSWER:
        expected = "the examinee's booklet has no item there. Check the key and --booklet"
    elif rule == ZERO_ONE:
        expected = (
            "a score must be 0, 1 or blank. For raw answers give --key, for partial credit "
            "--full-credit, and for a column that is no item --exclude or --items"
        )
    else:
        known = listed(sorted(code.upper() for code in rule.right | rule.wrong), 12)
        expected = (
            f"no rule covers it: the item's {'options' if rule.keyed else 'codes'} are {known}"
        )
    shown = int(code) if isinstance(code, float) and code.is_integer() else code
    shown = shown[:60] if isinstance(shown, str) else shown
    origin, number = batch.locate(row)
    return InputError(
        f"{origin}: {place} has the value {shown!r} in row {number:,}, but "
        f"{expected}. Say what a code means with --missing (not presented), --omitted, "
        "--not-reached or --wrong; --dry-run lists all codes."
        + (f" Such values are also in {listed(likewise)}." if likewise else "")
    )


@lru_cache(8)
def _meanings(codebook: Codebook, rules: tuple[Rule, ...], vocabulary: tuple[str, ...]) -> Bytes:
    """(rules, vocabulary). An option that names a code overrides an item's rule."""
    general = np.array([codebook.meaning(cell) for cell in vocabulary], np.uint8)
    spellings = np.array([canonical(cell) for cell in vocabulary], object)
    unnamed = general == Meaning.UNKNOWN
    table = np.tile(general, (len(rules), 1))
    for row, rule in zip(table, rules, strict=True):
        if rule != NO_ANSWER:
            wrong = codebook.rest_is_wrong | np.isin(spellings, [*rule.wrong, *codebook.wrong])
            row[unnamed & wrong] = Meaning.WRONG
            row[unnamed & np.isin(spellings, list(rule.right))] = Meaning.RIGHT
    return table
