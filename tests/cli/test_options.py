import pandas as pd
import pytest
from typer.main import get_command

import lci_dask
from lci_dask.cli.main import app
from lci_dask.settings.base import Job
from lci_dask.settings.kinds import settings_of


def options_of(name):
    return {parameter.name for parameter in get_command(app).commands[name].params}


@pytest.mark.parametrize("kind", ["analyze", "latent", "convert", "simulate"])
def test_a_command_has_an_option_for_each_key_of_its_job(kind):
    assert options_of(kind) == set(settings_of(kind).model_fields) - {"kind"}


@pytest.mark.parametrize("name", ["run", "submit"])
def test_a_job_file_takes_the_options_that_all_jobs_share(name):
    assert options_of(name) >= set(Job.model_fields) - {"kind"}


def test_simulate_draws_a_chosen_replicate_with_its_abilities(command, tmp_path):
    words = ["simulate", "b", "--examinees", 50, "--replicate", 3, "--abilities", "--no-report"]
    assert command(*words, "--out", tmp_path / "typed").exit_code == 0
    keys = {"examinees": 50, "replicate": 3, "abilities": True, "no_report": True}
    lci_dask.simulate("b", **keys, out=tmp_path / "called")
    for part in ("data", "abilities"):
        typed, called = (pd.read_parquet(tmp_path / run / part) for run in ("typed", "called"))
        pd.testing.assert_frame_equal(typed, called)
