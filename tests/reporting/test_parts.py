"""The pieces of a report that need no study."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from tests.reporting.pdflatex import overfull_boxes
from vnoma_opt import bench, figures
from vnoma_opt.core.units import in_base_units, written_unit
from vnoma_opt.reporting import latex
from vnoma_opt.reporting.blocks import Cell, Section, Table
from vnoma_opt.reporting.canvas import hidden_lines, look
from vnoma_opt.reporting.figure import Fonts, PaperFigure, drawing, svg_and_pdf
from vnoma_opt.reporting.latex_text import for_latex
from vnoma_opt.reporting.settings import Setting
from vnoma_opt.study.config import Style


@pytest.mark.parametrize(
    ("name", "value", "label", "expected"),
    [
        ("rsu_cpu_hz", 3e10, None, "RSU CPU = 30 GHz"),
        ("cache_bits", 8e7, None, "Cache = 10 MB"),
        ("cache_bits", 8e7, "Cache size (Mbit)", "Cache size = 80 Mbit"),
        ("cache_bits", 8e7, "Cache (each)", "Cache (each) = 10 MB"),
        ("data_bits", [1.6e7, 4e7], None, "Data = 2–5 MB"),
        ("tx_power_w", 0.2, None, "Transmit power = 0.2 W"),
        ("noise_dbm_per_hz", -174, None, "Noise = −174 dBm/Hz"),
        ("cycles_per_bit", 50, None, "Cycles per bit = 50"),
        ("energy_coeff", 1e-27, None, "Energy coefficient = 1e-27"),
        ("fading", False, None, "Fading = False"),
        ("tx_power_w", 0.1, "Power (dBm)", "Power = 20 dBm"),
        ("tx_power_w", 0.0, "Power (dBm)", "Power (dBm) = 0 W"),
        ("vehicles", 12345, None, "Vehicles = 12345"),
    ],
)
def test_a_setting_has_words_and_a_unit(name, value, label, expected):
    style = Style(labels={name: label} if label else {})
    assert Setting.of(name, [value], style).named(value) == expected


@pytest.mark.parametrize(
    ("name", "written", "label", "shown"),
    [
        ("tx_power_w", ["−3dBm", "0 dBm", "23dBm"], "Transmit power (dBm)", ["−3", "0", "23"]),
        ("speed_mps", ["50km/h", "70km/h"], "Speed (km/h)", ["50", "70"]),
        ("data_bits", ["1..2Mbit", ["2Mbit", "5Mbit"]], "Data (Mbit)", ["1–2", "2–5"]),
        ("rsu_cpu_hz", ["500MHz", "2GHz"], "RSU CPU (GHz)", ["0.5", "2"]),
        ("deadline_s", [1 / 3, 1 / 7], "Deadline (s)", ["0.333", "0.143"]),
        ("deadline_s", [1 / 3, 1 / 3 + 1e-4], "Deadline (s)", ["0.3333", "0.3334"]),
    ],
)
def test_an_axis_is_in_the_unit_that_the_study_wrote(name, written, label, shown):
    values = [in_base_units(name, each) for each in written]
    axis = Setting.of(name, values, Style(), written_unit(written))
    assert (axis.label, list(map(axis.shown, values))) == (label, shown)


def test_no_two_solvers_share_a_colour():
    assert len({to_hex(look(index)["color"]) for index in range(100)}) == 100


def test_lines_that_cannot_be_seen_are_named():
    axes = Figure().add_subplot(yscale="log")
    values = {"a": [1, 100], "b": [1.01, 100], "c": [2, 100], "d": [0, 50]}
    lines = [(axes.plot([0, 1], ys)[0], name) for name, ys in values.items()]
    assert hidden_lines(axes, lines) == [
        "a and b lie on top of each other.",
        "Partly or wholly outside the axes: d.",
    ]


@pytest.mark.parametrize(
    ("other", "last", "hidden"),
    [
        (([0, 1, 2], [1.015] * 3), ([0, 1, 2], [1.03] * 3), "a, b and c"),
        (([0, 1, 2], [np.nan, 1, 1]), ([0, 1, 2], [1, 1, 2]), "a and b"),
        (([0, 1.5], [1, 1]), ([0, 0.5, 1, 2], [1, 2, 1, 1]), "a and b"),
    ],
    ids=["in a chain", "with a gap", "at other steps"],
)
def test_a_line_is_named_however_it_is_covered(other, last, hidden):
    axes = Figure().add_subplot(ylim=(1, 2))
    points = {"a": ([0, 1, 2], [1] * 3), "b": other, "c": last}
    lines = [(axes.plot(*each)[0], name) for name, each in points.items()]
    assert hidden_lines(axes, lines) == [f"{hidden} lie on top of each other."]


def test_an_axis_has_a_tick_at_each_point_only_if_the_labels_have_room(tmp_path):
    sweep = {"deadline_s": ["2100ms", "2150ms", "9000ms"], "tx_power_w": ["17dBm", "23dBm"]}
    study = {"instances": {"problem": "noma", "vehicles": 2, "count": 1}, "sweep": sweep}
    drawn = figures(bench(study, tmp_path, solvers=["cle"], jobs=1, draw=False))
    (crowded,), (roomy,) = drawn["deadline_s-cost"].axes, drawn["tx_power_w-cost"].axes
    assert (roomy.get_xlabel(), list(roomy.get_xticks())) == ("Transmit power (dBm)", [17, 23])
    assert (crowded.get_xlabel(), np.ptp(np.diff(crowded.get_xticks()))) == ("Deadline (ms)", 0)


def test_a_font_is_found_for_chinese_and_one_that_is_missing_is_named():
    fonts = Fonts.for_text("α 基线 \U00013000", "Tmies", 9)
    if "基" in fonts.warnings[-1]:
        pytest.skip("needs a font with Chinese characters")
    assert "unknown font 'Tmies'" in fonts.warnings[0]
    with drawing(fonts):
        figure = PaperFigure()
        figure.fonts = fonts
        figure.text(0, 0, "α 基线")
    pdf = svg_and_pdf(figure)[1]
    assert pdf.count(b"/FontFile2") == 2
    assert b"LastResort" not in pdf


def test_tables_of_any_size_and_text_fit_the_page(tmp_path):
    rng = np.random.default_rng(0)
    alphabet = [*map(chr, range(32, 127)), *map(chr, range(0x391, 0x3CA)), *"éñčąß–−×缓存Ж🚗"]

    def text(most):
        return "".join(rng.choice(alphabet, rng.integers(1, most)))

    def lines(rows, texts, numbers, longest):
        headings = [f"{column}{text(30)}" for column in range(texts + numbers)]
        return [
            {
                heading: text(longest) if column < texts else Cell("1,234.5%‡", "−1.0 to 22.5%")
                for column, heading in enumerate(headings)
            }
            for _ in range(rows)
        ]

    shapes = [(3, 1, 2, 9), (90, 1, 4, 20), (4, 1, 40, 60), (30, 4, 1, 300), (2, 2, 0, 900)]
    tables = [
        Table(f"t{n}", text(80), lines(*shape), [text(400)], shape[1], text(40) * bool(shape[2]))
        for n, shape in enumerate(shapes)
    ]
    tables.append(Table("wide", "W", [{"W" * 200: "M" * 200, "m" * 19: "m" * 19}]))
    tables += [Table(f"small{n}", "S", [{"a": "b"}]) for n in range(110)]
    texts = list(map(latex.table, tables))
    (tmp_path / "tables").mkdir()
    for table, content in zip(tables, texts, strict=True):
        (tmp_path / "tables" / f"{table.name}.tex").write_text(content, encoding="utf-8")
    document = latex.document(text(60), [Section(text(30), tables=tables)], texts)
    (tmp_path / "index.tex").write_text(document, encoding="utf-8")
    assert texts[1].count("1,234.5") == 90 * 4
    assert texts[2].count("1,234.5") == 4 * 40
    assert overfull_boxes(tmp_path) == []


def test_latex_gets_greek_chinese_and_dashes_as_text():
    assert for_latex("[a--b] λ=é 缓存") == r"{[}a-{}-b{]} $\lambda$=\'{e} \cjktext{gbsn}{缓存}"
