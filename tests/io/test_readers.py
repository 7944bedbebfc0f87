"""The same responses give the same tables, however they were saved."""

import gzip

import fsspec
import numpy as np
import pandas as pd
import pytest

import lci_dask


def assert_reads_as(source, frame, **options):
    found = lci_dask.analyze(source, stats="lci,q3,g2", **options)
    expected = lci_dask.analyze(frame, stats="lci,q3,g2")
    pd.testing.assert_frame_equal(found.pairs, expected.pairs)
    return found


def numbered(frame):
    return frame.set_axis([f"p{row}" for row in range(len(frame))])


TEXTS = {
    "plain": lambda f: f.to_csv(index=False),
    "semicolons and decimal commas": lambda f: f.astype(float).to_csv(
        index=False, sep=";", decimal=","
    ),
    "tabs and CRLF": lambda f: f.to_csv(index=False, sep="\t", lineterminator="\r\n"),
    "truth values": lambda f: f.astype("boolean").to_csv(index=False, na_rep="NA").upper(),
    "dots, padded": lambda f: f.to_csv(index=False, na_rep=".").replace(",", " , "),
    "title and empty rows": lambda f: (
        "Spring exam,,,,,\n\n" + f.to_csv(index=False) + "\n,,,,,\n \n"
    ),
    "row names": lambda f: f.to_csv(),
    "R's write.table": lambda f: numbered(f).to_csv(sep=" ", na_rep="NA", index_label=False),
    "an identifier": lambda f: numbered(f).to_csv(index_label="student"),
    "trailing delimiters": lambda f: f.to_csv(index=False, lineterminator=",\n"),
}


@pytest.mark.parametrize("style", TEXTS)
def test_text_as_people_save_it(frame, tmp_path, style):
    (tmp_path / "exam.csv").write_text(TEXTS[style](frame), newline="")
    assert_reads_as(tmp_path / "exam.csv", frame)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_encodings(frame, tmp_path, encoding):
    frame = frame.add_prefix("Questão ")
    frame.to_csv(tmp_path / "exam.csv", index=False, encoding=encoding)
    assert_reads_as(tmp_path / "exam.csv", frame)


def test_a_long_utf_16_file(frame, tmp_path):
    frame = pd.concat([frame] * 30)
    frame.to_csv(tmp_path / "exam.txt", index=False, encoding="utf-16", sep="\t")
    assert_reads_as(tmp_path / "exam.txt", frame)


def test_compressed_text(frame, tmp_path):
    (tmp_path / "exam.csv.gz").write_bytes(gzip.compress(frame.to_csv(index=False).encode()))
    assert_reads_as(tmp_path / "exam.csv.gz", frame)


@pytest.mark.parametrize("kind", ["Int64", "float32", "boolean", "string", "category", object])
def test_column_types(frame, tmp_path, kind):
    numbered(frame).astype(kind).to_parquet(tmp_path / "exam.parquet")
    assert_reads_as(tmp_path / "exam.parquet", frame)
    assert_reads_as(frame.astype(kind), frame)


def test_a_partitioned_folder(frame, tmp_path):
    frame.assign(sex=np.arange(len(frame)) % 2).to_parquet(tmp_path, partition_cols="sex")
    (tmp_path / "_SUCCESS").touch()
    assert any("'sex'" in note for note in assert_reads_as(tmp_path, frame).notes)


def test_a_folder_with_empty_and_reordered_files(frame, tmp_path):
    frame[:0].to_parquet(tmp_path / "1.parquet")
    frame[:100].to_parquet(tmp_path / "2.parquet")
    frame[100:].iloc[:, ::-1].astype(float).to_parquet(tmp_path / "10.parquet")
    assert_reads_as(tmp_path, frame)


def test_an_fsspec_url(frame):
    with fsspec.open("memory://exams/exam.parquet", "wb") as file:
        frame.to_parquet(file)
    assert_reads_as("memory://exams/exam.parquet", frame)


def test_arrays(frame):
    x = frame.to_numpy(float, na_value=np.nan)
    frame = frame.set_axis([f"X{number}" for number in range(1, 7)], axis=1)
    codes = np.nan_to_num(x, nan=9).astype(np.uint8)
    for array in (x, np.asfortranarray(x), np.ma.masked_equal(codes, 9)):
        assert_reads_as(array, frame)
    assert_reads_as(codes, frame, missing=9)


def test_missing_codes(frame, tmp_path):
    coded = frame.astype(object).fillna({"A": "skip", "B": 9, "C": "9.0", "D": -1})
    coded.to_csv(tmp_path / "exam.csv", index=False)
    assert_reads_as(tmp_path / "exam.csv", frame, missing=["skip", 9, -1])


def test_choosing_columns(frame):
    wide = frame.assign(age=20, **{"G[1]": 1, "number": 0})
    assert_reads_as(wide, frame, items=["[D-F]", "[A-C]"])
    assert_reads_as(wide, frame, exclude=["ag*", "G[1]"], id="number")


def test_one_message_names_every_column_that_is_no_item(frame):
    with pytest.raises(lci_dask.InputError, match=r"'land' has .* also in 'age', 'w'\.$"):
        lci_dask.analyze(frame.assign(land="AUS", age=20, sex=1, w=0.5))
