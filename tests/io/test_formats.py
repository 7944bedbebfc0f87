"""Workbooks, statistical packages, fixed width, long form, and text read in parallel."""

import gzip
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import assert_scores, grid, scored

import lci_dask
from lci_dask.io import lines, stata, statistical
from lci_dask.io.arrow import as_text, coded_quickly
from lci_dask.io.inputs import open_input
from lci_dask.io.scoring import joined
from lci_dask.io.source import Wanted


def test_a_workbook_with_a_title_and_two_sheets(frame, tmp_path):
    path = tmp_path / "exam.xlsx"
    with pd.ExcelWriter(path) as book:
        frame.to_excel(book, sheet_name="Spring", startrow=2, startcol=1)
        book.sheets["Spring"]["A1"] = "Results"
        frame[::-1].to_excel(book, sheet_name="Autumn", index=False)
    assert "--sheet" in assert_scores(path, frame).notes[0]
    assert_scores(path, frame[::-1], sheet="Autumn")
    with pytest.raises(lci_dask.InputError, match="'Spring', 'Autumn'"):
        scored(path, sheet="Winter")


def test_a_failed_formula_is_not_a_blank(frame, tmp_path):
    cells = frame.astype(object)
    cells.loc[3, "B"] = "#DIV/0!"  # which openpyxl stores as an error
    cells.to_excel(tmp_path / "exam.xlsx", index=False)
    with pytest.raises(lci_dask.InputError, match="'B' has the value '#DIV/0!' in row 4"):
        scored(tmp_path / "exam.xlsx")


@pytest.mark.parametrize("ending", ["xls", "ods", "sas7bdat"])
def test_formats_that_the_test_libraries_cannot_write(ending):
    """The samples were written by xlwt, odfpy and ReadStat's command."""
    found, _ = scored(Path(__file__).parent / f"samples/exam.{ending}", id="name")
    np.testing.assert_array_equal(found, grid("pqr", "101", "0.1", "110"))
    assert found.index.tolist() == ["Zoë", "Ana", "東"]


@pytest.mark.parametrize("ending", ["sav", "zsav", "dta", "xpt"])
def test_statistical_packages(frame, tmp_path, monkeypatch, ending):
    for name, small in (("_READ_CELLS", 900), ("_BATCH_ROWS", 100)):
        monkeypatch.setattr(statistical, name, small)
    monkeypatch.setattr(stata, "_READ_CELLS", 900)
    writers = {"dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}
    options = {"compress": True} if ending == "zsav" else {}
    path = tmp_path / f"exam.{ending}"
    writers.get(ending, pyreadstat.write_sav)(frame.astype(float), path, **options)
    assert_scores(path, frame)


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_declared_missing_values_yield_to_an_option(frame, tmp_path, ending):
    path, expected = tmp_path / f"exam.{ending}", frame.fillna({"A": 0})
    if ending == "sav":
        ranges = {name: [{"lo": 7, "hi": 9}] for name in frame}
        coded = frame.fillna({"A": 9, "B": 7}).astype(float)
        pyreadstat.write_sav(coded, path, missing_ranges=ranges)
    else:
        coded = frame.astype(float).astype({"A": object, "B": object}).fillna({"A": "o", "B": "n"})
        pyreadstat.write_dta(coded, path, missing_user_values={"A": ["o"], "B": ["n"]})
    assert_scores(path, frame)
    assert_scores(path, expected, omitted={"sav": 9, "dta": ".o"}[ending])


@pytest.mark.parametrize(
    ("version", "stored", "encoding"),
    [(114, "cp1252", None), (117, "cp1250", "cp1250"), (118, None, None), (119, None, "utf-8")],
)
def test_stata_text_of_every_age(frame, tmp_path, version, stored, encoding):
    path, towns = tmp_path / "exam.dta", np.where(frame.index % 2, "Šibenik", "Split")
    # pandas writes Latin-1 to the old formats, which lets any bytes through.
    written = [town.encode(stored).decode("latin-1") for town in towns] if stored else towns
    frame.assign(town=written).to_stata(path, write_index=False, version=version)
    assert_scores(path, frame[towns == "Šibenik"], where="town=Šibenik", encoding=encoding)


def test_stata_numbers_stay_numbers_beside_named_missing_values(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(stata, "_READ_CELLS", 900)
    ids, ages = 123_456_789_000.0 + frame.index, np.where(frame.index == 399, np.nan, 15)
    frame.assign(id=ids, age=ages).to_stata(path := tmp_path / "exam.dta", write_index=False)
    kept = lci_dask.convert(path, tmp_path / "set", id="id", carry="age", omitted=".a").responses
    np.testing.assert_array_equal(kept.index.to_frame()[["id", "age"]].T, [ids, ages])
    assert_scores(path, frame.fillna(0), items=list(frame), omitted=".")


def test_only_a_column_of_mixed_types_becomes_text():
    tables = [{"id": [123456789001.0], "w": [1]}, {"id": ["A7"], "w": [1.5]}]
    both = joined(list(map(pa.table, tables))).to_pydict()
    assert both == {"id": ["123456789001", "A7"], "w": [1, 1.5]}


@pytest.mark.parametrize("kept", [40, 300, -900])
@pytest.mark.parametrize("version", [114, 118])
def test_a_truncated_stata_file(frame, tmp_path, version, kept):
    frame.to_stata(path := tmp_path / "exam.dta", write_index=False, version=version)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(lci_dask.InputError, match=r"exam\.dta cannot be read"):
        scored(path)


@pytest.mark.parametrize("name", ["exam.xlsx", "exam.sav", "exam.dta", "exam.sas7bdat"])
def test_a_damaged_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"A,B,C\n" * 500)
    with pytest.raises(lci_dask.InputError, match=f"{name} cannot be read"):
        scored(tmp_path / name)


def test_a_named_delimiter(frame, tmp_path):
    frame.to_csv(tmp_path / "exam.txt", index=False, sep="^")
    assert_scores(tmp_path / "exam.txt", frame, delimiter="^")


@pytest.mark.parametrize("before", [0, 300_000])
def test_an_endless_line_is_refused(tmp_path, before):
    (tmp_path / "exam.csv").write_text("A,B,C\n" + "1,0,1\n" * before + "1" * 5_000_000)
    with pytest.raises(lci_dask.InputError, match="1,048,576 bytes, the limit"):
        scored(tmp_path / "exam.csv")


@pytest.fixture
def small_spans(monkeypatch):
    monkeypatch.setattr(lines, "SPAN_BYTES", 1000)
    monkeypatch.setattr(lines, "_SAMPLE_BYTES", 200)


@pytest.mark.parametrize("person", ["Ana", "Zoë"])
@pytest.mark.usefixtures("small_spans")
def test_fixed_width(frame, tmp_path, person):
    cells = frame.astype("string").fillna(" ").sum(axis=1)
    text = "".join(f"{person}{row:03}{each}".rstrip() + "\r\n" for row, each in enumerate(cells))
    (tmp_path / "exam.dat").write_bytes(text.encode())
    (tmp_path / "exam.dat.gz").write_bytes(gzip.compress(text.encode()))
    layout = pd.DataFrame({"name": ["who", *frame], "start": [1, *range(7, 13)]})
    assert_scores(tmp_path / "exam.dat", frame, layout=layout.assign(width=[6] + [1] * 6))
    assert_scores(tmp_path / "exam.dat.gz", frame, layout=layout.assign(end=range(6, 13)))
    with pytest.raises(lci_dask.InputError, match="'who' runs from 1 to 0"):
        scored(tmp_path / "exam.dat", layout=layout.assign(width=0))


@pytest.mark.usefixtures("small_spans")
class TestSplitText:
    @pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
    def test_pieces_hold_every_row_once(self, frame, tmp_path, encoding):
        path, towns = tmp_path / "exam.csv", np.where(frame.index % 90 == 89, "São", "Rio")
        text = "Title\n" + frame.assign(town=towns).to_csv(index=False) + " \n"
        path.write_text(text, encoding)
        assert len(open_input(path).pieces(1)) > 5
        assert_scores(path, frame[towns == "São"], where="town=São", encoding=encoding)
        assert_scores(path, frame, exclude="town", encoding=encoding)

    def test_a_cell_of_several_lines_is_never_cut(self, frame, tmp_path):
        remarks = np.where(frame.index % 40 == 39, "a\n1,1,1,1,1,1,b\n" * 8, "")
        frame.assign(remark=remarks).to_csv(tmp_path / "exam.csv", index=False)
        assert_scores(tmp_path / "exam.csv", frame, exclude="remark")

    @pytest.mark.parametrize("n_lines", [2, 300])
    def test_nor_is_a_last_cell_without_a_line_end(self, frame, tmp_path, n_lines):
        remarks = np.where(frame.index == 399, ("x" * (1200 // n_lines) + "\n") * n_lines + "x", "")
        text = frame.assign(remark=remarks).to_csv(index=False).rstrip()
        (tmp_path / "exam.csv").write_text(text)
        assert_scores(tmp_path / "exam.csv", frame, exclude="remark")

    def test_empty_lines_do_not_count_as_rows(self, frame, tmp_path):
        frame.loc[350, "C"] = 7
        (tmp_path / "exam.csv").write_text(frame.to_csv(index=False).replace("1\n", "1\n\n"))
        with pytest.raises(lci_dask.InputError, match="'7' in row 351,"):
            scored(tmp_path / "exam.csv")

    def test_messages_count_from_the_start_of_the_file(self, frame, tmp_path):
        path = tmp_path / "exam.csv"
        frame.loc[350, "C"] = 7
        frame.to_csv(path, index=False)
        with pytest.raises(lci_dask.InputError, match="'7' in row 351,"):
            scored(path)
        path.write_text(path.read_text() + "1,1\n")
        with pytest.raises(lci_dask.InputError, match="line 402 has 2 cells"):
            scored(path, missing=7)

    def test_abilities_keep_the_row_numbers_under_a_filter(self, frame, tmp_path):
        frame.assign(sat=frame.index % 3).to_csv(tmp_path / "exam.csv", index=False)
        found = lci_dask.analyze(tmp_path / "exam.csv", where="sat=2", stats="q3", abilities=True)
        assert found.abilities["row"].tolist() == list(range(3, 401, 3))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_small_files_are_joined_but_named_in_messages(frame, tmp_path, ending):
    def write():
        for at in range(0, 400, 50):
            getattr(frame[at : at + 50], f"to_{ending}")(tmp_path / f"{at}.{ending}", index=False)

    frame["sat"] = frame.index % 2
    write()
    (piece,) = open_input(tmp_path).pieces(1000)
    assert list(map(len, piece(Wanted(("A", "B"), ())))) == [400]
    assert_scores(tmp_path, frame.drop(columns="sat")[1::2], where="sat=1")
    frame.loc[253, "C"] = 7
    write()
    with pytest.raises(lci_dask.InputError, match=rf"250\.{ending}: .*7'? in row 4,"):
        scored(tmp_path, where="sat=1")


def test_a_folder_of_text_with_several_dialects_and_an_empty_file(frame, tmp_path):
    frame[:100].to_csv(tmp_path / "1.csv", index=False)
    frame[:0].to_csv(tmp_path / "2.csv", index=False)
    frame[100:200].to_csv(tmp_path / "3.csv", index=False, encoding="utf-16")
    frame[200:].iloc[:, ::-1].to_csv(tmp_path / "4.csv", index=False, sep=";")
    assert_scores(tmp_path, frame)


@given(
    st.lists(st.none() | st.integers(-128, -100) | st.integers(-2, 127), max_size=6).map(
        lambda cells: pa.array(cells, pa.int8())
    )
    | st.lists(st.sampled_from(["", "0", "1", "A", "NA", "é", None]), max_size=6).map(
        lambda cells: pa.array(cells, pa.string())
    ),
    st.integers(0, 2),
)
@settings(max_examples=300)
def test_responses_coded_without_hashing_keep_their_text(column, skipped):
    cells, places = coded_quickly(column[skipped:])
    assert [cells[at] for at in places] == list(map(as_text, column[skipped:].to_pylist()))


def long_form(frame):
    rows = frame.rename_axis(index="id", columns="item").stack().dropna()
    return rows.rename("response").reset_index()


@pytest.mark.parametrize("by", [["id"], ["item"]])
def test_long_form_keeps_the_order_of_its_rows(frame, tmp_path, by):
    frame = frame[["F", "B", "D", "A", "C", "E"]]
    frame.loc[0, "B"] = None
    rows = long_form(frame)
    rows = rows.sort_values(by, key=lambda c: c.replace(list(frame), range(6)), kind="stable")
    rows.to_csv(tmp_path / "exam.csv", index=False)
    found, _ = scored(tmp_path / "exam.csv")
    assert list(found) == list(frame)
    np.testing.assert_array_equal(found.rename(index=int).sort_index(), frame.astype(float))


def test_shuffled_long_form_in_partitions(frame):
    rows = long_form(frame).sample(frac=1, random_state=0).set_axis(["who", "q", "x"], axis=1)
    rows = dd.from_pandas(rows.assign(land=rows["who"] % 2).reset_index(drop=True), 3)
    found, result = scored(rows, id="who", item_column="q", response_column="x", group="land")
    assert any("sorted by name" in note for note in result.notes)
    found = found.sort_index()
    np.testing.assert_array_equal(found, frame.astype(float))
    assert found.index.tolist() == [(who, who % 2) for who in range(400)]


@pytest.mark.usefixtures("small_spans")
def test_workers_read_the_pieces_of_a_long_form(frame, tmp_path, cluster):
    from distributed import Client, get_task_stream

    long_form(frame).to_csv(tmp_path / "exam.csv", index=False)
    with Client(cluster), get_task_stream() as stream:
        assert_scores(tmp_path / "exam.csv", frame)
    reads = [task for task in stream.data if task["key"][0].startswith("read-")]
    assert len(reads) >= len(open_input(tmp_path / "exam.csv").pieces(1)) > 5


def test_long_form_can_be_analysed(frame):
    found, expected = (lci_dask.analyze(each, stats="q3") for each in (long_form(frame), frame))
    pd.testing.assert_frame_equal(found.pairs, expected.pairs)


def test_in_long_form_a_blank_differs_from_no_row():
    rows = pd.DataFrame({"id": [1, 1, 1, 2], "item": [*"ABCA"], "response": [1, None, 0, 1]})
    expected = pd.DataFrame({"A": [1, 1], "B": [0, None], "C": [0, None]})
    assert_scores(rows, expected, omitted="blank")


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda r: pd.concat([r, r[8:9]]), {}, "examinee 1 has several rows for item"),
        (lambda r: r.assign(g=r.index % 2), {"group": "g"}, "examinee 0 has both '0', '1'"),
        (lambda r: r.rename(columns={"id": "who"}), {}, "needs --id"),
        (lambda r: r.assign(item=r["item"].where(r.index != 4)), {}, "blank in row 5"),
        (lambda r: r.assign(id=r["id"].where(r.index != 4)), {}, "blank in row 5"),
        (lambda r: r.assign(response=r.index), {}, "more than 255"),
    ],
)
def test_bad_long_form(frame, change, options, cause):
    with pytest.raises(lci_dask.InputError, match=cause):
        scored(change(long_form(frame)), **options)
