import numpy as np
import pandas as pd
import pytest
from oracles import bank, exam, table

import lci_dask

X, SLOPES, INTERCEPTS = exam(300, 5, guessing=0.1)
BANK = bank(SLOPES, INTERCEPTS, 0.1)
AS_A_B = pd.DataFrame(
    {"Item": BANK["item"], "A": SLOPES / 1.7, "B": -INTERCEPTS / SLOPES, "C": 0.1}
)


def test_a_and_b_in_a_european_file(tmp_path):
    AS_A_B[::-1].to_csv(tmp_path / "bank.csv", sep=";", decimal=",", index=False)
    found = lci_dask.latent(X, tmp_path / "bank.csv", scaling=1.7)
    pd.testing.assert_frame_equal(found.latent, lci_dask.latent(X, BANK).latent)


def test_a_minus_sign_as_word_processors_write_it(tmp_path):
    text = BANK.to_csv(index=False)
    assert ",-" in text
    (tmp_path / "bank.csv").write_text(text.replace(",-", ",\N{MINUS SIGN}"), "utf-8")
    found = lci_dask.latent(X, tmp_path / "bank.csv")
    pd.testing.assert_frame_equal(found.latent, lci_dask.latent(X, BANK).latent)


@pytest.mark.parametrize("name", ["items.csv", "items.parquet"])
def test_a_runs_items_table_is_a_parameter_file(command, tmp_path, name):
    table(X, easy=1).rename(columns={"X1": "=X1"}).to_parquet(tmp_path / "exam.parquet")
    fitted = lci_dask.analyze(tmp_path / "exam.parquet", out=tmp_path / "run", no_report=True)
    assert "slope_network" in fitted.items
    result = command(
        "latent",
        tmp_path / "exam.parquet",
        "--parameters",
        tmp_path / "run" / name,
        "--out",
        tmp_path / "latent",
        "--no-report",
    )
    assert result.exit_code == 0
    assert "'easy': its parameters are blank" in result.stderr
    assert f"{fitted.summary['log_likelihood']:.3f}" in result.stdout
    np.testing.assert_allclose(
        pd.read_parquet(tmp_path / "latent/latent.parquet").estimate, [0, 1], atol=1e-5
    )


def test_a_changed_parameter_file_is_another_job(tmp_path):
    lci_dask.latent(X, BANK, out=tmp_path)
    with pytest.raises(lci_dask.InputError, match="another input"):
        lci_dask.latent(X, BANK.assign(guessing=0.2), out=tmp_path)


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (BANK[:4], "lacks item 'X5'"),
        (AS_A_B, "--scaling"),
        (BANK.rename(columns={"slope": "slope_maths"}).assign(slope_art=0), "dimension 'art'"),
        (BANK.assign(slope_art=1), "both 'slope' and"),
        (BANK.drop(columns="item"), "no column 'item'"),
        (BANK.drop(columns="intercept"), "needs the columns"),
        (pd.concat([BANK, BANK[1:2]]), "several rows for item 'X2'"),
        (BANK.assign(guessing=20), "'X1' has a guessing outside"),
        (BANK.assign(slope=[1, 1, "steep", 1, 1]), "'X3' has 'steep' in column 'slope'"),
        (BANK.assign(slope=[1, None, 1, 1, 1]), "'X2' has only some"),
        (BANK.assign(slope=0.01, intercept=-5), "scale"),
        (None, "parameters is missing"),
    ],
)
def test_bad_parameters(items, cause):
    with pytest.raises(lci_dask.InputError, match=cause):
        lci_dask.latent(X, items)


@pytest.mark.parametrize(
    ("role", "value", "cause"),
    [
        ("weight", -2, r"'c' has the value -2.* row 8.*not negative"),
        ("weight", None, "blank in row 8"),
        ("weight", "heavy", "'heavy'"),
        ("weight", "1,234", "--decimal"),
        ("count", 1.5, "whole number"),
        ("count", "1.000", "--decimal"),
        ("group", None, "blank in row 8"),
        ("psu", " ", "needs a --psu"),
    ],
)
def test_bad_design_columns(role, value, cause):
    column = pd.Series([value if row == 7 else 1 for row in range(300)])
    with pytest.raises(lci_dask.InputError, match=cause):
        lci_dask.latent(table(X, c=column), BANK, **{role: "c"})


def test_design_columns_as_text(tmp_path):
    frame = table(X, w=np.linspace(0.5, 1500, 300).round(3), g=np.arange(300) % 2)
    options = {"parameters": BANK, "weight": "w", "group": "g"}
    expected = lci_dask.latent(frame, **options).latent
    saved = frame.assign(
        w=frame.w.map("{:_.3f}".format).str.translate(str.maketrans("._", ",.")), g=frame.g * 1.0
    )
    (tmp_path / "exam.csv").write_text(saved.to_csv(sep=";", index=False) + ";;;;;;\n")
    pd.testing.assert_frame_equal(
        lci_dask.latent(tmp_path / "exam.csv", decimal=",", **options).latent, expected
    )


def test_a_partition_can_be_the_group(tmp_path):
    frame = table(X, land=np.where(np.arange(300) % 2, "São Paulo", "Acre"))
    frame.to_parquet(tmp_path, partition_cols="land")
    found, expected = (
        lci_dask.latent(data, BANK, group="land").latent for data in (tmp_path, frame)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_group_labels_that_look_alike():
    lands = ["São", "Sa\u0303o", "Rio", "rio."]
    found = lci_dask.latent(table(X, land=lands * 75), BANK, group="land")
    assert found.latent.groupby("group")["n"].max().to_dict() == {"São": 150, "Rio": 75, "rio.": 75}
    assert any("'Rio', 'rio.' look alike" in note for note in found.notes)
