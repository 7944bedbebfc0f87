"""A national file's conversion, and the report's cost. Usage: files.py enem|report FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import ordinary_exam, timed_process

COMMAND = [sys.executable, "-m", "lci_dask"]
JOB = Path(__file__).parents[2] / "jobs/enem.toml"
AREAS = ("CN", "CH", "LC", "MT")
LETTERS = np.frombuffer(b"ABCDE", np.uint8)
BLOCK = 100_000
PLAIN = pyarrow.csv.WriteOptions(include_header=False, delimiter=";", quoting_style="none")


def enem_block(generator, keys):
    """The 76 columns of the official file of 2023. Three examinees in ten are absent."""
    present = generator.random(BLOCK) > 0.3
    booklets = generator.integers(4, size=BLOCK)

    def numbers(low, high):
        return generator.integers(low, high, BLOCK)

    def strings(codes):
        return pa.array(np.ascontiguousarray(codes).view("S45").ravel(), mask=~present)

    columns = {"NU_ANO": numbers(2023, 2024)} | {f"TP_{n}": numbers(0, 9) for n in range(17)}
    towns = pa.array(["São Paulo".encode("latin-1"), b"Rio de Janeiro", b"Fortaleza"])
    columns |= {"CO_MUNICIPIO": numbers(10**6, 10**7), "NO_MUNICIPIO": towns.take(numbers(0, 3))}
    columns |= {f"UF_{n}": numbers(11, 54) for n in range(2)} | {"TP_LINGUA": numbers(0, 2)}
    for at, area in enumerate(AREAS):
        key = keys[4 * at + booklets]
        guesses = LETTERS[generator.integers(5, size=key.shape)]
        answers = np.where(generator.random(key.shape) < 0.3, key, guesses)
        answers[generator.random(key.shape) < 0.003] = ord(".")
        columns[f"TP_PRESENCA_{area}"] = present.astype(int)
        columns[f"CO_PROVA_{area}"] = pa.array(1200 + 4 * at + booklets, mask=~present)
        columns[f"NU_NOTA_{area}"] = pa.array(numbers(3000, 9000) / 10, mask=~present)
        columns |= {f"TX_RESPOSTAS_{area}": strings(answers), f"TX_GABARITO_{area}": strings(key)}
    columns |= {f"NU_REDACAO_{n}": pa.array(numbers(0, 200), mask=~present) for n in range(7)}
    columns |= {f"Q{n:03}": pa.array(LETTERS[numbers(0, 5)].view("S1")) for n in range(1, 26)}
    text = {n: c.view(pa.string()) for n, c in columns.items() if getattr(c, "type", 0) == "binary"}
    return pa.table(columns | text)


def write_enem(folder, n_rows):
    generator, records = np.random.default_rng(1), []
    for booklet in range(16):
        area = booklet // 4
        for position, item in enumerate(100 * area + generator.permutation(45), 1):
            records.append((position, AREAS[area], item, "ABCDE"[item % 5], 0, 1200 + booklet))
    headings = ["CO_POSICAO", "SG_AREA", "CO_ITEM", "TX_GABARITO", "IN_ITEM_ABAN", "CO_PROVA"]
    items = pd.DataFrame(records, columns=headings)
    items.to_csv(folder / "items.csv", sep=";", index=False)
    block = enem_block(generator, LETTERS[items["CO_ITEM"] % 5].reshape(16, 45))
    with open(folder / "people.csv", "wb") as file:
        file.write(";".join(["NU_INSCRICAO", *block.column_names]).encode() + b"\n")
        for start in range(0, n_rows, BLOCK):
            ids = pa.array(210_000_000_000 + start + np.arange(BLOCK))
            rows = block.take(generator.permutation(BLOCK)).add_column(0, "id", ids)
            pyarrow.csv.write_csv(rows, file, PLAIN)


def in_turns(commands, repeats=5):
    """Each command's median seconds. Taking turns spreads a change in the machine's speed."""
    runs = [[timed_process(command) for command in commands.values()] for _ in range(repeats)]
    medians = np.median(runs, axis=0)
    for label, (seconds, megabytes) in zip(commands, medians, strict=True):
        print(f"{label}: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)
    return medians[:, 0]


def enem(folder):
    people = folder / "people.csv"
    if not people.exists():
        write_enem(folder, 4_000_000)
    needed = ["NU_INSCRICAO", "TP_PRESENCA_CH", "CO_PROVA_CH", "TX_RESPOSTAS_CH", "TP_LINGUA"]
    arguments = (
        f"{str(people)!r}, parse_options=c.ParseOptions(delimiter=';'), "
        f"convert_options=c.ConvertOptions(include_columns={needed})"
    )
    print(f"4,000,000 rows, {people.stat().st_size / 1e9:.2f} GB; whole processes")
    parsers = {
        "read_csv": f"c.read_csv({arguments})",
        "open_csv": f"c.open_csv({arguments}).read_all()",
    }
    commands = {
        f"PyArrow's {name}": [sys.executable, "-c", f"import pyarrow.csv as c; {call}"]
        for name, call in parsers.items()
    }
    keys = {"kind": "convert", "input": people, "key": folder / "items.csv"}
    changes = [f"--set={key}={value}" for key, value in keys.items()]
    commands["convert"] = [*COMMAND, "run", JOB, *changes, "--out", folder / "set", "--overwrite"]
    *peers, ours = in_turns(commands)
    print(f"ratio to the faster: {ours / min(peers):.2f}")


def report(folder):
    x = ordinary_exam(20_000, 45, seed=1)
    for item in range(0, 40, 8):
        x[::4, item + 1] = x[::4, item]
    pd.DataFrame(x).add_prefix("X").to_parquet(folder / "exam.parquet")
    command = [*COMMAND, "analyze", folder / "exam.parquet", "--out", folder / "run", "--overwrite"]
    without, whole = in_turns({"no report": [*command, "--no-report"], "with report": command})
    size = (folder / "run/report.html").stat().st_size
    print(f"the report adds {whole - without:.2f} s, and is {size / 1e6:.1f} MB")


if __name__ == "__main__":
    scratch = Path(sys.argv[2])
    scratch.mkdir(parents=True, exist_ok=True)
    {"enem": enem, "report": report}[sys.argv[1]](scratch)
