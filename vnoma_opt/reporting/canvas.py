"""Figures in the study's style. Solvers differ by marker and dashes too, for greyscale print."""

import colorsys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from vnoma_opt.core.arrays import Floats
from vnoma_opt.reporting.blocks import Picture
from vnoma_opt.reporting.figure import Fonts, PaperFigure
from vnoma_opt.reporting.table_layout import width_in_ems
from vnoma_opt.reporting.text import listed, number, printable
from vnoma_opt.study.config import Style
from vnoma_opt.study.records import Manifest

Legend = list[tuple[Any, str]]

OPTIMUM: dict[str, Any] = {"color": "k", "lw": 1.8, "marker": "*", "ms": 7, "zorder": 1.9}
BOUND: dict[str, Any] = {"color": "#555555", "ls": "--", "marker": "_", "ms": 10, "zorder": 1.9}
RING: dict[str, Any] = {"marker": "o", "ms": 9, "mfc": "none", "mew": 0.9, "ls": "", "zorder": 4}

_COLOURS = (
    *("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6a3d9a", "#8c564b", "#999933", "#e7298a", "#1f3a5f", "#66c61c"),
)
_MARKERS = "os^DvPX<>hp"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_GOLDEN_RATIO = 0.618034
_LONGEST_LABEL = 32
_WORTH_A_LOG_SCALE = 25
_LEGEND_ENTRY_EMS = 3.6
"""The handle and the spaces beside it."""
_Y_AXIS_EMS = 5.5
"""What its label and its ticks take of a figure's width."""
_ALIKE = 0.02
"""Lines that are this share of the axes apart, or less, look like one."""


def look(index: int) -> dict[str, Any]:
    """No two indices share a colour."""
    further = colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.85, (0.5, 0.7, 0.9)[index % 3])
    return {
        "color": _COLOURS[index] if index < len(_COLOURS) else further,
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
    }


@dataclass(frozen=True)
class Canvas:
    style: Style
    fonts: Fonts
    looks: dict[str, dict[str, Any]]
    """For each solver, the same in every figure. The user's are bolder, and lie on top."""

    @classmethod
    def of(cls, manifest: Manifest) -> "Canvas":
        style, bold = manifest.style, {"linewidth": 1.7, "zorder": 3}
        solvers = sorted(manifest.solvers, key=lambda each: each.built_in)
        looks = {
            style.labels.get(each.label, each.label): look(index) | ({} if each.built_in else bold)
            for index, each in enumerate(solvers)
        }
        cases = {f"{each.objective.unit}{each.point}" for each in manifest.cases}
        text = "".join([*looks, *style.labels.values(), *cases])
        return cls(style, Fonts.for_text(text, style.font, style.font_size), looks)

    def axes(self, x_label: str = "", y_label: str = "", rows: int | None = None) -> Axes:
        """With `rows`, the figure is as high as that many bars need."""
        height_in = self.style.height_in if rows is None else (4.5 + 1.5 * rows) * self._em_in
        figure = PaperFigure((self.style.width_in, height_in), layout="constrained")
        figure.fonts = self.fonts
        axes = figure.add_subplot()
        axes.set(xlabel=printable(x_label), ylabel=printable(y_label))
        return axes

    def label(self, quantity: str, usual: str) -> str:
        return self.style.labels.get(quantity, usual)

    def scale(
        self,
        axes: Axes,
        which: str,
        quantity: str,
        values: Sequence[float] = (),
        show: Callable[[float], str] = number,
    ) -> None:
        """Logarithmic if the style says so, or else if the `values` differ widely."""
        values = [value for value in values if np.isfinite(value)]
        wide = values and 0 < _WORTH_A_LOG_SCALE * min(values) < max(values)
        if self.style.scale.get(quantity, "log" if wide else "linear") == "log":
            axis = axes.xaxis if which == "x" else axes.yaxis
            if axis.get_data_interval()[1] > 0:
                axes.set(**{f"{which}scale": "log"})
                low, high = axis.get_view_interval()
                subs = range(1, 10) if high < 6 * low else (1, 3) if high < 1e3 * low else (1,)
                axis.set_major_locator(LogLocator(subs=tuple(subs)))
                axis.set_major_formatter(ticks(show))
                axis.set_minor_formatter(NullFormatter())

    def has_room(self, axes: Axes, xs: Sequence[float], labels: Sequence[str]) -> bool:
        """Whether labels at these places of the x axis stay apart."""
        places = _on_axes(axes, np.column_stack([xs, np.ones(len(xs))]))[:, 0]
        room_ems = np.diff(places) * (self.style.width_in / self._em_in - _Y_AXIS_EMS)
        widths = np.array(list(map(self._width_in_ems, labels)))
        return bool((room_ems >= (widths[1:] + widths[:-1]) / 2 + 0.3).all())

    def picture(
        self, axes: Axes, name: str, sentences: Sequence[str], legend: Legend | None = None
    ) -> Picture:
        figure = axes.figure
        assert isinstance(figure, PaperFigure)
        if legend:
            labels = [short(label) for _, label in legend]
            columns = self._legend_columns(labels)
            figure.set_figheight(
                figure.get_figheight() + 1.35 * self._em_in * -(-len(labels) // columns)
            )
            # A leading underscore would hide an entry, so the names go in afterwards.
            box = figure.legend(
                [handle for handle, _ in legend],
                ["?"] * len(legend),
                loc="outside lower center",
                ncols=columns,
                handlelength=2.2,
                handletextpad=0.4,
                columnspacing=0.9,
                labelspacing=0.3,
                borderpad=0,
                borderaxespad=0.2,
            )
            for text, label in zip(box.get_texts(), labels, strict=True):
                text.set_text(label)
        return Picture(name, " ".join(sentences), figure)

    @property
    def _em_in(self) -> float:
        return self.style.font_size / 72

    def _width_in_ems(self, text: str) -> float:
        return width_in_ems(text) * (1.2 if self.style.font else 1.0)  # most are broader than Times

    def _legend_columns(self, labels: Sequence[str]) -> int:
        widths = np.array([self._width_in_ems(each) + _LEGEND_ENTRY_EMS for each in labels])
        fitting = (
            columns
            for columns in range(1, len(labels) + 1)
            if sum(each.max() for each in np.array_split(widths, columns)) * self._em_in
            <= self.style.width_in
        )
        return min(fitting, key=lambda columns: -(-len(labels) // columns), default=1)


def short(label: str) -> str:
    """Long names lose their middle, since variants tend to differ at the end."""
    label, half = printable(label), _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[1 - half :]}"


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), map(short, labels))
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)


def ticks(show: Callable[[float], str]) -> FuncFormatter:
    return FuncFormatter(lambda value, _: show(value))


def hidden_lines(axes: Axes, lines: Sequence[tuple[Line2D, str]]) -> list[str]:
    """Notes on the lines that cover each other, and on those that leave the axes."""
    places = {label: _on_axes(axes, line.get_xydata()) for line, label in lines}
    with np.errstate(invalid="ignore"):
        outside = [name for name, xy in places.items() if (abs(xy - 0.5) > 0.501).any()]
    groups = {label: [label] for label in places}
    pairs = [(a, b) for a, b in permutations(places, 2) if _lies_on(places[b], places[a])]
    for one, other in pairs:
        if one in groups and groups.get(other) == [other]:
            groups[one] += groups.pop(other)
    # Only a line that is left joins through a neighbour, or a long chain would pass for one line.
    for one, other in pairs:
        if groups.get(other) == [other]:
            next(each for each in groups.values() if one in each).extend(groups.pop(other))
    notes = [f"{listed(names)} lie on top of each other." for names in groups.values() if names[1:]]
    return notes + ([f"Partly or wholly outside the axes: {listed(outside)}."] if outside else [])


def _on_axes(axes: Axes, points: Any) -> Floats:
    """As shares of the axes' width and height."""
    axes.autoscale_view()
    return np.asarray((axes.transScale + axes.transLimits).transform(points))


def _lies_on(line: Floats, other: Floats) -> bool:
    """Wherever it is drawn. It may be shorter than the other, have gaps, or have other points."""
    if len(line) == len(other) == 1:
        return np.allclose(line, other, 0, _ALIKE)
    xs = np.union1d(line[:, 0], other[:, 0])
    ours, theirs = (np.interp(xs, x[:, 0], x[:, 1], np.nan, np.nan) for x in (line, other))
    drawn = np.isfinite(ours)
    return bool(drawn.any()) and np.allclose(ours[drawn], theirs[drawn], 0, _ALIKE)
