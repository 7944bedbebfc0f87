"""Time the default analysis: python tests/benchmarks/verdict.py [PART ...]

The parts are small, large, booklets, reordered and enem. The last needs LCI_DASK_EXAMS to name a
folder with enem/ITENS_PROVA_2023.csv, and takes sizes and replicates: enem 500 1000.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from common import ordinary_exam, timed, timed_process
from peers import peer_analysis, peer_codes

import lci_dask

SEED = 2027
PLANTED = {"count": 5, "shift": 0.5, "placement": "random"}
GUESSING = {"logit_normal": [-1.5, 0.5]}


def small():
    x = peer_codes(ordinary_exam(10_000, 20, SEED))
    planted = lci_dask.simulate({"items": [{"count": 20}], "pairs": PLANTED}, seed=SEED).responses
    for name, data in (("independent", x), ("five pairs", peer_codes(planted.to_numpy(float)))):
        ours, peer = partial(lci_dask.analyze, data), partial(peer_analysis, data)
        ours(), peer()
        print(
            f"10,000 x 20, {name}: ours {timed(ours, 7)[0]:.3f} s, peer {timed(peer, 7)[0]:.3f} s"
        )


def _command(name, model, examinees):
    with tempfile.TemporaryDirectory() as folder:
        exam, run = Path(folder, "exam"), Path(folder, "run")
        lci_dask.simulate(model, examinees=examinees, seed=SEED, out=exam, no_report=True)
        cost = timed_process(
            [sys.executable, "-m", "lci_dask", "analyze", exam, "--out", run, "--no-report"]
        )
        flagged = pd.read_parquet(run / "pairs.parquet").verdict.eq("dependent").sum()
        print(f"{name}: {cost[0]:.1f} s, {cost[1]:.0f} MB, {flagged} dependent pairs")


def large():
    """Whole commands; `analysis.py command` times the peer on the first."""
    _command("1,000,000 x 45, independent", {"items": [{"count": 45}]}, 1_000_000)
    model = {"items": [{"count": 45, "guessing": GUESSING}], "pairs": PLANTED}
    _command("1,000,000 x 45, guessing and five pairs", model, 1_000_000)


def booklets():
    """Fifteen blocks of 30 items, two to a booklet, with a four-item passage in each block."""
    blocks = [f"X{30 * at + 1}..X{30 * at + 30}" for at in range(15)]
    model = {
        "items": [{"count": 450}],
        "booklets": [{"items": [blocks[at], blocks[at - 1]]} for at in range(15)],
        "passages": [{"items": [f"X{30 * at + 1}..X{30 * at + 4}"], "sd": 1} for at in range(15)],
    }
    _command("50,000 x 450 in booklets", model, 50_000)


def reordered():
    def flags(frame):
        pairs = lci_dask.analyze(frame, stats="network").pairs.query("verdict == 'dependent'")
        return set(map(frozenset, zip(pairs.item_a, pairs.item_b, strict=True)))

    kept = total = 0
    for seed in range(10):
        for model in ("f", {"items": [{"count": 30}], "pairs": PLANTED}):
            frame = lci_dask.simulate(model, seed=seed).responses
            before, after = flags(frame), flags(frame.sample(frac=1, axis=1, random_state=seed))
            kept, total = kept + len(before & after), total + len(before)
    print(f"flags that survive a reordering: {kept} of {total}")


def enem(examinees="500", replicates="1000"):
    """Independent exams with the official parameters of 2023's first booklets."""
    path = Path(os.environ["LCI_DASK_EXAMS"], "enem", "ITENS_PROVA_2023.csv")
    official, cases = pd.read_csv(path, sep=";", encoding="latin-1").dropna(subset="NU_PARAM_A"), []
    for area in ("CH", "CN"):
        items = official[area == official.SG_AREA].query("CO_PROVA == CO_PROVA.min()")
        terms = {
            key: items[f"NU_PARAM_{own}"].tolist()
            for key, own in (("a", "A"), ("b", "B"), ("guessing", "C"))
        }
        cases.append({"name": area, "scaling": 1, "items": [{"count": len(items), **terms}]})
    study = lci_dask.study(
        cases, examinees=int(examinees), replicates=int(replicates), stats="network", workers=1
    )
    print(examinees, study.ratios[["case", "replicates", "failed", "any_false"]].to_string())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, large, booklets, reordered)}
    if sys.argv[1:2] == ["enem"]:
        enem(*sys.argv[2:])
    else:
        for name in sys.argv[1:] or parts:
            parts[name]()
