"""Time the 3PL, groups and `latent` beside the peers: python tests/benchmarks/models.py [PART ...]

The parts are guessing, countries, one, three and national. Rscript, with mirt, TAM and sfsmisc,
must be on the path, and LCI_DASK_EXAMS must name the folder with pisa2006.parquet. Peers are timed
without loading and without standard errors, and each is stopped once it is slower than the best
so far.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from common import ordinary_exam, timed, timed_process
from peers import peer_latent

import lci_dask

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from oracles import subjects, table  # noqa: E402

PATIENCE = float(os.environ.get("PATIENCE", "300"))


def pypi_job(job, folder):
    import mirt

    x = pd.read_csv(Path(folder, "exam.csv")).to_numpy()
    if job == "3pl":
        options = {"n_quadpts": 61, "accelerate": "squarem", "compute_standard_errors": False}
        fit = partial(mirt.fit_mirt, x, "3PL", **options)
    else:
        fit = peer_latent(x, pd.read_csv(Path(folder, "bank.csv")))
    print("ready", flush=True)
    print(timed(fit, 1)[0])


def compare(name, ours, job, exam, bank=None, peers=("PyPI mirt", "TAM", "mirt")):
    ours()
    seconds, best, seen = timed(ours, 3)[0], PATIENCE, []
    with tempfile.TemporaryDirectory() as folder:
        exam.to_csv(Path(folder, "exam.csv"), index=False)
        if bank is not None:
            bank.to_csv(Path(folder, "bank.csv"), index=False)
        for peer in peers:
            start = (
                [sys.executable, __file__, "--peer"]
                if "PyPI" in peer
                else ["Rscript", HERE / "peers.R", peer]
            )
            with subprocess.Popen(
                [*start, job, folder], stdout=subprocess.PIPE, text=True
            ) as process:
                process.stdout.readline()
                try:
                    best = min(best, taken := float(process.communicate(timeout=best)[0]))
                    seen.append(f"{peer} {taken:.2f} s")
                except subprocess.TimeoutExpired:
                    process.kill()
                    seen.append(f"{peer} over {best:.2f} s")
    print(f"{name:30} ours {seconds:6.3f} s  {best / seconds:6.1f}x  ({', '.join(seen)})")


def guessing():
    x = ordinary_exam(100_000, 45, 2027, guessing=0.2)
    compare(
        "3PL, 100,000 x 45", partial(lci_dask.analyze, x, model="3pl", stats="g2"), "3pl", table(x)
    )


def countries():
    exam = pd.read_parquet(Path(os.environ["LCI_DASK_EXAMS"], "pisa2006.parquet")).drop(
        columns="BOOKID"
    )
    ours = partial(lci_dask.analyze, exam, group="cnt", weight="wgt", stats="g2")
    # PyPI mirt has no weights in a fit of several groups.
    compare("PISA 2006 by country, weighted", ours, "groups", exam, peers=("TAM", "mirt"))


def _latent(size):
    x, bank = subjects(100_000, size, 45 // size, seed=2027)
    x = x.astype(int)
    compare(
        f"latent, 100,000 x 45, {size}D",
        partial(lci_dask.latent, x, bank),
        "latent",
        table(x),
        bank,
    )


def one():
    _latent(1)


def three():
    _latent(3)


def national():
    with tempfile.TemporaryDirectory() as folder:
        x, bank = subjects(1_000_000, 4, 45, seed=2027, correlation=0.8)
        table(x.astype("int8")).to_parquet(Path(folder, "exam.parquet"))
        bank.to_csv(Path(folder, "bank.csv"), index=False)
        command = [sys.executable, "-m", "lci_dask", "latent", Path(folder, "exam.parquet")]
        command += [
            "--parameters",
            Path(folder, "bank.csv"),
            "--out",
            Path(folder, "run"),
            "--no-report",
        ]
        print("latent, 1,000,000 x 180, 4D: {:.0f} s, {:.0f} MB".format(*timed_process(command)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (guessing, countries, one, three, national)}
    if sys.argv[1:2] == ["--peer"]:
        pypi_job(*sys.argv[2:])
    else:
        for name in sys.argv[1:] or parts:
            parts[name]()
