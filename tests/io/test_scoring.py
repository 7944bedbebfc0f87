"""Keys, booklets, gaps, partial credit and filters, on sheets small enough to mark by eye."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading import assert_scores, grid, scored

import lci_dask


def table(text):
    return pd.read_csv(io.StringIO(text.replace(" ", "\n")), dtype=str)


def sheets(*strings, names="pqrs"):
    return pd.DataFrame(map(list, strings), columns=list(names))


KEY = table("item,key p,A q,B r,C s,D")
BOOKLETS = table(
    "booklet,position,item,key 1,11,p,A 1,12,q,B 1,13,r,C 1,14,s,D "
    "2,3,p,E 2,2,s,D 2,1,r,C 3,1,t,A 3,2,p,A"
)


@pytest.mark.parametrize(
    "text",
    [
        "item,key\ns,d\nr,c\nq, b\np,a\n",
        "Item;Correct answer\np;A\nq;B\n\nr;C\ns;D\n",
        "item,key\nS,D\nR,C\nQ,B\nP,A\n",
        "item,key\np\0,A\nq,B\nr,C\ns,D\n",
        "p,q,r,s\nA,B,C,D\n",
        "position,key\n1,A\n2,B\n3,C\n4,D\n",
        "key\nA\nB\nC\nD\n",
        "ABCD\n",
        "ABCD",
    ],
)
def test_keys_as_people_write_them(tmp_path, text):
    (tmp_path / "key.csv").write_text(text)
    expected = grid("pqrs", "1111", "1001", "0.10")
    assert_scores(sheets("ABCD", "aEEd", "B CA"), expected, key=tmp_path / "key.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
def test_names_that_look_alike_match_and_a_late_accent_is_seen(tmp_path, encoding):
    names = ["Maë Nîlü-Soçfäné", "Questa\u0303o 2", "r ", "s"]
    key = KEY.assign(item=[names[0], "Questão\xa02", "r", "s"])
    text = "item,key\n" + "\n" * 140_000 + key.to_csv(index=False, header=False)
    (tmp_path / "key.csv").write_text(text, encoding)
    assert_scores(sheets("ABCA", names=names), grid(names, "1110"), key=tmp_path / "key.csv")


def test_several_right_answers_and_an_item_that_is_scored_already():
    key = table("item,key p,A|B q, r,C s,D")
    assert_scores(sheets("B1CD", "C0CA"), grid("pqrs", "1111", "0010"), key=key)


@pytest.mark.parametrize("in_one", [True, False])
def test_reordered_and_partial_booklets_line_up(in_one):
    strings = ["ABCA", "CAE", "CDA", ""]
    if in_one:
        data, options = pd.DataFrame({"text": strings}), {"answers": "text"}
    else:
        data, options = sheets(*(each.ljust(4) for each in strings), names="1234"), {}
    data["form"] = [1, 2.0, 2, None]
    expected = grid("pqrs", "1110", "1.10", "0.11", "....")
    result = assert_scores(data, expected, key=BOOKLETS, booklet="form", **options)
    second = result.positions.query("booklet == '2'")
    assert dict(zip(second["item"], second["position"], strict=True)) == {"r": 1, "s": 2, "p": 3}
    assert "Set aside 't': in no booklet that anyone had." in result.notes


def test_columns_named_like_items_can_still_be_positions():
    data = sheets("ABCD", "CDE ").assign(form=[1, 2])
    options = {"key": BOOKLETS[:7], "booklet": "form"}
    assert_scores(data, grid("pqrs", "1111", "1.11"), by_position=True, **options)
    with pytest.raises(lci_dask.InputError, match=r"'q' has the value 'D' in row 2.*no item there"):
        scored(data, **options)


def test_variants_whether_written_out_or_not():
    key = table("position,item,key,variant 1,e,A,0 1,s,B,1 2,f,C,0 2,t,D,1 3,x,E,")
    data = pd.DataFrame({"text": ["AAE", "BDA", "AA99E", "99BDA"], "language": [0, 1, 0, 1]})
    found, _ = scored(data, key=key, answers="text", variant="language", missing=9)
    np.testing.assert_array_equal(found[[*"efstx"]], grid("efstx", *["10..1", "..110"] * 2))


def test_a_withdrawn_item_keeps_its_place_and_is_not_scored():
    key = KEY.assign(key=[*"AXCD"], withdrawn=[0, 1, None, 0])
    data = pd.DataFrame({"text": ["A?CD", "BBCA"]})
    result = assert_scores(data, grid("prs", "111", "010"), key=key, answers="text")
    assert "Set aside 'q': withdrawn." in result.notes


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, ["10.1", "100."]),
        ({"omitted_as": "missing"}, ["1..1", "1..."]),
        ({"not_reached_as": "wrong"}, ["10.1", "1000"]),
        ({"not_reached": [7, "trailing"]}, ["10.1", "1..."]),
    ],
)
def test_omitted_not_reached_and_not_presented(options, rows):
    options = {"omitted": 8, "not_reached": 7, "missing": 9} | options
    result = assert_scores(sheets("1891", "1887", "8887"), grid("pqrs", *rows, "...."), **options)
    trailing = options["not_reached"] != 7
    assert result.items["omitted_rate"].tolist() == ([0, 0.5, 0, 0] if trailing else [0, 1, 1, 0])
    assert result.items["not_reached_rate"].tolist() == [0, trailing / 2, trailing, 0.5]
    assert "Used 2 examinees, and left out 1 empty rows" in result.notes[-1]


def test_the_end_of_a_sheet_is_that_of_its_own_booklet():
    data = pd.DataFrame({"text": ["A.C.", "C.."], "form": [1, 2]})
    options = {"answers": "text", "booklet": "form", "omitted": ".", "not_reached": "trailing"}
    assert_scores(data, grid("pqrs", "101.", "..1."), key=BOOKLETS, **options)


def test_rates_count_every_examinee_of_a_row():
    _, result = scored(sheets("1811", "1111").assign(n=[3, 1]), omitted=8, count="n")
    assert result.items["omitted_rate"].tolist() == [0, 0.75, 0, 0]


def test_padded_trimmed_and_japanese_strings():
    data = pd.DataFrame({"text": [" ABCA ", "AB", " BCD", "NA"]})
    expected = grid("pqrs", "1110", "1100", "0111", "....")
    assert_scores(data, expected, key=KEY, answers="text", omitted="blank")
    key, data = KEY.assign(key=[*"アイウア"]), pd.DataFrame({"text": ["アイイ.", "ウイウア"]})
    assert_scores(data, grid("pqrs", "110.", "0111"), key=key, answers="text")


def test_more_items_than_a_word_has_bits():
    x = np.random.default_rng(0).choice([0, 1, np.nan], (20, 130))
    assert_scores(x, pd.DataFrame(x, columns=[f"X{at}" for at in range(1, 131)]))


def test_strings_of_scores_need_no_key():
    expected = grid(["X1", "X2", "X3"], "011", "1.0")
    assert_scores(pd.DataFrame({"text": ["011", "1.0"]}), expected, answers="text")


@pytest.mark.parametrize(
    ("credit", "rows"),
    [
        ("max", ["1101", "0010", "0.00"]),
        (table("item,full_credit,max p,1,2 r,3,"), ["1101", "1010", "0.00"]),
        (table("item,code,score p,2,0 p,1,1 p,0,0 r,1,0 r,2,1 r,3,1"), ["0111", "1010", "0.00"]),
    ],
)
def test_partial_credit(credit, rows):
    assert_scores(
        sheets("2121", "1030", "0910"), grid("pqrs", *rows), full_credit=credit, missing=9
    )


def test_further_wrong_answers():
    expected = grid("pqrs", "1001", "0000")
    assert_scores(sheets("A**D", "****"), expected, key=KEY, wrong="*")
    assert_scores(sheets("A?ZD", "1234"), expected, key=KEY, wrong="other")


@pytest.mark.parametrize(
    ("where", "kept"),
    [("a=1", [0, 2]), (["a=1", "a=2"], [0, 1, 2]), (["a!=2", "b=x"], [0, 3]), ({"a": ""}, [3])],
)
def test_row_filters(where, kept):
    data = sheets("1111", "1110", "1100", "1000").assign(a=[1, 2, 1, None], b=[*"xxyX"])
    assert_scores(data, data.loc[kept, [*"pqrs"]], where=where, items="[p-s]")


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (sheets("ABCD", "AB8D"), {"key": KEY}, "'r' has the value '8' in row 2.*--omitted"),
        (sheets("ABCD"), {}, "'A' in row 1.*--key"),
        (sheets("1121"), {}, "'2' in row 1.*--full-credit"),
        (sheets("1191", "1121"), {"full_credit": "max"}, "'r'.* 9 does not look like a score"),
        (sheets("3111"), {"full_credit": table("item,full_credit p,2")}, "'3' in row 1"),
        (sheets("1111"), {"full_credit": table("item,full_credit p,0")}, "'p' has '0'"),
        (sheets("ABCD"), {"key": KEY.replace("s", "z")}, "no column for item 'z'"),
        (sheets("ABCD"), {"key": KEY[:3], "items": "*"}, "lacks item 's'"),
        (sheets("ABCD"), {"key": table("key A B C")}, "3 positions.* 4 columns"),
        (sheets("ABCD"), {"key": table("item,key p,A p,B")}, "several rows for item 'p'"),
        (sheets("ABCD"), {"key": table("item,gabarito p,A q,B")}, "--heading key=COLUMN"),
        (sheets("ABCD"), {"key": BOOKLETS}, "--booklet"),
        (sheets("1111"), {"missing": 9, "omitted": "9.0"}, "both name '9'"),
        (sheets("1111"), {"where": "p=0"}, "none of its 1 rows meets --where"),
        (sheets("1111"), {"where": "z=0"}, "no column 'z' for --where"),
        (sheets("1111"), {"where": "p"}, "NAME=VALUE"),
        (table("t ABCD ABC"), {"key": KEY, "answers": "t"}, "row 2: that is 3 answers"),
        (table("t ABCDA"), {"key": KEY, "answers": "t"}, "that is 5 answers"),
        (table("t AB*D"), {"key": KEY, "answers": "t"}, r"character 3 .*\(item 'r'\)"),
        (
            table("t,b ABCD,1 ABCD,7"),
            {"key": BOOKLETS, "answers": "t", "booklet": "b"},
            "'7' in row 2.*no such booklet",
        ),
    ],
)
def test_nothing_is_guessed(data, options, cause):
    with pytest.raises(lci_dask.InputError, match=cause):
        scored(data, **options)


def test_a_dry_run_lists_codes_and_writes_nothing(command, tmp_path):
    sheets("AB8D", "ABC?").to_csv(tmp_path / "exam.csv", index=False)
    KEY.to_csv(tmp_path / "key.csv", index=False)
    options = ["--key", tmp_path / "key.csv", "--omitted", 8, "--out", tmp_path / "run"]
    result = command("analyze", tmp_path / "exam.csv", *options, "--dry-run")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert ["p", "A", "2", "right", "1"] in rows
    assert ["r", "8", "1", "omitted", "0"] in rows
    assert ["s", "?", "1", "NO", "RULE"] in rows
    assert not (tmp_path / "run").exists()


def test_a_changed_key_is_another_job(tmp_path):
    lci_dask.convert(sheets("ABCD"), key=KEY, out=tmp_path, no_report=True)
    with pytest.raises(lci_dask.InputError, match="another input"):
        lci_dask.convert(sheets("ABCD"), key=KEY.replace("A", "B"), out=tmp_path, no_report=True)


def test_a_data_set_gives_the_results_of_its_source(frame, tmp_path, cluster):
    from distributed import Client

    data = frame.fillna(8).assign(w=np.linspace(1, 2, 400), g=[*"xy"] * 200, age=17)
    data.to_csv(tmp_path / "exam.csv", index=False, sep=";", decimal=",")
    roles, scoring = {"weight": "w", "group": "g"}, {"omitted": 8, "decimal": ","}
    with Client(cluster):
        options = {"out": tmp_path / "set", "chunk_rows": 150, "carry": "age", "no_report": True}
        lci_dask.convert(tmp_path / "exam.csv", **roles, **scoring, **options)
    assert len(list(tmp_path.glob("set/data/*.parquet"))) == 3
    found = lci_dask.analyze(tmp_path / "set", stats="q3", **roles)
    expected = lci_dask.analyze(data, stats="q3", exclude="age", **roles, **scoring)
    pd.testing.assert_frame_equal(found.pairs, expected.pairs)
    pd.testing.assert_frame_equal(found.items, expected.items)


ENEM_JOB = Path(__file__).parents[2] / "jobs/enem.toml"


@pytest.mark.exams
@pytest.mark.parametrize(
    ("year", "area"),
    [(2023, area) for area in ("CN", "CH", "LC", "MT")] + [(2019, a) for a in ("CN", "CH", "LC")],
)
def test_enem_abilities_follow_the_official_scores(command, exams, tmp_path, year, area):
    people, items = (
        exams / f"enem/{name}_{year}.csv" for name in ("MICRODADOS_ENEM", "ITENS_PROVA")
    )
    keys = {"input": people, "key": items, "parameters": items, "subject": area, "kind": "latent"}
    keys |= {"scaling": 1, "distribution": "standard", "abilities": "true"}
    changes = [f"--set={key}={value}" for key, value in keys.items()]
    assert command("run", ENEM_JOB, "--out", tmp_path, *changes).exit_code == 0
    found = pd.read_parquet(tmp_path / "abilities.parquet").set_index("NU_INSCRICAO")["theta"]
    official = pd.read_csv(people, sep=";", index_col=0)[f"NU_NOTA_{area}"].rename(index=str)
    official = official[official > 0]
    correlation = np.corrcoef(found[official.index], official)[0, 1]
    print(year, area, len(official), correlation)
    assert correlation > 0.9999


@pytest.mark.exams
def test_sat12_from_its_raw_answers(exams, tmp_path):
    (tmp_path / "key.txt").write_text("14523121312421534414334135131545\n")
    found = lci_dask.analyze(exams / "sat12_raw.csv", key=tmp_path / "key.txt", omitted=8)
    expected = lci_dask.analyze(exams / "sat12.csv")
    pd.testing.assert_frame_equal(found.pairs, expected.pairs)
    pd.testing.assert_frame_equal(found.items[list(expected.items)], expected.items)
