"""What is written beside the page."""

import re
import shutil
import sqlite3
from contextlib import closing
from statistics import fmean
from xml.etree import ElementTree

import pytest

from tests.reporting.names import NAMES, SHOWN
from tests.reporting.pdflatex import overfull_boxes
from tests.study.studies import read_csv, study
from vnoma_opt import InputError
from vnoma_opt.api.bench import bench, report
from vnoma_opt.cli.main import main
from vnoma_opt.learn.policy import late_change
from vnoma_opt.reporting.data_files import data_files
from vnoma_opt.reporting.part import Part
from vnoma_opt.reporting.rendering import report_files
from vnoma_opt.study.store import reading


def words_in(svg):
    return [each.text for each in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_csv_has_the_promised_columns_and_no_formula(drawn):
    rows = read_csv(drawn[0] / "results.csv")
    promised = ["instance", "solver", "seed", "status", "objective", "bound", "gap", "seconds"]
    assert list(rows[0])[:9] == [*promised, "vehicles"]
    assert {row["solver"] for row in rows} > {SHOWN[0], "'" + SHOWN[1], *SHOWN[2:]}
    for row in rows:
        if row["status"] == "feasible":
            cost, bound = float(row["objective"]), float(row["bound"])
            assert float(row["gap"]) == pytest.approx((cost - bound) / cost)


def test_latex_specials_are_escaped(drawn):
    table = (drawn[0] / "tables" / "gaps.tex").read_text(encoding="utf-8")
    assert r"\${\textbackslash}frac\{1\}\$ 5\% \#\_{\textasciicircum}{\textasciitilde}\&" in table
    assert len(re.findall(r" of 8 & ", table)) == 7
    assert overfull_boxes(drawn[0]) == []


def test_figures_are_vectors_with_names_as_text_and_the_optimum_drawn_in(drawn):
    figures = drawn[0] / "figures"
    assert {*SHOWN, "optimum", "CVXPY bound"} <= set(words_in(figures / "vehicles-cost.svg"))
    for svg in figures.glob("*.svg"):
        pdf = svg.with_suffix(".pdf").read_bytes()
        assert words_in(svg)
        assert pdf.startswith(b"%PDF")
        assert b"/Subtype /Image" not in pdf
        assert b"/Type3" not in pdf


def test_two_workers_draw_the_very_files_that_one_process_does(drawn):
    with reading(drawn[0]) as store:
        files, _ = report_files(drawn[1], 2, data_files(drawn[1], store))
    assert {"index.html", "figures/gaps.pdf"} < files.keys()
    for name, content in files.items():
        assert content == (drawn[0] / name).read_bytes()


def test_the_data_frame_has_the_csvs_values_with_types_and_no_escapes(drawn):
    frame, rows = drawn[1].to_pandas(), read_csv(drawn[0] / "results.csv")
    assert list(frame) == list(rows[0])
    assert set(frame.solver) > set(NAMES)
    assert list(frame.objective.fillna(-1)) == [float(row["objective"] or -1) for row in rows]
    kinds = {name: frame[name].dtype.kind for name in ("vehicles", "train_seconds", "online")}
    assert kinds == {"vehicles": "i", "train_seconds": "f", "online": "b"}
    assert drawn[1].curves_to_pandas().shape == (0, 9)


def test_the_mean_gap_counts_failures(drawn):
    part = Part(drawn[1].rows)
    gaps = [row.gap for row in part.by_solver[NAMES[2]]]
    assert (len(gaps), gaps.count(1.0)) == (8, 2)
    assert part.mean(NAMES[2], lambda row: row.gap).value == pytest.approx(fmean(gaps))


def test_an_unfinished_study_says_so_and_stale_figures_go(drawn, tmp_path, capsys):
    folder = shutil.copytree(drawn[0], tmp_path / "copy")
    (folder / "figures" / "mine.pdf").write_text("mine")
    with closing(sqlite3.connect(folder / "runs.sqlite")) as database, database:
        database.execute("DELETE FROM records WHERE key != 'manifest'")
    assert main(["report", str(folder)]) == 0
    assert "56 missing" in capsys.readouterr().out
    assert "This study is unfinished" in (folder / "index.html").read_text(encoding="utf-8")
    assert [path.name for path in (folder / "figures").iterdir()] == ["mine.pdf"]


def test_a_folder_with_someone_elses_files_is_refused(tmp_path):
    (tmp_path / "results.csv").write_text("precious")
    with pytest.raises(InputError, match=r"already holds results\.csv"):
        bench(study({"ha": {}}), tmp_path)
    with pytest.raises(InputError, match="holds no stored results"):
        report(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize(
    ("costs", "change"), [([9, 7, 4, 2], -0.5), ([9, 5, 3, 3, 2, 2, 2, 2], 0), ([3, 2], None)]
)
def test_levelling_off_compares_the_last_two_quarters(costs, change):
    assert late_change([costs]) == change
