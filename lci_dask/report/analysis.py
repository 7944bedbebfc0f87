"""What is shown of an analysis."""

from collections.abc import Mapping

import pandas as pd

from lci_dask.report import findings
from lci_dask.report.chapter import Chapter
from lci_dask.report.digest import Section
from lci_dask.workflows.contract import Outcome
from lci_dask.workflows.pairs_table import BLIND, flagged, is_blind, most_suspect

# Of the pair table, which keeps the page under 10 MB at 450 items.
_MOST_CELLS = 500_000
_BRIEF_PAIRS = 10
_LEADING = ("item_a", "item_b", "n", "verdict", "cmi", "log_odds", "p_adjusted")
_BRIEF = (*_LEADING, "q3_adjusted", "g2", "lci", "lci_coverage", "lci_dependent")
_PAIR_COLUMNS = (
    *(*_LEADING, "detectable_cmi", "q3_adjusted", "g2", "lci", "lci_dependent"),
    *("lci_boot_p", "q3_boot_p", "g2_boot_p", "same_passage", "order_varies", "part", "note"),
)
_ITEM_COLUMNS = (
    *("item", "label", "passage", "part", "n", "proportion_correct", "omitted_rate"),
    *("not_reached_rate", "slope", "b", "guessing", "slope_independent", "slope_network"),
    *("cluster", "dependent_pairs", "suggest_removal", "note"),
)
_PAIR_GUIDE = (
    "cmi is the size of a dependence in bits, and log_odds its sign and strength: 0.7 doubles the "
    "odds of a right answer. detectable_cmi is the least dependence that this sample would find "
    "four times in five. Click a heading to sort."
)
_ITEM_GUIDE = (
    "slope is an item's discrimination and b its difficulty, taking the items as independent."
)
_SLOPE_GUIDE = (
    " slope_independent and slope_network come from the verdict's model, without and with the "
    "dependence."
)


def sections(outcome: Outcome, brief: bool) -> list[Section]:
    pairs = outcome.tables["pairs"]
    top, order = most_suspect(pairs, _BRIEF_PAIRS)
    title = f"The {len(top)} most suspect of {len(pairs):,} pairs, by {order}"
    if top.empty:
        title = f"No pair can be judged by {order}"
    shown = [Section.of(title, top.filter(_BRIEF))]
    if len(across := _across_passages(pairs)):
        title = f"Dependent pairs that share no passage: {len(across):,}"
        shown.append(Section.of(title, across.head(_BRIEF_PAIRS).filter(_BRIEF)))
    return shown


def opening(outcome: Outcome) -> list[Chapter]:
    """The finding in words."""
    return [
        Chapter("Finding", [findings.headline(outcome)], findings.strongest(outcome)),
        Chapter("What it means", findings.consequences(outcome)),
    ]


def chapters(outcome: Outcome) -> list[Chapter]:
    # The terminal's tables do not wait for Matplotlib.
    from lci_dask.report.curves import curve_pictures
    from lci_dask.report.distributions import distribution_pictures
    from lci_dask.report.graph import graph_pictures
    from lci_dask.report.heat_maps import blindness, heat_maps

    tables, pairs = outcome.tables, outcome.tables["pairs"]
    across = _across_passages(pairs).filter(_LEADING)
    title = "Normal distributions under the model behind Q3 and G²"
    latent = [Section.of(title, tables["latent"])] if "latent" in tables else []
    return [
        *opening(outcome),
        Chapter("Dependence graph", pictures=graph_pictures(tables)),
        Chapter("Dependent pairs across passages", tables=[Section.of("", across)][: len(across)]),
        Chapter("Heat maps", blindness(pairs), pictures=heat_maps(tables)),
        Chapter(
            "Pairs",
            [_PAIR_GUIDE] * ("cmi" in pairs),
            tables=[_pairs_section(pairs)],
            first_rows=min(len(flagged(pairs)) + 25, 500),
        ),
        Chapter(
            "Items",
            [_ITEM_GUIDE + _SLOPE_GUIDE * bool(outcome.summary.get("dependent"))],
            tables=[Section.of("", _items_with_flags(tables))],
        ),
        Chapter("Curves of the dependent pairs", pictures=curve_pictures(tables)),
        Chapter("Ability", pictures=distribution_pictures(tables), tables=latent),
    ]


def _across_passages(pairs: pd.DataFrame) -> pd.DataFrame:
    return flagged(pairs).query("not same_passage") if "same_passage" in pairs else pairs[:0]


def _pairs_section(pairs: pd.DataFrame) -> Section:
    most = _MOST_CELLS // len(pairs.columns.intersection(_PAIR_COLUMNS))
    ranked, order = most_suspect(pairs, most)
    shown = pd.concat([ranked, pairs.drop(ranked.index).query("n > 0")]).head(most)
    title = f"Most suspect first, by {order}."
    if len(shown) < len(pairs):
        title += f" {len(shown):,} of the {len(pairs):,} pairs are here; pairs.csv has all."
    if (blind := is_blind(shown)).any():
        title += " LCI is left blank where it is blind."
        note = shown["note"].str.replace(f"{BLIND}(; )?", "", regex=True).str.removesuffix("; ")
        shown = shown.assign(lci=shown["lci"].mask(blind), note=note.replace("", None))
    return Section.of(title, shown.filter(_PAIR_COLUMNS))


def _items_with_flags(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    items, found = tables["items"], flagged(tables["pairs"])
    counts = pd.concat([found["item_a"], found["item_b"]]).value_counts()
    items = items.assign(dependent_pairs=items["item"].map(counts).astype("Int64"))
    if "clusters" in tables:
        own = tables["clusters"].set_index("item").reindex(items["item"]).set_axis(items.index)
        both = items["note"] + "; " + own["note"]
        items = items.assign(
            cluster=own["cluster"].astype("Int64"),
            suggest_removal=own["suggest_removal"].astype("boolean"),
            note=both.fillna(items["note"]).fillna(own["note"]),
        )
    if found.empty:
        items = items.drop(columns=["slope_independent", "slope_network"], errors="ignore")
    if not items["guessing"].any():
        items = items.drop(columns="guessing")
    return items.filter(_ITEM_COLUMNS)
