"""The page in the Chromium on PATH, on a wide screen and on a phone."""

import re
import shutil
from statistics import fmean

import pytest

import vnoma_opt
from tests.cases import instance_path
from tests.reporting.names import NAMES, SHOWN, TITLE
from tests.study.studies import read_csv
from vnoma_opt import bench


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


def cells(page, table):
    """The rest of each line, by its first cell."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    lines = page.locator(f"#{table} tbody tr").evaluate_all(script)
    return {first: rest for first, *rest in lines}


def test_it_asks_for_nothing_and_every_figure_shows(page):
    widths = page.locator("img").evaluate_all("all => all.map(each => each.naturalWidth)")
    assert len(widths) >= 10
    assert all(widths)
    assert not page.trouble


def test_the_answer_is_on_the_first_screen_and_nothing_sticks_out(page):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    last_repaired_share = page.locator("#gaps tbody tr").last.locator("td").nth(2).bounding_box()
    assert page.locator("#gaps tbody tr").first.bounding_box()["y"] < 600
    assert last_repaired_share["x"] + last_repaired_share["width"] <= width


def test_the_first_table_ranks_the_means_of_the_csv(page, drawn):
    rows = [row for row in read_csv(drawn[0] / "results.csv") if row["solver"] == NAMES[0]]
    table = cells(page, "gaps")
    assert table[NAMES[0]][:2] == [f"{fmean(float(row['gap']) for row in rows):.1%}", "8 of 8"]
    gaps = [float(line[0].rstrip("%‡")) for line in table.values() if "%" in line[0]]
    assert gaps == sorted(gaps)


def test_names_and_tracebacks_stay_text(page):
    assert page.title() == page.locator("h1").inner_text() == TITLE
    assert set(page.locator("#gaps tbody th").all_inner_texts()) > set(SHOWN)
    assert page.locator("script, b, img[src=x]").count() == 0
    assert "ValueError: </pre><script>" in "".join(page.locator("pre").all_inner_texts())


def test_a_vehicle_sweep_leads_with_the_share_of_the_saving(page):
    section = page.locator("section", has_text="Sweep: Vehicles")
    assert section.locator("figcaption").first.inner_text().startswith("Share of the possible")


def test_every_link_leads_somewhere(page, drawn):
    links = page.locator("a").evaluate_all("all => all.map(each => each.getAttribute('href'))")
    assert {"figures/gaps.svg", "figures/gaps.pdf", "tables/gaps.tex", "index.tex"} < set(links)
    for link in links:
        assert page.locator(link).count() if link.startswith("#") else (drawn[0] / link).is_file()


def test_the_first_table_tells_repairs_and_failures_from_gaps(page):
    table = cells(page, "gaps")
    assert table["mended"][1:3] == ["8 of 8", "100.0%"]
    assert table["dies"][:2] == ["crashed", "0 of 8"]
    assert table[NAMES[2]][0].endswith("%‡")
    text = page.inner_text("#section-1")
    assert f"{NAMES[2]} failed in 2 of 8 runs (crashed)" in text
    assert "overfills failed in 4 of 8 runs (violated)" in text


def test_solvers_that_fail_on_different_instances_blank_no_ones_cost(page, drawn):
    runs = drawn[1].to_pandas().query("status in ['optimal', 'feasible']")
    means = runs.groupby(["solver", "vehicles"]).objective.mean()
    table = {
        name: [x.split()[0] for x in row] for name, row in cells(page, "vehicles-cost").items()
    }
    assert list(map(float, table[NAMES[0]])) == pytest.approx(list(means[NAMES[0]]), rel=1e-3)
    assert table["overfills"] == ["violated", f"{means['overfills', 7]:#.4g}"]
    assert table[NAMES[2]][1] == f"{means[NAMES[2], 7]:#.4g}‡"
    assert float(table["optimum"][1]) == pytest.approx(
        runs.query("vehicles == 7").groupby("instance").best_known.min().mean(), rel=1e-3
    )
    caption = page.inner_text("#figure-vehicles-cost figcaption")
    assert "Not drawn, for lack of a feasible run: overfills at 5; dies." in caption
    assert "lie on top of each other" in caption


def test_each_solver_that_misses_is_explained_and_mapped_the_users_first(page, drawn):
    section = page.locator("section", has=page.locator("#kinds"))
    assert "“Cached” means that a task runs at a station" in section.inner_text()
    order, points = list(cells(page, "solvers")), section.locator("li").all_inner_texts()
    assert set(order[-2:]) == set(SHOWN[:2])
    assert [each[: len(name)] for name, each in zip(order, points, strict=True)] == order
    assert cells(page, "solvers")[NAMES[1]][0] == "co: every task uploads to its nearest station"
    runs = drawn[1].to_pandas().query("solver == @NAMES[3]")
    extra = (runs.objective - runs.best_known).mean()
    assert f"{SHOWN[3]} costs {extra:.3g} J more" in points[order.index(SHOWN[3])]
    # All of this solver's tasks are local, so it differs wherever the optimum offloads.
    lead = page.inner_text("section:has(#figure-map-optimum) .lead")
    case = next(each.case for each in drawn[1].references if each.case.name in lead)
    best = vnoma_opt.solve(
        vnoma_opt.generate("noma", cache_bits=4e7, seed=case.draw, **case.point)
    ).decisions[0]
    caption = page.inner_text("figure[id^=figure-map-_hidden] figcaption")
    assert f"it runs {(best.executes_at >= 0).sum()} in another way" in caption
    assert page.locator("figure[id^=figure-map-]").count() == 7


def test_failures_name_every_instance_and_rule_and_one_cause_is_one_line(page, drawn):
    table = cells(page, "failures")
    assert list(table) == [NAMES[2], "dies", "overfills"]
    assert page.locator("#failures tbody tr").count() == 3
    assert (table["dies"][1].endswith("(and 7 like it)"), table["dies"][3]) == (True, "8")
    assert table["overfills"][1] == "breaks C10"
    assert "C10 is the rule that what a station caches fits" in page.inner_text("#failures-notes")
    text = page.inner_text("section:has(#failures)")
    assert all(row.message in text for row in drawn[1].rows if row.solver == "dies")
    assert all(each.case.name in text for each in drawn[1].references)


def test_the_limits_are_those_of_explain(page):
    found = vnoma_opt.explain(vnoma_opt.generate("noma", vehicles=7, cache_bits=4e7), each=False)
    shown = page.locator("#limits tbody tr", has_text="Vehicles = 7").all_inner_texts()
    assert [tuple(line.split("\t")[1:]) for line in shown] == found.table()[1:]


def test_names_stay_in_sight_and_no_table_is_taller_than_the_window(page):
    script = """boxes => boxes.map(box => {
        box.scrollTo(1e4, 0);
        const name = box.querySelector("tbody th").getBoundingClientRect();
        const frame = box.getBoundingClientRect(), moved = box.scrollLeft;
        box.scrollTo(0, 0);
        return [Math.round(name.left - frame.left), name.width / frame.width, frame.height, moved];
    })"""
    offsets, widths, heights, scrolled = zip(
        *page.eval_on_selector_all(".scroll", script), strict=True
    )
    assert set(offsets) == {0}
    assert max(widths) < 0.6
    assert max(heights) < 720
    assert any(scrolled) == (page.viewport_size["width"] < 600)


def test_print_cuts_nothing_off(browser, drawn):
    page = browser.new_page(viewport={"width": 680, "height": 1000})  # A4 inside its margins
    page.goto((drawn[0] / "index.html").as_uri())
    page.emulate_media(media="print")
    script = """all => all.filter(each => !each.checkVisibility()
        || each.getBoundingClientRect().right > 680.5
        || each.scrollWidth > each.clientWidth + 1 || each.scrollHeight > each.clientHeight + 1
    ).map(each => each.outerHTML.slice(0, 80))"""
    assert page.locator("td").count() > 200
    assert page.eval_on_selector_all(".scroll, td, th, pre, img", script) == []


def test_an_unproven_best_is_never_the_optimum_and_an_infeasible_instance_has_a_cause(
    browser, tmp_path
):
    files = [str(instance_path(name)) for name in ("noma-20-tight", "noma-infeasible")]
    document = {"instances": {"files": files[:1]}, "solvers": {"ha": {}}}
    row = bench(document | {"reference_time_limit_s": 1e-6}, tmp_path / "open", jobs=1).rows[0]
    assert not row.optimum_proven
    page = browser.new_page()
    page.goto((tmp_path / "open" / "index.html").as_uri())
    assert page.inner_text("#section-1 h2") == "Distance from the bound"
    assert page.locator("#gaps th", has_text="Gap to best known").count() == 1
    assert list(cells(page, "kinds")) == ["(best known)", "ha"]
    assert not re.findall(r"(?:from|than|in|to) the optimum|optimum:", page.inner_text("main"))

    bench(files[1], tmp_path / "none", solvers=["ha"], jobs=1)
    page.goto((tmp_path / "none" / "index.html").as_uri())
    assert cells(page, "gaps")["ha"][:3] == ["infeasible", "0 of 0", "–"]
    assert "on an instance that has no feasible decision" in page.inner_text("#failures")
    assert "No run is feasible, so there are no decisions" in page.inner_text("main")
    assert vnoma_opt.explain(files[1]).sentences()[1] in page.inner_text("main")
