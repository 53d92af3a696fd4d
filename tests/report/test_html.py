import os
import re
import shutil
from html import unescape

import pytest
from typer.testing import CliRunner

import cajole
from cajole.cli import app
from cajole.report import html
from cajole.report.figures import plane
from cajole.report.pages.catalogue import page_of


def written(results, folder, **settings):
    cajole.write_report(results, folder / "report.html", **settings)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_a_report_runs_from_the_verdict_to_the_command(sample, tmp_path):
    audit = sample("duopoly audit")
    text, page = unescape(written(audit, tmp_path, command="cajole audit market.toml")), page_of(audit)
    headings = [f">{section.heading}<" for section in page.sections]
    places = [text.index(part) for part in (page.verdict.sentence, *headings, page.scenario, "audit market.toml")]
    assert places == sorted(places)
    assert sorted(re.findall(r'alt="([\w-]+):', text)) == sorted(cajole.plot_all(audit))


def test_the_same_result_gives_the_same_file_and_overwrites_only_if_asked(sample, tmp_path):
    first = written(sample("detection"), tmp_path)
    with pytest.raises(cajole.InputError, match="exists"):
        written(sample("chicken"), tmp_path)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == first
    assert written(sample("detection"), tmp_path, overwrite=True) == first


def test_of_several_games_all_are_listed_and_the_first_have_figures(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(html, "MOST_ILLUSTRATED", 1)
    text = written([sample("detection"), sample("dilemma audit")], tmp_path)
    assert re.findall(r'href="#(.*?)"', text) == re.findall(r'<article id="(.*?)"', text) == ["game-1", "game-2"]
    assert text.count("<img") == 1
    with pytest.raises(cajole.InputError, match="no result"):
        cajole.write_report([], tmp_path / "empty.html")


def test_a_figure_that_fails_is_named_and_the_rest_remain(sample, tmp_path, monkeypatch):
    def fail(*_):
        raise cajole.SolverError("the program stalled.")

    monkeypatch.setattr(plane, "convex_hull", fail)
    text = written(sample("chicken"), tmp_path)
    assert "The figure plane could not be drawn: the program stalled." in text and 'alt="bounds' in text


def test_a_notebook_gets_figures_and_styles_that_stay_inside(sample):
    fragment = sample("paid auction")._repr_html_()
    assert "<img" in fragment and "<html" not in fragment
    styles = re.sub(r"/\*.*?\*/", "", re.search(r"<style>(.*)</style>", fragment, re.DOTALL)[1])
    assert all(rule.strip().startswith((".cajole", "@")) for rule in re.findall(r"([^{};]+)\{", styles))


@pytest.mark.parametrize(
    "words",
    [
        "audit prisoners-dilemma",
        "simulate second-price",
        "sweep first-price --vary auction.reserve=0,0.1 --out sweep.nc",
    ],
)
def test_commands_write_reports(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = [*words.split(), "--rounds", "300", "--runs", "2", "--report", str(tmp_path / "report.html")]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert "<img" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, chromium_sandbox=not as_root, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report of some results, and finds at the end that it asked for nothing and raised no complaint."""
    tab, file, requests, complaints = browser.new_page(), tmp_path / "report.html", [], []
    tab.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda happening: complaints.append(happening))

    def open_report(results):
        cajole.write_report(results, file)
        tab.goto(file.as_uri())
        return tab

    yield open_report
    tab.close()
    assert complaints == [] and [url for url in requests if not url.startswith("data:")] == [file.as_uri()]


def test_a_report_shows_whole_at_any_width(opened, sample):
    names = ["audit of 20 firms", "auction audit", "long names", "auction of 20", "line sweep", "detection"]
    tab = opened([sample(name) for name in names])
    assert tab.evaluate("document.images.length > 20 && [...document.images].every(image => image.naturalWidth)")
    clipped = "[...document.querySelectorAll('html, .table, pre')].filter(box => box.scrollWidth > box.clientWidth + 1)"
    for width in (1280, 1000, 768, 560, 375):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(f"{clipped}.map(box => box.innerText.slice(0, 80))") == [], width


def test_names_stay_text_in_a_browser(opened, hostile, hostile_names):
    tab = opened(hostile)
    assert hostile_names[0] in tab.inner_text("table") and "{{ 7*7 }}" in tab.inner_text("table")
    assert "</title><img src=x> </pre>" in tab.title()
    assert tab.evaluate("!document.scripts.length && [...document.images].every(image => image.naturalWidth)")
    assert not re.search("[\x07\x1b\u202e]", tab.content())
