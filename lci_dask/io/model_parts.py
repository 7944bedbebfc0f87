"""The tables of a model file, one at a time. A fault is a ValueError; the caller adds the place."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from lci_dask.errors import listed
from lci_dask.irt.distributions import Distribution, Normal
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.model import ParentTerm
from lci_dask.responses.arrays import Floats
from lci_dask.settings import model_file as spec
from lci_dask.simulation import shapes
from lci_dask.simulation.recipe import ItemBlock, Link, PlantedPairs, Value

# Below this a gamma distribution cannot be told from the normal.
_LEAST_SKEWNESS = 1e-4


def distinct(names: Iterable[str], what: str) -> tuple[str, ...]:
    counts = Counter(names)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{what} {listed(repeated)} appears more than once. Keep one")
    return tuple(counts)


def select(entries: Iterable[str], places: Mapping[str, int]) -> list[int]:
    """The items named, where `X3..X9` is a run in test order."""
    found: list[int] = []
    for entry in entries:
        ends = [entry] if entry in places else [end.strip() for end in entry.split("..", 1)]
        if unknown := [end for end in ends if end not in places]:
            raise ValueError(f"there is no item {unknown[0]!r}. The items are {listed(places)}")
        if places[ends[0]] > places[ends[-1]]:
            raise ValueError(f"{entry!r} runs backwards. Put the earlier item first")
        found += range(places[ends[0]], places[ends[-1]] + 1)
    names = list(places)
    distinct((names[item] for item in found), "item")
    return found


def require_length(values: object, count: int, key: str, each: str) -> None:
    if isinstance(values, tuple) and len(values) != count:
        raise ValueError(f"{key} has {len(values)} values. Give {count}, one for each {each}")


def item_block(table: spec.Items, file: spec.ModelFile) -> ItemBlock:
    steepness = table.one_of("slope", "a", "slopes")
    location = table.one_of("intercept", "b", "b_given")
    table.one_of("slopes", "ability")
    for key in ("slope", "a", "intercept", "b", "guessing"):
        require_length(getattr(table, key), table.size, key, "item")
    require_length(table.slopes, len(file.abilities), "slopes", "ability")
    ability = table.ability or (file.abilities[0] if len(file.abilities) == 1 else None)
    if table.slopes is None and ability not in file.abilities:
        raise ValueError(f"set ability to one of {listed(file.abilities)}")
    loadings = table.slopes or tuple(float(name == ability) for name in file.abilities)
    if steepness is None and location is None:
        return ItemBlock(table.size, loadings, guessing=table.guessing)
    if steepness is None or location is None:
        raise ValueError("give both a slope (slope or a) and a location (intercept or b)")
    if steepness == "slopes" and location != "intercept":
        raise ValueError("b needs a single slope. With slopes, give intercept")
    if steepness == "a" and file.scaling is None:
        raise ValueError("a needs its scale. Put scaling = 1.7 or scaling = 1 at the file's top")
    slope: Value = 1.0 if steepness == "slopes" else getattr(table, steepness)
    # The item's own b is the one after all-wrong answers, whose key sorts first.
    place = table.b_given[min(table.b_given)] if table.b_given else getattr(table, location)
    scaling = file.scaling if file.scaling and steepness == "a" else 1.0
    by_difficulty = location != "intercept"
    return ItemBlock(table.size, loadings, slope, scaling, place, by_difficulty, table.guessing)


def link(table: spec.Items, child: int, places: Mapping[str, int]) -> Link | None:
    effect = table.one_of("shifts", "shift_given", "b_given")
    if table.if_missing is not None and effect != "shifts":
        raise ValueError("if_missing goes with shifts")
    if effect is None and not table.parents:
        return None
    if effect is None or not table.parents:
        raise ValueError("parents go with one of shifts, shift_given and b_given. Give both")
    if table.size > 1:
        raise ValueError("an item with parents needs a table of its own")
    parents = tuple(select(table.parents, places))
    if effect == "shifts":
        require_length(table.shifts, len(parents), "shifts", "parent")
        require_length(table.if_missing, len(parents), "if_missing", "parent")
        absent = None if table.if_missing is None else np.array(table.if_missing)
        return Link(ParentTerm(child, parents, np.array(table.shifts), if_missing=absent))
    values = _by_pattern(table, len(parents))
    shifts = values - values[0] if effect == "b_given" else values
    return Link(ParentTerm(child, parents, shifts, additive=False), effect == "b_given")


def pattern_keys(n_parents: int) -> list[str]:
    """A pattern's key has each parent's answer, in the order of `parents`."""
    return [f"{pattern:0{n_parents}b}"[::-1] for pattern in range(2**n_parents)]


def _by_pattern(table: spec.Items, n_parents: int) -> Floats:
    given = table.b_given or table.shift_given or {}
    if n_parents > spec.MAX_PATTERN_PARENTS:
        raise ValueError(
            f"patterns take at most {spec.MAX_PATTERN_PARENTS} parents. Use additive shifts"
        )
    keys, parents = pattern_keys(n_parents), listed(table.parents)
    if strange := sorted(given.keys() - set(keys)):
        raise ValueError(f"{listed(strange)} is no pattern. Write a 0 or 1 for each of {parents}")
    if absent := [key for key in keys if key not in given]:
        raise ValueError(
            f"the pattern {listed(absent)} of its parents {parents} is missing. Add it"
        )
    return np.array([given[key] for key in keys])


def planted_pairs(
    table: spec.Pairs, file: spec.ModelFile, places: Mapping[str, int], linked: set[int]
) -> PlantedPairs | None:
    if table.count == 0:
        return None
    key = table.one_of("shift", "d")
    if key is None:
        raise ValueError("give the pairs' strength, as shift (logits) or d (difficulty)")
    if (key == "d" or table.child_b is not None) and any(items.slopes for items in file.items):
        raise ValueError("d and child_b need items with a single slope. Use shift")
    for name in (key, "child_b"):
        require_length(getattr(table, name), table.count, name, "pair")
    among = sorted(set(select(table.among, places) if table.among else places.values()) - linked)
    if 2 * table.count > len(among):
        raise ValueError(
            f"{table.count} pairs need {2 * table.count} items without arcs, and there are "
            f"{len(among)}. Lower count, or add items"
        )
    scattered = table.placement == "random"
    return PlantedPairs(
        table.count, tuple(among), getattr(table, key), key == "d", table.child_b, scattered
    )


def distribution(table: spec.Ability, n_abilities: int) -> Distribution:
    shape = table.one_of("skewness", "peak_distance", "nodes", "covariance", "correlation")
    table.one_of("sd", "covariance")
    if table.upper_share is not None and shape != "peak_distance":
        raise ValueError("upper_share goes with peak_distance")
    if n_abilities > 1 and shape in ("skewness", "peak_distance", "nodes"):
        raise ValueError(f"{shape} describes one ability. Several are jointly normal")
    if n_abilities == 1 and shape == "correlation":
        raise ValueError("correlation needs several abilities. Name them in abilities")
    if table.one_of("weights", "log_weights") or shape == "nodes":
        return _histogram(table)
    require_length(table.mean, n_abilities, "mean", "ability")
    mean, sd = np.array(table.mean or [0.0] * n_abilities), table.sd or 1.0
    if table.skewness is not None and abs(table.skewness) >= _LEAST_SKEWNESS:
        return shapes.skewed(table.skewness, mean[0], sd)
    if table.peak_distance is not None:
        return shapes.two_peaked(table.peak_distance, table.upper_share or 0.5, mean[0], sd)
    if table.covariance is None:
        covariance = sd**2 * np.where(np.eye(n_abilities), 1.0, table.correlation or 0.0)
    else:
        for part in (table.covariance, *table.covariance):
            require_length(part, n_abilities, "covariance", "ability")
        covariance = np.array(table.covariance)
    if not np.allclose(covariance, covariance.T) or np.linalg.eigvalsh(covariance)[0] <= 1e-12:
        raise ValueError("the abilities' covariance is not symmetric and positive definite")
    return Normal(mean, covariance)


def _histogram(table: spec.Ability) -> Histogram:
    given = table.weights or table.log_weights
    if not table.nodes or not given or table.mean or table.sd:
        raise ValueError("a histogram has nodes and weights (or log_weights), and no mean or sd")
    require_length(given, len(table.nodes), "weights", "node")
    with np.errstate(divide="ignore"):
        log_masses = np.log(given) if table.weights else np.array(given)
    if not np.isfinite(log_masses.max()):
        raise ValueError("no node has any weight")
    histogram = Histogram.of(np.array(table.nodes), log_masses)
    # Masses that already sum to 1 are kept to the last bit.
    if np.allclose(histogram.log_masses, log_masses, rtol=0, atol=1e-12):
        return Histogram(histogram.nodes, log_masses)
    return histogram
