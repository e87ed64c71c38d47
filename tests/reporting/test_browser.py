"""The page in the Chromium on PATH, on a wide screen and on a phone."""

import shutil
from statistics import fmean

import pytest
from playwright.sync_api import sync_playwright

from tests.reporting.names import NAMES, SHOWN, TITLE
from tests.study.studies import read_csv


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module", params=[1280, 375])
def page(browser, drawn, request, tmp_path_factory):
    """Copied away from its folder, since it must stand alone."""
    alone = shutil.copy(drawn[0] / "index.html", tmp_path_factory.mktemp("alone"))
    page = browser.new_page(viewport={"width": request.param, "height": 720}, offline=True)
    page.trouble = []
    page.on("request", lambda each: each.url.startswith("data:") or page.trouble.append(each.url))
    page.on("console", lambda message: page.trouble.append(message.text))
    page.goto(f"file://{alone}")
    page.trouble.remove(page.url)
    return page


def test_it_asks_for_nothing_and_every_figure_shows(page):
    widths = page.locator("img").evaluate_all("all => all.map(each => each.naturalWidth)")
    assert len(widths) >= 10
    assert all(widths)
    assert not page.trouble


def test_the_answer_is_on_the_first_screen_and_nothing_sticks_out(page):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    last_feasible_count = page.locator("#gaps tbody tr").last.locator("td").nth(1).bounding_box()
    assert last_feasible_count["y"] + last_feasible_count["height"] < 720
    assert last_feasible_count["x"] + last_feasible_count["width"] <= width


def test_the_first_table_ranks_the_means_of_the_csv(page, drawn):
    rows = [row for row in read_csv(drawn[0] / "results.csv") if row["solver"] == NAMES[0]]
    cells = page.locator("#gaps tbody tr").first.locator("th, td").all_inner_texts()
    assert cells[:3] == [NAMES[0], f"{fmean(float(row['gap']) for row in rows):.1%}", "8 of 8"]


def test_names_and_tracebacks_stay_text(page):
    assert page.title() == page.locator("h1").inner_text() == TITLE
    assert set(page.locator("#gaps tbody th").all_inner_texts()) == set(SHOWN)
    assert page.locator("script, b, img[src=x]").count() == 0
    page.locator("summary", has_text="seed 0").click()
    assert "ValueError: </pre><script>" in page.locator("pre").inner_text()


def test_a_vehicle_sweep_leads_with_the_share_of_the_saving(page):
    section = page.locator("section", has_text="Along vehicles")
    assert section.locator("figcaption").first.inner_text().startswith("Share of the possible")


def test_every_link_leads_somewhere(page, drawn):
    links = page.locator("a").evaluate_all("all => all.map(each => each.getAttribute('href'))")
    assert len(links) > 20
    for link in links:
        assert page.locator(link).count() if link.startswith("#") else (drawn[0] / link).is_file()
