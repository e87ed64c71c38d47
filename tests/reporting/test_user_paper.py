"""A study with a user's PPO goes into an IEEE paper with no editing."""

import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest

import vnoma_opt
from tests.cases import ROOT
from tests.reporting.pdflatex import overfull_boxes
from vnoma_opt import InputError, figures

PPO, TD3O = "PPO (β = 0.9)", "TD3O 基线"


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    sizes = {"vehicles": 4, "slots": 2, "count": 2, "train_count": 2, "validation_count": 1}
    small = {"actor_layers": [8], "critic_layers": [8], "warmup_steps": 8, "validations": 4}
    document = {
        "train_steps": 64,
        "instances": {"problem": "edge-cloud", **sizes},
        "sweep": {"rsu_cpu_hz": ["10GHz", 3e10]},
        "solvers": {
            "td3o": {"options": small},
            "gora": {},
            "ppo": {
                "use": str(ROOT / "solvers" / "sb3_ppo.py"),
                "options": {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "verbose": 1},
            },
        },
        "report": {"labels": {"ppo": PPO, "td3o": TD3O}, "scale": {"cost": "log"}},
    }
    folder = tmp_path_factory.mktemp("paper")
    return folder, vnoma_opt.bench(document, folder, jobs=1)


def words_in(svg):
    return [each.text for each in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_every_figure_and_table_compiles_in_two_columns_with_no_overfull_box(paper):
    document = (paper[0] / "index.tex").read_text(encoding="utf-8")
    for name in ("learning-rsu_cpu_hz-1e10-cost.pdf", "rsu_cpu_hz-cost.pdf", "rsu_cpu_hz-cost}"):
        assert name in document
    assert overfull_boxes(paper[0]) == []
    assert b"/Type3" not in (paper[0] / "figures" / "rsu_cpu_hz-cost.pdf").read_bytes()


def test_the_users_curve_stands_beside_td3os_and_the_axes_have_words(paper):
    curves = words_in(paper[0] / "figures" / "learning-rsu_cpu_hz-1e10-cost.svg")
    assert curves[-4:] == [PPO, TD3O, "optimum", "scored checkpoint"]
    assert words_in(paper[0] / "figures" / "rsu_cpu_hz-cost.svg")[:3] == [
        "10",
        "30",
        "RSU CPU (GHz)",
    ]


def test_the_sweep_table_is_one_column_wide_and_has_the_means_of_the_runs(paper):
    table = (paper[0] / "tables" / "rsu_cpu_hz-cost.tex").read_text(encoding="utf-8")
    assert "\\begin{table}" in table
    assert "{RSU CPU (GHz)}" in table
    runs = paper[1].to_pandas()
    for name, solver, column in ((r"PPO.*?", "ppo", "objective"), ("optimum", "gora", "bound")):
        shown = re.search(rf"(?m)^{name} & (\S+) & (\S+) ", table).groups()
        means = runs[runs.solver == solver].groupby("rsu_cpu_hz")[column].mean()
        assert list(map(float, shown)) == pytest.approx(list(means), rel=1e-3)


def test_the_saved_weights_give_the_scored_point_and_the_prints_are_kept(paper):
    folder, results = paper
    weights = folder / "policies" / "ppo-rsu_cpu_hz-1e10-seed-0.zip"
    assert "policy.pth" in zipfile.ZipFile(weights).namelist()
    curve = results.curves_to_pandas().query("solver == 'ppo' and rsu_cpu_hz == 1e10")
    assert list(curve.step) == [0, 16, 32, 48, 64]
    assert curve[curve.scored].validation_cost.item() == curve.validation_cost[1:].min()
    assert "total_timesteps" in (folder / "logs" / "ppo-rsu_cpu_hz-1e10-seed-0.log").read_text()
    assert not list(folder.glob("logs/*.running.log"))


def test_the_page_marks_the_checkpoints_and_claims_no_convergence(paper, browser):
    page = browser.new_page()
    page.goto((paper[0] / "index.html").as_uri())
    assert "levelled" not in page.inner_text("main").lower()
    assert "A flat curve does not show" in page.inner_text("#training-notes")
    first = page.locator("#training tbody tr").first.locator("th, td").all_inner_texts()
    scored = paper[1].curves_to_pandas().query("scored and solver == 'ppo'").iloc[0]
    assert first[:3] == [PPO, "10", "64"]
    assert first[4] == str(scored.step)
    gap = 1 - scored.bound / scored.validation_cost
    assert float(first[5].removesuffix("%")) == pytest.approx(100 * gap, abs=0.051)


def test_figures_are_matplotlib_objects_in_another_style(paper):
    style = {"order": ["gora"], "labels": {"rsu_cpu_hz": "Clock (MHz)"}, "font": "DejaVu Sans"}
    drawn = figures(paper[0], **style, font_size=7, width_in=5)
    assert drawn.keys() == {path.stem for path in paper[0].glob("figures/*.pdf")}
    (axes,), (legend,) = drawn["rsu_cpu_hz-cost"].axes, drawn["rsu_cpu_hz-cost"].legends
    assert [text.get_text() for text in legend.texts][:3] == ["gora", "ppo", "td3o"]
    assert (axes.get_xlabel(), list(axes.lines[0].get_xdata())) == ("Clock (MHz)", [1e4, 3e4])
    assert (axes.get_yscale(), axes.figure.get_figwidth()) == ("log", 5)
    assert (axes.xaxis.label.get_fontname(), axes.xaxis.label.get_size()) == ("DejaVu Sans", 7)
    scored = paper[1].curves_to_pandas().query("scored and rsu_cpu_hz == 1e10")
    lines = drawn["learning-rsu_cpu_hz-1e10-cost"].axes[0].lines
    rings = np.concatenate([x.get_xydata() for x in lines if x.get_markerfacecolor() == "none"])
    assert sorted(rings.tolist()) == sorted(scored[["step", "validation_cost"]].to_numpy().tolist())
    assert drawn["gaps"]._repr_png_()[0].startswith(b"\x89PNG")
    with pytest.raises(InputError, match=r"labels: unknown name 'td30'.*td3o"):
        figures(paper[1], labels={"td30": "x"})
