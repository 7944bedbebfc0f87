"""Bad input gets one message, exit status 2, and leaves nothing behind."""

import gzip

import pytest


@pytest.fixture
def refused(command, tmp_path):
    def check(source, *words, options=()):
        result = command("analyze", source, "--out", tmp_path / "run", *options)
        assert result.exit_code == 2
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1
        for word in words:
            assert word in result.stderr
        assert not (tmp_path / "run").exists()

    return check


def saved(frame, path):
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_parquet(path)
    return path


@pytest.mark.parametrize("name", ["exam.csv", "exam.parquet"])
class TestEitherFormat:
    def test_a_score_of_two(self, frame, tmp_path, refused, name):
        frame.loc[350, "C"] = 2
        refused(saved(frame, tmp_path / name), name, "'C'", "2", "row 351", "--missing")

    def test_text(self, frame, tmp_path, refused, name):
        frame = frame.astype("string")
        frame.loc[3, "E"] = "absent"
        refused(saved(frame, tmp_path / name), name, "'E'", "'absent'", "row 4", "--exclude")

    def test_two_items(self, frame, tmp_path, refused, name):
        refused(saved(frame[["A", "B"]], tmp_path / name), name, "fewer than three", "'B'")

    def test_two_usable_items(self, frame, tmp_path, refused, name):
        frame = frame[["A", "B"]].assign(C=1)
        refused(saved(frame, tmp_path / name), name, "three usable", "'C': every answer is right")

    def test_no_rows(self, frame, tmp_path, refused, name):
        refused(saved(frame[:0], tmp_path / name), name, "no rows")

    def test_truncated(self, frame, tmp_path, refused, name):
        path = saved(frame, tmp_path / name)
        path.write_bytes(path.read_bytes()[:-7])
        refused(path, name, "truncated")

    def test_an_empty_file(self, tmp_path, refused, name):
        (tmp_path / name).touch()
        refused(tmp_path / name, name)

    def test_no_file(self, tmp_path, refused, name):
        refused(tmp_path / name, name, "no such file")

    def test_chunks_with_different_columns(self, frame, tmp_path, refused, name):
        (tmp_path / "data").mkdir()
        saved(frame, tmp_path / "data" / f"1-{name}")
        saved(frame.rename(columns={"F": "G"}), tmp_path / "data" / f"2-{name}")
        refused(tmp_path / "data", f"2-{name}", "lacks 'F'", "adds 'G'")


def test_a_truncated_archive(frame, tmp_path, refused):
    (tmp_path / "exam.csv.gz").write_bytes(gzip.compress(frame.to_csv().encode())[:-50])
    refused(tmp_path / "exam.csv.gz", "exam.csv.gz", "truncated")


def test_no_header(frame, tmp_path, refused):
    frame.to_csv(tmp_path / "exam.csv", index=False, header=False)
    refused(tmp_path / "exam.csv", "line 1", "header")


def test_repeated_names(frame, tmp_path, refused):
    refused(saved(frame.rename(columns={"B": "A"}), tmp_path / "exam.csv"), "named 'A'")


def test_too_many_items(tmp_path, refused):
    (tmp_path / "exam.csv").write_text(
        ",".join(f"Q{at}" for at in range(5001)) + "\n" + "1," * 5000 + "0\n"
    )
    refused(tmp_path / "exam.csv", "5,001", "limit")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--stats", "q4"], "'q4'"),
        (["--epsilon", "-1"], "epsilon"),
        (["--epsilon", "0.1", "--stats", "q3"], "add lci"),
        (["--scaling", "2"], "1 or 1.7"),
        (["--items", "Z*"], "'Z*'"),
        (["--id", "who"], "'who'"),
        (["--workers", "0"], "workers"),
        (["--encoding", "klingon"], "'klingon'"),
    ],
)
def test_bad_options(frame, tmp_path, refused, options, cause):
    refused(saved(frame, tmp_path / "exam.csv"), cause, options=options)
