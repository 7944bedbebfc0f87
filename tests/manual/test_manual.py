"""The manual's examples run, and what it points to exists."""

import re
import shutil
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from examples import blocks_of, run_blocks
from oracles import bank, exam

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("deploy/*/*.md"))]
REAL_EXAMS = ("pisa2006.parquet", "enem/MICRODADOS_ENEM_2023.csv", "enem/ITENS_PROVA_2023.csv")


def own_blocks(page):
    """Those before the first that needs a real exam."""
    names = [Path(name).name for name in REAL_EXAMS]
    return list(takewhile(lambda b: not any(name in b.code for name in names), blocks_of(page)))


def for_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A clone that holds the files which the examples take a reader to have."""
    monkeypatch.chdir(tmp_path)
    for folder in ("jobs", "deploy"):
        shutil.copytree(ROOT / folder, folder)
    x, slopes, intercepts = exam(1500, 8)
    x[::3, 1] = x[::3, 0]
    scores, rows = pd.DataFrame(x, columns=[f"Q{at}" for at in range(1, 9)]), np.arange(len(x))
    scores.to_csv("exam.csv", index=False)
    design = {
        "region": np.where(rows % 2, "north", "south"),
        "w": 1 + rows % 5,
        "school": rows // 25,
    }
    scores.assign(**design).to_parquet("exam.parquet")
    bank(slopes, intercepts).assign(item=list(scores)).to_csv("bank.csv", index=False)
    (scores + 1).mask(scores.cumsum() % 97 == 0, 8).to_csv("answers.csv", index=False)
    Path("key.csv").write_text("2" * 8)
    Path("job.toml").write_text('kind = "analyze"\ninput = "exam.csv"\n')
    return tmp_path


@for_pages([page for page in PAGES if own_blocks(page)])
@pytest.mark.usefixtures("desk")
def test_examples(page, command):
    run_blocks(own_blocks(page), command)


@pytest.mark.exams
@for_pages([page for page in PAGES if own_blocks(page) != blocks_of(page)])
def test_examples_on_real_exams(page, command, exams, request):
    files = [exams.absolute() / name for name in REAL_EXAMS]
    desk = request.getfixturevalue("desk")
    for file in files:
        shutil.copy(file, desk)
    run_blocks(blocks_of(page)[len(own_blocks(page)) :], command)


def test_links_and_named_files_exist():
    for page in PAGES:
        text = page.read_text("utf-8")
        for name in re.findall(r"\b(?:tests|jobs|deploy)/[\w/.-]+\.(?:py|toml|csv|yaml)", text):
            assert (ROOT / name).exists(), f"{page.name}: {name}"
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
                assert anchor in anchors, f"{page.name}: {name}#{anchor}"
