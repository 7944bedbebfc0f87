"""Model files: the round trip, and what is refused."""

import tomllib
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest

from lci_dask import InputError
from lci_dask.io.model_reader import read_model
from lci_dask.io.model_writer import to_toml
from lci_dask.irt.distributions import Normal
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.model import Model, ParentTerm
from lci_dask.simulation.scenario import Scenario
from lci_dask.simulation.streams import Streams

EXAMPLES = sorted(map(str, (Path(__file__).parents[2] / "jobs" / "models").glob("*.toml")))


def plain(value):
    if is_dataclass(value):
        return [plain(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, tuple):
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def through_toml(scenario):
    return read_model(tomllib.loads(to_toml(scenario).decode())).realise(Streams(99))


@pytest.mark.parametrize("n_abilities", [1, 2])
def test_a_model_comes_back_to_the_last_bit(n_abilities):
    random = np.random.default_rng(3)
    log_density = np.append(random.normal(size=40), -np.inf)
    abilities = (Histogram.of(np.linspace(-4, 4, 41), log_density), Normal.standard())
    if n_abilities == 2:
        abilities = (Normal(random.normal(size=2), np.cov(random.normal(size=(2, 9)))),)
    terms = (
        ParentTerm(1, (0,), random.normal(size=1)),
        ParentTerm(2, (4, 0), random.normal(size=2), if_missing=random.normal(size=2)),
        ParentTerm(3, (2, 0, 1), random.normal(size=8), additive=False),
    )
    slopes = random.normal(size=(5, n_abilities + 1))
    slopes[3:, -1] = 0
    model = Model(slopes, random.normal(size=5), random.random(5) / 3, abilities, terms)
    assert plain(through_toml(Scenario.of(model)).model) == plain(model)


@pytest.mark.parametrize("source", ["f", "g", *EXAMPLES], ids=lambda source: Path(source).stem)
def test_a_drawn_scenario_comes_back_with_its_names_and_design(source):
    scenario = read_model(source).realise(Streams(1))
    assert plain(through_toml(scenario)) == plain(scenario)


def test_parameters_given_in_full():
    items = {"names": ["数1", 'say\n"b"'], "a": [1, 2], "b": [0.5, -1], "guessing": [0.1, 0.2]}
    scenario = through_toml(read_model({"scaling": 1, "items": [items]}).realise(Streams(1)))
    assert scenario.names.items == ("数1", 'say\n"b"')
    assert plain(scenario.model)[:3] == [[[1], [2]], [-0.5, 2], [0.1, 0.2]]


THREE = "[[items]]\ncount = 3\n"
CHILD = THREE + "[[items]]\nslope = 1\nparents = ['X1', 'X2']\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "items = [{parents='X3',shifts=1}, {parents='X1',shifts=1}, {parents='X2',shifts=1}]",
            "cycle, X1 -> X2 -> X3 -> X1",
        ),
        ("items = [{parents='X1', shifts=1}]", "cycle, X1 -> X1"),
        (CHILD + "b_given = {00=1, 01=1, 11=0}", r"items.2 \('X4'\): the pattern '10' .* missing"),
        (CHILD + "b_given = {0=1, 1=0}", "'0', '1' is no pattern"),
        (CHILD + "b = 0\nshifts = [1]", "shifts has 1 values. Give 2"),
        (CHILD + "b = 0", "parents go with"),
        ("items = [{parents='Y', shifts=1}]", "no item 'Y'"),
        (THREE + "slop = 1", "unknown key 'items.1.slop'"),
        (THREE + "a = 1\nb = 0", "scaling"),
        (THREE + "b = 0", "both a slope"),
        (THREE + "slope = 1\nb = 0\nintercept = 0", "exclude each other"),
        (THREE + "slope = nan\nb = 0", "items.1.slope"),
        (THREE + "slope = {gamma = [1, 2]}\nb = 0", "uniform"),
        (THREE + "slope = {uniform = [2, 1]}\nb = 0", "high is below low"),
        (THREE + "guessing = 1", "guessing lies in"),
        (THREE + "guessing = {normal = [0.2, 0.1]}", "guessing lies in"),
        (THREE + "[[items]]\nname = 'X2'", "'X2' appears more than once"),
        (THREE + "[pairs]\ncount = 2\nshift = 1", "need 4 items"),
        (THREE + "[[booklets]]\nitems = 'X1..X2'", "no booklet holds 'X3'"),
        (THREE + "[[passages]]\nitems = 'X3..X1'\nsd = 1", "passages.1: .* backwards"),
        (THREE + "[ability]\nnodes = [0, 1]\nweights = [0, 0]", "no node has any weight"),
        (THREE + "[ability]\ncovariance = [[-1]]", "positive definite"),
        ("abilities = ['m', 'r']\n" + THREE, "set ability"),
        ("items = [{name = 'weight'}]\n[weights]\nsd = 1", "Rename"),
        ('name = "\\u001b[2J"\n' + THREE, "control characters"),
        ("items = [{count = 1_000_000_000}]", "limit is 5,000"),
        ("format_version = 2\n" + THREE, "Upgrade"),
        ("kind = 'study'", "job file"),
        ("", "items is missing"),
    ],
)
def test_a_bad_model_is_refused_with_its_place(tmp_path, text, message):
    (file := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        read_model(str(file))
