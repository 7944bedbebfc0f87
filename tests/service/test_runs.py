import json
from pathlib import Path

import pandas as pd
import pytest

import lci_dask
from lci_dask.io.storage import Place

JOBS = Path(__file__).parents[2] / "jobs"


@pytest.fixture
def source(frame, tmp_path):
    frame.to_csv(tmp_path / "exam.csv", index=False)
    return tmp_path / "exam.csv"


@pytest.fixture
def run(source, tmp_path):
    lci_dask.analyze(source, out=tmp_path / "run")
    return tmp_path / "run"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_command_prints_pairs_and_writes_the_run(command, source, tmp_path):
    result = command("analyze", source, "--epsilon", 0.05, "--out", tmp_path / "run")
    expected = lci_dask.analyze(source, epsilon=0.05)
    assert result.exit_code == 0
    assert "Used 400 examinees" in result.stderr
    assert result.stdout.splitlines()[2].split()[:2] == expected.most_suspect().iloc[0, :2].tolist()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "run/pairs.parquet"), expected.pairs)
    pd.testing.assert_series_equal(
        pd.read_csv(tmp_path / "run/items.csv").slope, expected.items.slope
    )
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert (record["format_version"], record["state"], record["job"]["epsilon"]) == (
        1,
        "done",
        0.05,
    )
    assert record["fingerprint"]
    assert record["timings"]["Reading"] > 0
    assert record["versions"]["lci-dask"] == lci_dask.__version__


def test_python_writes_nothing_unless_asked(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lci_dask.analyze("exam.csv")
    assert list(tmp_path.iterdir()) == [source]


def test_the_same_job_is_not_done_twice(source, run):
    before = contents(run)
    again = lci_dask.analyze(source, out=run, workers=1, chunk_rows=50)
    assert "already holds" in again.notes[-1]
    assert contents(run) == before


@pytest.mark.parametrize("name", ["pairs.parquet", "items.csv"])
def test_a_lost_table_is_made_again(source, run, name):
    before = contents(run)
    (run / name).unlink()
    lci_dask.analyze(source, out=run)
    assert contents(run)[name] == before[name]


def test_another_job_is_refused(source, run, frame):
    before = contents(run)
    with pytest.raises(lci_dask.InputError, match=r"'epsilon'.*--overwrite"):
        lci_dask.analyze(source, out=run, epsilon=0.1)
    frame[1:].to_csv(source, index=False)
    with pytest.raises(lci_dask.InputError, match="another input"):
        lci_dask.analyze(source, out=run)
    assert contents(run) == before


def test_overwrite_removes_only_what_the_product_wrote(source, run):
    (run / "minutes.txt").write_text("mine")
    lci_dask.analyze(source, out=run, stats="q3", overwrite=True, no_report=True)
    assert contents(run)["minutes.txt"] == b"mine"
    assert "report.html" not in contents(run)
    assert "lci" not in pd.read_parquet(run / "pairs.parquet")


def test_overwrite_with_bad_input_keeps_the_old_run(frame, run):
    before = contents(run)
    with pytest.raises(lci_dask.InputError, match="value 2"):
        lci_dask.analyze(frame * 2, out=run, overwrite=True)
    assert contents(run) == before


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_users_file_is_never_replaced(source, tmp_path, overwrite):
    (tmp_path / "items.csv").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(lci_dask.InputError, match="another folder"):
        lci_dask.analyze(source, out=tmp_path, overwrite=overwrite)
    assert contents(tmp_path) == before


def test_a_newer_format_is_refused(source, run):
    (run / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(lci_dask.InputError, match="Upgrade"):
        lci_dask.analyze(source, out=run, overwrite=True)


def test_a_full_disk_fails_the_run_and_it_resumes(command, source, tmp_path, monkeypatch):
    write = Place.write

    def write_until_full(place, content):
        if place.name == "items.parquet":
            raise OSError(28, "No space left on device")
        write(place, content)

    with monkeypatch.context() as patch:
        patch.setattr(Place, "write", write_until_full)
        assert command("analyze", source, "--out", tmp_path / "run").exit_code == 1
    assert json.loads((tmp_path / "run/run.json").read_text())["state"] == "failed"
    assert command("analyze", source, "--out", tmp_path / "run").exit_code == 0
    assert len(pd.read_parquet(tmp_path / "run/items.parquet")) == 6


def test_names_stay_text(command, frame, tmp_path):
    names = ["=1+1", "<script>", "[red]x", "\x1b[2J", "問題", "-2"]
    frame.set_axis(names, axis=1).to_parquet(tmp_path / "exam.parquet")
    result = command("analyze", tmp_path / "exam.parquet", "--out", tmp_path / "run")
    assert "\x1b" not in result.output
    assert "[red]x" in result.stdout
    assert "<script>" not in (tmp_path / "run/report.html").read_text()
    assert pd.read_csv(tmp_path / "run/items.csv")["item"].tolist() == ["'=1+1", *names[1:5], "'-2"]
    assert pd.read_parquet(tmp_path / "run/items.parquet")["item"].tolist() == names


def test_a_job_file_finds_its_input_and_takes_overrides(command, tmp_path):
    words = ["--set", "epsilon=0.02", "--set", "stats=lci,g2"]
    assert command("run", JOBS / "lsat7.toml", "--out", tmp_path / "run", *words).exit_code == 0
    pairs = pd.read_parquet(tmp_path / "run/pairs.parquet")
    assert pairs[pairs.lci_dependent].iloc[:, :2].to_numpy().tolist() == [["Q2", "Q3"]]
    assert "q3" not in pairs


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('kind = "analyze"\nepsilom = 0.1', "Did you mean 'epsilon'"),
        ('kind = "analyse"', "kind is 'analyse'"),
        ('kind = "analyze"', "input is missing"),
        ("kind = analyze", "line 1"),
        ('format_version = 2\nkind = "analyze"', "Upgrade"),
    ],
)
def test_bad_job_files(command, tmp_path, text, cause):
    (tmp_path / "job.toml").write_text(text)
    result = command("run", tmp_path / "job.toml", "--out", tmp_path / "run")
    assert result.exit_code == 2
    assert cause in result.stderr
