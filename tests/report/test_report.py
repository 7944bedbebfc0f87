"""The page as text, its figures from Python, and the page in a browser."""

import base64
import html
import re
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from chromium import launched
from oracles import bank, exam, responses

import lci_dask
from lci_dask.workflows.contract import Outcome

NAMES = ["</script><b>", "$x_1$", "=1+1", "読解問題", "<script>", "a\x1b[2Jb", "_g", "h"]
GROUPS = ["<img src=x>", "$\\bad$ 東京"]


@pytest.fixture(scope="module")
def result():
    """The second item often repeats the first, and the fourth often contradicts the third."""
    x = responses(3000, 8, seed=1)
    # The two sets of rows are independent, or they would link the two pairs as well.
    rows = np.arange(3000) // 3 % 3 == 0
    x[::3, 1], x[rows, 3] = x[::3, 0], 1 - x[rows, 2]
    data = pd.DataFrame(x, columns=NAMES).assign(land=GROUPS * 1500)
    info = pd.DataFrame({"item": NAMES[:2], "passage": "<i>", "label": "<u>"})
    return lci_dask.analyze(data, group="land", item_info=info)


def saved(result, folder):
    result.save_report(folder / "report.html")
    return folder / "report.html"


def texts(picture):
    return {node.text for node in ElementTree.fromstring(picture.render()).findall(".//{*}text")}


def test_the_page_opens_with_the_finding(result, tmp_path):
    page = saved(result, tmp_path).read_text()
    assert re.findall("<h2>(.*)</h2>", page) == [
        *("Finding", "What it means", "Dependence graph", "Dependent pairs across passages"),
        *("Heat maps", "Pairs", "Items", "Curves of the dependent pairs", "Ability"),
        *("Data notes", "Methods"),
    ]
    opening = html.unescape(page.partition("<h2>Dependence graph")[0])
    shifts = result.arcs.set_index("item_b")["log_odds"]
    assert "2 of the 28 item pairs tested are dependent" in opening
    assert f"to </script><b>, its odds are {np.exp(shifts['$x_1$']):.0f} times higher" in opening
    assert f"to =1+1, its odds are {np.exp(-shifts['読解問題']):.1f} times lower" in opening
    assert f"Reliability is {result.summary['reliability_network']:.3f}" in opening
    assert f"{result.summary['inconclusive']} stayed inconclusive" in opening
    assert f"lci-dask {lci_dask.__version__}" in page
    assert not re.search("<[biu]>|<img src=x|<script>", page)


def test_names_stay_text_in_every_figure(result):
    figures = result.figures
    maps = [f"map-{name}" for name in ("cmi", "q3", "g2", "lci")]
    assert list(figures) == ["graph", *maps, "curves-1", "abilities"]
    assert texts(figures["graph"]) == set(NAMES[:4])
    assert texts(figures["map-q3"]) > {*NAMES[:5], "_g", "a [2Jb"}
    assert texts(figures["curves-1"]) > {"$x_1$", "after =1+1"}
    assert texts(figures["abilities"]) > set(GROUPS)


def test_a_map_puts_each_pair_in_its_place(result):
    pixels = result.figures["map-cmi"].figure().axes[0].images[0].get_array()
    darkness = 255 - np.asarray(pixels)[:, :, 0] * (1 - np.eye(8)) - 255 * np.eye(8)
    assert {tuple(at) for at in np.argwhere(darkness > 150)} == {(0, 1), (1, 0), (2, 3), (3, 2)}


def test_figures_can_be_saved_and_a_notebook_gets_no_script(result, tmp_path):
    with warnings.catch_warnings(action="ignore"):  # a machine may have no Japanese font
        result.figures["graph"].save(tmp_path / "graph.png")
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
    shown = result._repr_html_()
    assert "tested are dependent" in shown
    assert shown.count("<img") == 1
    assert "<script" not in shown
    assert "The 10 most suspect of 28 pairs" in repr(result)


def test_a_blind_lci_gets_a_sentence_and_no_map(tmp_path):
    found = lci_dask.analyze(responses(200, 40, seed=2), stats="lci,q3")
    assert list(found.figures) == ["map-q3", "abilities"]
    assert "There is no map of LCI, because it is blind" in saved(found, tmp_path).read_text()
    assert found.findings[0].startswith("No verdict was asked for")


@pytest.fixture(scope="module")
def latent():
    x, slopes, intercepts = exam(600, 6)
    data = pd.DataFrame(x, columns=[f"X{at}" for at in range(1, 7)]).assign(g=GROUPS * 300)
    return lci_dask.latent(data, bank(slopes, intercepts), group="g")


def test_a_latent_report_draws_the_estimates(latent):
    mean, variance = latent.latent["estimate"][:2]
    assert f"{mean:.2f} (sd {variance**0.5:.2f})" in texts(latent.figures["abilities"])
    assert "Mean ability runs from" in latent._repr_html_()


def test_a_studys_figures():
    study = lci_dask.study("b", replicates=3, examinees=500, stats="q3", workers=1)
    assert "dependency" in texts(study.figures["curves-1"])
    assert isinstance(study, lci_dask.Study)
    assert "Case (b): Q3" in study._repr_html_()


@pytest.mark.browser
def test_a_png_takes_japanese_from_a_font_of_the_machine(result):
    """It has the marker because the browser's step installs that font."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for kind in ("png", "pdf"):
            result.figures["graph"].render(kind)
    labels = {text.get_text(): text for text in result.figures["graph"].figure().axes[0].texts}
    assert len(labels["読解問題"].get_fontfamily()) > 1


@pytest.fixture(scope="module")
def longest(result):
    """The tables of 450 items, with random statistics, which pack worst."""
    generator, names = np.random.default_rng(0), np.array([f"M{at:06}A" for at in range(450)])
    first, second = np.triu_indices(450, 1)
    dependent = (second == first + 1) & (first % 3 > 0)
    statistics = ("cmi", "log_odds", "p_value", "p_adjusted", "detectable_cmi", "q3", "lci", "g2")
    pairs = pd.DataFrame(
        {"item_a": names[first], "item_b": names[second]}
        | {name: generator.random(len(first)) for name in (*statistics, "q3_adjusted")}
    ).assign(
        n=generator.integers(5000, 50_000, len(first)),
        verdict=np.where(dependent, "dependent", "inconclusive"),
        note="a note that every pair has, of a usual length",
    )
    arcs = result.arcs.iloc[[0] * dependent.sum()].reset_index(drop=True)
    tables = {
        "pairs": pairs,
        "items": result.items.iloc[[0] * 450].reset_index(drop=True).assign(item=names),
        "arcs": arcs.assign(item_a=names[first[dependent]], item_b=names[second[dependent]]),
    }
    outcome = Outcome(result.tables | tables, result.notes, result.summary)
    return lci_dask.Analysis(result._job, outcome)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with launched(tmp_path_factory.mktemp("profile")) as running:
        yield running


def assert_clean(browser, path):
    browser.open(path)
    assert browser.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert browser.evaluate("document.querySelectorAll('th button').length") > 0
    assert not browser.evaluate("document.querySelectorAll('b, i, u').length")
    trouble = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
    assert browser.seen(*trouble) == []
    requests = {each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")}
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}


PAIRS = "[...document.querySelectorAll('section')].find(s => s.children[0].innerText == 'Pairs')"


def column(browser, heading, click=False):
    """The cells of a column of the pair table."""
    return browser.evaluate(f"""{{
        const table = {PAIRS}.querySelector('table');
        const heading = [...table.rows[0].cells].find(cell => cell.textContent == '{heading}');
        if ({int(click)}) heading.querySelector('button').click();
        [...table.tBodies[0].rows].map(row => row.cells[heading.cellIndex].textContent)
    }}""")


def search(browser, text):
    browser.evaluate(f"{PAIRS}.querySelector('input').select()")
    browser.call("Input.insertText", text=text)


@pytest.mark.browser
def test_sorting_searching_and_printing(browser, result, tmp_path):
    assert_clean(browser, saved(result, tmp_path))
    browser.evaluate(f"{PAIRS}.querySelector('.count button').click()")
    expected = [f"{value:.2f}" for value in result.pairs["log_odds"].dropna().sort_values()]
    assert list(map(float, column(browser, "log_odds", True))) == list(map(float, expected[::-1]))
    assert list(map(float, column(browser, "log_odds", True))) == list(map(float, expected))
    assert column(browser, "verdict", True) == sorted(result.pairs["verdict"])
    search(browser, "読解")
    assert len(column(browser, "item_a")) == 7
    search(browser, "dependent $X_1$")
    assert column(browser, "item_a") == [NAMES[0]]
    assert base64.b64decode(browser.call("Page.printToPDF")["data"]).startswith(b"%PDF")


@pytest.mark.browser
def test_450_items_fit_in_10_mb(browser, longest, tmp_path):
    path = saved(longest, tmp_path)
    print(path.stat().st_size)
    assert path.stat().st_size < 10e6
    assert_clean(browser, path)
    assert int(column(browser, "n", True)[0].replace(",", "")) > 49_900
    search(browser, "dependent")
    assert len(column(browser, "n")) == longest.pairs["verdict"].eq("dependent").sum()


@pytest.mark.browser
def test_the_other_kinds_of_report(browser, latent, tmp_path):
    assert_clean(browser, saved(latent, tmp_path))
    lci_dask.study("b", replicates=3, examinees=500, workers=1, out=tmp_path / "study")
    assert_clean(browser, tmp_path / "study/report.html")
    assert "of the dependent pairs" in browser.evaluate("document.querySelector('li').innerText")
