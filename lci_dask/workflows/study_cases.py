"""A study's cases: the models named, at each sample size, and the grid's combinations."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from lci_dask.dependence.network.search import Standard
from lci_dask.errors import InputError, listed
from lci_dask.io.model_reader import fingerprint_of, model_keys, recipe_of
from lci_dask.irt.screening import LEAST_ITEMS
from lci_dask.settings.simulation import StudyJob
from lci_dask.simulation import paper
from lci_dask.simulation.replicate import Case, Rules

MAX_CASES = 999
MAX_STUDY_ITEMS = 1000

# A model's keys, what messages call it, its sample sizes, and its letter in the paper.
_Entry = tuple[dict[str, Any], str, tuple[int, ...], str | None]


def cases_of(job: StudyJob) -> tuple[list[Case], str]:
    """The checked cases, and a fingerprint of their models."""
    entries = list(islice(_entries(job), MAX_CASES + 1))
    if sum(len(sizes) for _, _, sizes, _ in entries) > MAX_CASES:
        raise InputError(f"the study has more than {MAX_CASES} cases, the limit. Split it.")
    cases, counts = [], job.replicates_by_case
    rules = Rules(Standard(job.alpha, job.min_effect), job.bootstrap, job.bootstrap_alpha)
    for keys, label, sizes, letter in entries:
        recipe = recipe_of(keys, label)
        if not LEAST_ITEMS <= len(recipe.names.items) <= MAX_STUDY_ITEMS:
            raise InputError(
                f"{label} has {len(recipe.names.items):,} items. A study takes {LEAST_ITEMS} to "
                f"{MAX_STUDY_ITEMS:,}."
            )
        for size in sizes:
            name = recipe.name if len(sizes) == 1 else f"{recipe.name}-n{size}"
            replicates = counts.get(name, counts.get(recipe.name, job.replicates))
            cases.append(Case(name, recipe, size, replicates, letter, rules))
    _check_names(cases, job)
    return cases, fingerprint_of(*(keys for keys, *_ in entries))


def _entries(job: StudyJob) -> Iterator[_Entry]:
    for number, source in enumerate(job.cases, 1):
        letter = source if isinstance(source, str) and source in paper.CASES else None
        yield *model_keys(source, f"cases.{number}"), job.examinees, letter
    if grid := job.grid:
        for n_items, n_pairs in product(grid.items, grid.pairs):
            # Without pairs, every strength is the same case.
            for shift in grid.shift if n_pairs else (0.0,):
                name = f"items{n_items}-pairs{n_pairs}" + (f"-shift{shift:g}" if n_pairs else "")
                pairs = {"count": n_pairs, "shift": shift}
                keys = {"name": name, "items": [{"count": n_items}], "pairs": pairs}
                yield keys, f"grid ({name})", grid.examinees or job.examinees, None


def _check_names(cases: list[Case], job: StudyJob) -> None:
    names = Counter(case.name for case in cases)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(
            f"the case {listed(repeated)} appears more than once. Drop one, or give each model "
            "its own name."
        )
    # The paper's letters are let through, so that its job file can be cut down to some cases.
    known = {*names, *(case.recipe.name for case in cases), *paper.CASES}
    if unknown := [name for name in job.replicates_by_case if name not in known]:
        raise InputError(
            f"replicates_by_case names {listed(unknown)}, but the cases are {listed(names)}."
        )
