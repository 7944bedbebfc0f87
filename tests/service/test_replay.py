"""A resumed analysis repeats only the passes that it had not finished."""

import io
import json
from functools import partial

import numpy as np
import pytest
from bench import assert_same_tables

from lci_dask.engine.matrix import DaskMatrix
from lci_dask.io import passes
from lci_dask.irt.contract import Square
from lci_dask.service.execute import execute
from lci_dask.settings.kinds import build_job


@pytest.fixture
def attempt(analysis, tmp_path, monkeypatch):
    """Runs the job, interrupted after `most` passes over the data, and returns their number."""
    monkeypatch.setattr(passes, "SECONDS_BETWEEN_FILES", 0)
    monkeypatch.setattr(passes, "BYTES_A_SECOND", 10**15)
    merge = DaskMatrix._merge

    def run(most=None, out="run", **options):
        made = []

        def counted(*arguments):
            if len(made) == most:
                raise KeyboardInterrupt
            made.append(1)
            return merge(*arguments)

        job = build_job({**analysis, "out": tmp_path / out, **options})
        with monkeypatch.context() as patch:
            patch.setattr(DaskMatrix, "_merge", counted)
            if most is None:
                execute(job)
            else:
                with pytest.raises(KeyboardInterrupt):
                    execute(job)
        return len(made)

    return run


def test_no_pass_is_repeated_and_the_tables_are_the_same(attempt, tmp_path, full_analysis):
    attempt = partial(attempt, stats=build_job(full_analysis[0]).stats)
    whole = attempt(out="whole")
    assert attempt(most=4) + attempt(most=whole - 5) + attempt() == whole
    assert_same_tables(tmp_path / "run", full_analysis[1])
    assert not (tmp_path / "run/passes").exists()


def test_damaged_passes_are_done_again(attempt, tmp_path, undisturbed_analysis):
    whole = attempt(out="whole")
    attempt(most=6)
    cut, flipped, *_ = sorted((tmp_path / "run/passes").iterdir())
    cut.write_bytes(cut.read_bytes()[:100])
    content = bytearray(flipped.read_bytes())
    content[400] ^= 1
    flipped.write_bytes(content)
    assert whole - 6 + 2 <= attempt() < whole
    assert_same_tables(tmp_path / "run", undisturbed_analysis)


def test_overwrite_replays_nothing(attempt):
    attempt(most=6)
    assert attempt(overwrite=True) == attempt(out="whole")


def test_storage_is_bounded(attempt, tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "MOST_BYTES", 12_000)
    attempt(most=12)
    assert 0 < sum(file.stat().st_size for file in tmp_path.glob("run/passes/*")) < 16_000


def test_only_summaries_are_loaded():
    kept = passes.decode(passes.encode(Square(np.eye(2)), 1000))
    assert (type(kept), kept.matrix.tolist()) == (Square, [[1, 0], [0, 1]])
    assert passes.encode(Square(np.array([None])), 1000) is None
    outline = json.dumps({"module": "builtins", "name": "dict", "fields": {}}).encode()
    content = io.BytesIO()
    np.savez(content, outline=np.frombuffer(outline, np.uint8))
    with pytest.raises(TypeError):
        passes.decode(content.getvalue())
