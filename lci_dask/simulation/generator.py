"""Responses from the Bayesian network IRT model (eq. 7).

Examinees come in blocks whose size depends on the scenario alone, each with its own stream. So a
range of rows is the same however the whole is cut up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lci_dask.irt.distributions import Distribution, Normal
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.model import Model, ParentTerm
from lci_dask.jit import exp, kernel
from lci_dask.responses.arrays import Flags, Floats, Integers
from lci_dask.responses.chunk import Rows
from lci_dask.simulation.scenario import Booklets, Scenario, parents_first
from lci_dask.simulation.streams import Streams

_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Sample:
    """Consecutive examinees. What the scenario does not have is None."""

    answered: Flags  # (rows, items)
    correct: Flags  # (rows, items), False where not answered
    theta: Floats  # (rows, dimensions)
    group: Integers | None
    booklet: Integers | None
    school: Integers | None
    weight: Floats | None

    def __getitem__(self, rows: slice) -> "Sample":
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})

    def packed(self) -> Rows:
        unit = None if self.school is None else self.school.astype(np.uint64)
        return Rows.from_flags(
            self.answered, self.correct, group=self.group, weight=self.weight, unit=unit
        )


def block_rows(scenario: Scenario) -> int:
    """No school is cut in two."""
    size = scenario.design.schools.size if scenario.design.schools else 1
    return size * max(1, _BLOCK_ROWS // size)


def samples(
    scenario: Scenario, streams: Streams, examinees: int, rows: range | None = None
) -> Iterator[Sample]:
    """These `rows` (by default all) of an exam of `examinees`, a block at a time."""
    rows, size = range(examinees) if rows is None else rows, block_rows(scenario)
    for start in range(rows.start - rows.start % size, rows.stop, size):
        generator = streams.for_block(start // size)
        block = _draw_block(scenario, generator, start, min(size, examinees - start))
        yield block[max(rows.start - start, 0) : rows.stop - start]


def draw_rows(scenario: Scenario, streams: Streams, examinees: int) -> Rows:
    """The whole exam, packed for the array-level core."""
    return Rows.join([sample.packed() for sample in samples(scenario, streams, examinees)])


def draw_abilities(
    abilities: tuple[Distribution, ...], group: Integers, generator: np.random.Generator
) -> Floats:
    """(rows, abilities) for examinees of these groups."""
    if len(abilities) == 1:
        return abilities[0].draw(generator, len(group))
    theta = np.empty((len(group), len(abilities[0].mean)))
    for code, ability in enumerate(abilities):
        members = np.flatnonzero(group == code)
        theta[members] = ability.draw(generator, len(members))
    return theta


def respond(
    model: Model,
    theta: Floats,
    answered: Flags,
    generator: np.random.Generator,
    offsets: tuple[Floats, Integers] | None = None,
) -> Flags:
    """(rows, items) right answers to the `answered` items, at (rows, dimensions) `theta`.

    `offsets` are (items, units) additions to the logit, and each row's unit.
    """
    terms = {term.child: term for term in model.parent_terms}
    shown, correct = answered.T, np.zeros((model.n_items, len(theta)), np.bool_)
    abilities, shown = np.ascontiguousarray(theta.T), np.ascontiguousarray(shown)
    logit, uniform = np.empty((2, len(theta)))
    for item in parents_first(model.parent_terms, model.n_items):
        logit[:] = _parent_shift(terms[item], shown, correct) if item in terms else 0.0
        if offsets is not None:
            logit += offsets[0][item, offsets[1]]
        generator.random(out=uniform)
        slopes = np.ascontiguousarray(model.slopes[item])
        _answer(slopes, model.intercepts[item], model.guessing[item], abilities, uniform, logit)
        np.logical_and(logit > 0, shown[item], out=correct[item])
    return correct.T


@kernel
def _answer(
    slopes: Floats,
    intercept: float,
    floor: float,
    abilities: Floats,
    uniform: Floats,
    logit: Floats,
) -> None:
    """Complete each logit, and replace it by a number that is positive for a right answer."""
    for dimension in range(len(slopes)):
        slope = slopes[dimension]
        if slope != 0:
            for row in range(len(logit)):
                logit[row] += slope * abilities[dimension, row]
    for row in range(len(logit)):
        odds = exp(logit[row] + intercept)
        logit[row] = floor + odds - uniform[row] * (1 + odds)


def _parent_shift(term: ParentTerm, shown: Flags, correct: Flags) -> Floats:
    """By default a parent that was not presented counts as halfway between wrong and right."""
    # 0 is wrong, 1 is right and 2 is not presented.
    answers = [correct[parent] + np.uint8(2) * ~shown[parent] for parent in term.parents]
    if term.additive:
        absent = term.shifts / 2 if term.if_missing is None else term.if_missing
        tables = np.column_stack([np.zeros(len(answers)), term.shifts, absent])
        return np.asarray(sum(t.take(answer) for t, answer in zip(tables, answers, strict=True)))
    table = term.shifts.reshape((2,) * len(answers), order="F")
    for axis, parent in enumerate(term.parents):
        if not shown[parent].all():
            table = np.concatenate([table, table.mean(axis, keepdims=True)], axis)
    return np.asarray(table[tuple(answers)])


def _draw_block(
    scenario: Scenario, generator: np.random.Generator, first_row: int, size: int
) -> Sample:
    model, design, schools = scenario.model, scenario.design, scenario.design.schools
    aim = design.weights.aim if design.weights else 0.0
    abilities, scales = zip(*(_as_sampled(each, aim) for each in model.abilities), strict=True)

    # Without schools, each examinee is a sampling unit.
    unit = np.arange(size) // (schools.size if schools else 1)
    unit_group = np.zeros(unit[-1] + 1, np.int32)
    if len(abilities) > 1:
        shares = np.array(design.group_shares or [1.0] * len(abilities))
        unit_group[:] = generator.choice(len(shares), len(unit_group), p=shares / shares.sum())
    group = unit_group[unit]
    theta, school, offsets = draw_abilities(abilities, group, generator), None, None
    if schools:
        mean = np.array([ability.mean for ability in abilities])[group]
        shared = draw_abilities(abilities, unit_group, generator)[unit] - mean
        theta = mean + np.sqrt(1 - schools.icc) * (theta - mean) + np.sqrt(schools.icc) * shared
        school = unit + first_row // schools.size
        if schools.item_sd:
            offsets = generator.normal(0, schools.item_sd, (model.n_items, len(unit_group))), unit
    if n_passages := model.n_dimensions - theta.shape[1]:
        theta = np.hstack([theta, generator.standard_normal((size, n_passages))])

    weight = booklet = None
    if design.weights:
        noise = generator.normal(-(design.weights.sd**2) / 2, design.weights.sd, size)
        weight = np.array(scales)[group] * np.exp(aim * theta[:, 0] + noise)
    shown = np.ones((model.n_items, size), np.bool_)
    if design.booklets:
        booklet = _hand_out(design.booklets, theta[:, 0], generator)
        shown = design.booklets.items.T.take(booklet, axis=1)
    if design.missing:
        for item in shown:
            item &= generator.random(size) >= design.missing
    correct = respond(model, theta, shown.T, generator, offsets)
    named = group if scenario.names.groups else None
    return Sample(shown.T, correct, theta, named, booklet, school, weight)


def _as_sampled(ability: Distribution, aim: float) -> tuple[Distribution, float]:
    """The sample's distribution, which weights of scale * exp(aim * theta) turn back into the
    population's; and that scale."""
    if not aim:
        return ability, 1.0
    if isinstance(ability, Histogram):
        tilted = ability.log_masses - aim * ability.nodes
        return Histogram.of(ability.nodes, tilted), float(np.exp(tilted).sum())
    mean, covariance = ability.mean, ability.covariance
    scale = np.exp(aim**2 * covariance[0, 0] / 2 - aim * mean[0])
    return Normal(mean - aim * covariance[0], covariance), float(scale)


def _hand_out(booklets: Booklets, ability: Floats, generator: np.random.Generator) -> Integers:
    # The largest of log odds plus Gumbel noise is a draw with those odds.
    odds = np.log(booklets.shares) + np.outer(ability, booklets.aims)
    return np.asarray((odds + generator.gumbel(size=odds.shape)).argmax(axis=1))
