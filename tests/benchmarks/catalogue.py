"""The jobs that everything.py times, each with the input it needs and its baseline."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from common import ordinary_exam
from peers import numpy_lci, peer_analysis, peer_codes, peer_latent

import lci_dask

SEED = 8
PAIRS = {"count": 3, "shift": 0.5, "placement": "random"}
BLOCKS = [f"X{30 * at + 1}..X{30 * at + 30}" for at in range(15)]
GUESSING = {"logit_normal": [-1.5, 0.5]}
SUBJECTS = ["x", "y", "z"]
MODELS = {
    "plain": {"items": [{"count": 40}], "pairs": PAIRS},
    "twenty": {"items": [{"count": 20}], "pairs": PAIRS},
    "twelve": {"items": [{"count": 12}]},
    "short": {"items": [{"count": 8}]},
    "guessing": {"items": [{"count": 40, "guessing": GUESSING}]},
    "easy": {"items": [{"count": 40, "slope": {"uniform": [0.8, 2]}, "b": {"uniform": [-4, -2]}}]},
    "gaps": {"items": [{"count": 40}], "pairs": PAIRS, "missing": 0.15},
    "survey": {
        "items": [{"count": 40}],
        "schools": {"size": 25},
        "weights": {"sd": 0.5},
    },
    "groups": {
        "items": [{"count": 40}],
        "groups": [{"name": f"g{at}", "mean": at / 200 - 0.5} for at in range(200)],
    },
    "booklets": {
        "items": [{"count": 450}],
        "booklets": [{"items": [BLOCKS[at], BLOCKS[at - 1]]} for at in range(15)],
        "pairs": PAIRS | {"placement": "last"},
    },
    "subjects": {
        "abilities": SUBJECTS,
        "ability": {"correlation": 0.6},
        "items": [{"count": 12, "ability": name} for name in SUBJECTS],
    },
}


@dataclass(frozen=True)
class Job:
    name: str
    size: int  # the usual one: examinees, unless the name says otherwise
    keys: Callable  # from a folder and a size to the job's keys; it makes the input
    baseline: str
    # From the job's keys to a call that does the same work; making it is not timed.
    reference: Callable


def data_set(folder, model, rows):
    path = folder / f"{model}-{rows}"
    if not (path / "items.csv").exists():
        lci_dask.simulate(MODELS[model], examinees=rows, seed=SEED, out=path, no_report=True)
    return path


def responses(path):
    """The items of a Parquet input, in the peer's format."""
    table = pq.read_table(f"{path}/data" if str(path)[-1].isdigit() else path)
    columns = [table[name] for name in table.column_names if name.startswith("X")]
    return peer_codes(np.column_stack([column.fill_null(-1).to_numpy() for column in columns]))


def on_exam(exam, kind="analyze", bank=False, **keys):
    def make(folder, rows):
        path = data_set(folder, exam, rows)
        known = {"parameters": str(path / "items.parquet")} if bank else {}
        return {"kind": kind, "input": str(path), **known, **keys}

    return make


def laid_out(layout):
    def make(folder, rows):
        path = folder / f"{layout}-{rows}.parquet"
        if not path.exists():
            table = pq.read_table(data_set(folder, "plain", rows) / "data")
            if layout == "one":
                pq.write_table(table, path, row_group_size=rows)
            else:
                path.mkdir()
                for at in range(0, rows, 500):
                    pq.write_table(table.slice(at, 500), path / f"{at:09}.parquet")
        return {"kind": "analyze", "input": str(path), "stats": "lci,q3,g2"}

    return make


def _long(frame):
    return frame.rename_axis("id").reset_index().melt("id", var_name="item", value_name="response")


def _write_csv(frame, path):
    with gzip.open(path, "wb", 3) if path.suffix == ".gz" else path.open("wb") as file:
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), file)


def _write_strings(frame, path):
    letters = np.where(frame, ord("A"), ord("C")).astype(np.uint8, order="C")
    _write_csv(pd.DataFrame({"answers": letters.view("S40").ravel().astype(str)}), path)


def _write_digits(frame, path):
    ends = np.full((len(frame), 1), ord("\n"), np.uint8)
    path.write_bytes(np.hstack([frame.to_numpy(np.uint8) + ord("0"), ends]).tobytes())


def _readstat(name):
    def call(*arguments):
        import pyreadstat

        return getattr(pyreadstat, name)(*arguments)

    return call


FORMATS = {
    "csv": (_write_csv, pyarrow.csv.read_csv),
    "csv.gz": (_write_csv, pyarrow.csv.read_csv),
    "long.csv": (
        lambda frame, path: _write_csv(_long(frame), path),
        lambda path: pd.read_csv(path, engine="pyarrow").pivot(index="id", columns="item"),
    ),
    "strings.csv": (_write_strings, pyarrow.csv.read_csv),
    "txt": (_write_digits, partial(pd.read_fwf, widths=[1] * 40, header=None)),
    "sav": (_readstat("write_sav"), _readstat("read_sav")),
    "dta": (partial(pd.DataFrame.to_stata, write_index=False), pd.read_stata),
    "xpt": (_readstat("write_xport"), _readstat("read_xport")),
    "xlsx": (
        lambda frame, path: frame.to_excel(path, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
}


def in_format(name, size, ending, baseline):
    write, read = FORMATS[ending]

    def make(folder, rows):
        path, side = folder / f"exam-{rows}.{ending}", folder / f"{ending}-side.csv"
        if not path.exists():
            write(pd.DataFrame(ordinary_exam(rows, 40, SEED)).add_prefix("X"), path)
        keys, names = {"kind": "convert", "input": str(path)}, [f"X{at}" for at in range(40)]
        if ending == "txt":
            _write_csv(pd.DataFrame({"name": names, "start": range(1, 41), "width": 1}), side)
            keys["layout"] = str(side)
        elif ending == "strings.csv":
            _write_csv(pd.DataFrame({"item": names, "key": "A"}), side)
            keys |= {"key": str(side), "answers": "answers"}
        return keys

    return Job(name, size, make, baseline, lambda keys: partial(read, keys["input"]))


def _peer(keys, model="2PL"):
    return partial(peer_analysis, responses(keys["input"]), model)


def _group_by(keys):
    return partial(numpy_lci, responses(keys["input"]))


def _peer_latent(keys):
    return peer_latent(responses(keys["input"]), pd.read_parquet(keys["parameters"]))


def _numpy_exam(keys):
    return lambda: pq.write_table(
        pa.table(pd.DataFrame(ordinary_exam(keys["examinees"], 40, SEED))), pa.MockOutputStream()
    )


def _peer_loop(keys):
    x = ordinary_exam(10_000, 20, SEED)
    return lambda: [(peer_analysis(x), numpy_lci(x)) for _ in range(keys["replicates"])]


def _numpy_draws(keys):
    shape = responses(keys["input"]).shape
    return lambda: [numpy_lci(ordinary_exam(*shape, at)) for at in range(keys["bootstrap"])]


def _without_report(keys):
    return partial(lci_dask.analyze, keys["input"], stats=keys["stats"])


def analysis(name, size, exam, reference=_peer, baseline="peer", **keys):
    return Job(name, size, on_exam(exam, **keys), baseline, reference)


def latent(name, size, exam, **keys):
    return analysis(name, size, exam, _peer_latent, kind="latent", bank=True, **keys)


def beside_peer(name, size, model, **keys):
    """The work that the peer does with LCI added, and the default analysis."""
    return [
        analysis(name, size, model, stats="lci,q3,g2", **keys),
        analysis(f"{name}, verdict", size, model, **keys),
    ]


JOBS = [
    analysis("LCI", 100_000, "plain", _group_by, "NumPy", stats="lci"),
    analysis("Q3", 100_000, "plain", stats="q3"),
    analysis("G2", 100_000, "plain", stats="g2"),
    analysis("verdict", 100_000, "plain", stats="network"),
    analysis("Rasch", 100_000, "plain", partial(_peer, model="1PL"), stats="q3,g2", model="rasch"),
    analysis("3PL", 100_000, "guessing", partial(_peer, model="3PL"), stats="q3,g2", model="3pl"),
    analysis("known items", 100_000, "plain", stats="q3,g2", bank=True),
    analysis("abilities", 100_000, "plain", stats="q3,g2", abilities=True),
    *beside_peer("weights, schools", 100_000, "survey", weight="weight", psu="school"),
    *beside_peer("tiny, 12 items", 200, "twelve"),
    analysis("huge", 1_000_000, "plain", stats="lci,q3,g2"),
    *beside_peer("8 items", 100_000, "short"),
    *beside_peer("very easy", 100_000, "easy"),
    *beside_peer("450 items in booklets", 20_000, "booklets"),
    *beside_peer("15% missing", 100_000, "gaps"),
    *beside_peer("200 groups", 100_000, "groups", group="group"),
    Job("one row group", 100_000, laid_out("one"), "peer", _peer),
    Job("files of 500 rows", 100_000, laid_out("many"), "peer", _peer),
    latent("latent", 100_000, "plain"),
    latent("latent, histogram", 100_000, "plain", distribution="histogram"),
    latent("latent, 3 dimensions", 20_000, "subjects"),
    in_format("convert CSV", 200_000, "csv", "PyArrow"),
    in_format("convert gzip", 200_000, "csv.gz", "PyArrow"),
    in_format("convert answer strings", 200_000, "strings.csv", "PyArrow"),
    in_format("convert long form", 50_000, "long.csv", "pandas"),
    in_format("convert fixed width", 200_000, "txt", "pandas"),
    in_format("convert SPSS", 50_000, "sav", "pyreadstat"),
    in_format("convert Stata", 50_000, "dta", "pandas"),
    in_format("convert SAS", 50_000, "xpt", "pyreadstat"),
    in_format("convert Excel", 5000, "xlsx", "pandas"),
    Job(
        "simulate",
        500_000,
        lambda _, rows: {"kind": "simulate", "model": MODELS["plain"], "examinees": rows},
        "NumPy",
        _numpy_exam,
    ),
    Job(
        "study, replicates",
        50,
        lambda _, count: {"kind": "study", "cases": [MODELS["twenty"]], "replicates": count},
        "peer, NumPy",
        _peer_loop,
    ),
    analysis("bootstrap", 5000, "twelve", _numpy_draws, "NumPy", stats="lci", bootstrap=199),
    analysis(
        "report", 20_000, "plain", _without_report, "none made", stats="lci,q3,g2", no_report=False
    ),
]
