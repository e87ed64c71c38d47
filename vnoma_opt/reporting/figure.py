"""A figure that keeps its fonts and settings wherever it is shown or saved."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager, style
from matplotlib.figure import Figure

from vnoma_opt.core.errors import unknown
from vnoma_opt.reporting.text import printable

_USUAL_FONT = "STIXGeneral"
"""It comes with matplotlib, and matches the Times of IEEE's text."""
_SETTINGS = {
    "font.serif": [_USUAL_FONT, "Times New Roman", "Times", "Liberation Serif"],  # for browsers
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "figure.constrained_layout.w_pad": 0.07,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.hinting": "none",  # so that the layout measures text as the PDF sets it
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "ps.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "vnoma-opt",
}
_GOOD_FOR_CHINESE = re.compile(r"simsun|songti|msyh|simhei|wqy|droid|noto.*cjk", re.IGNORECASE)


@dataclass(frozen=True)
class Fonts:
    """The study's font, and others for the characters that it lacks."""

    size: float = 9.0
    families: tuple[str, ...] = ("serif",)
    files: tuple[str, ...] = ()
    """Those that matplotlib's own list may lack, since it is made only once."""
    warnings: tuple[str, ...] = ()

    @classmethod
    def for_text(cls, text: str, name: str | None, size: float) -> "Fonts":
        families, files, notes = ["serif"], list[str](), []
        lacking = _lacking(font_manager.findfont(_USUAL_FONT), set(printable(text)))
        installed = _installed() if name or lacking else []
        if chosen := [path for family, path in installed if family.lower() == (name or "").lower()]:
            families.insert(0, font_manager.get_font(chosen[0]).family_name)
            files, lacking = chosen, _lacking(chosen[0], lacking)
        elif name:
            known = sorted({family for family, _ in installed})
            notes.append(f"The figures have their usual font. {unknown('font', name, known)}")
        for family, path in installed:
            if lacking and (still := _lacking(path, lacking)) != lacking:
                families, files, lacking = [*families, family], [*files, path], still
        if lacking:
            notes.append(
                f"No font on this computer has {' '.join(sorted(lacking))}, so the PDF figures "
                "show boxes there. Install one that has, such as WenQuanYi Micro Hei for Chinese "
                "(fonts-wqy-microhei on Debian and Ubuntu), and run `vnoma-opt report` again."
            )
        return cls(size, tuple(families), tuple(files), tuple(notes))


def _installed() -> list[tuple[str, str]]:
    """Each font's family and file. TrueType comes first, since PDFs embed it best."""
    own = Path(mpl.get_data_path()).glob("fonts/ttf/*.ttf")
    found = []
    for path in [*map(Path, font_manager.findSystemFonts()), *own]:
        with suppress(OSError, RuntimeError):  # a file that FreeType cannot draw from
            font = font_manager.get_font(path)
            # "Last Resort" has a box for every character.
            if font.scalable and "lastresort" not in font.family_name.replace(" ", "").lower():
                plain = font.style_name in ("Regular", "Book", "Roman")
                rank = not plain, path.suffix == ".otf", not _GOOD_FOR_CHINESE.search(path.name)
                found.append((rank, font.family_name, str(path)))
    return [(family, path) for _, family, path in sorted(found)]


def _lacking(path: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(path)
    return {each for each in characters if not font.get_char_index(ord(each))}


@contextmanager
def drawing(fonts: Fonts = Fonts()) -> Iterator[None]:
    """The user's own matplotlibrc has no say, and is left as it was."""
    for path in set(fonts.files) - {each.fname for each in font_manager.fontManager.ttflist}:
        font_manager.fontManager.addfont(path)
    settings: Any = _SETTINGS | {"font.size": fonts.size, "font.family": list(fonts.families)}
    with style.context("default"), mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # `Fonts` says so once
        yield


class PaperFigure(Figure):
    """Matplotlib reads some settings only when it saves, such as how to embed fonts."""

    fonts = Fonts()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with drawing(self.fonts):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """A notebook shows a plain `Figure` only once pyplot has been used."""
        self.savefig(png := io.BytesIO(), format="png", dpi=260)
        return png.getvalue(), {"width": round(130 * self.get_figwidth())}


def svg_and_pdf(figure: PaperFigure) -> tuple[str, bytes]:
    svg, pdf = io.StringIO(), io.BytesIO()
    with drawing(figure.fonts):
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)  # with any engine, each save draws the figure twice
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(svg, format="svg", metadata=unsigned)
    text = _smaller(svg.getvalue())
    if figure.fonts.families[0] == "serif":  # a browser without Times would take a larger font
        text = text.replace("</style>", "text{font-size-adjust: 0.44 !important}</style>", 1)
    return text, pdf.getvalue()


def _smaller(svg: str) -> str:
    def tidy(tag: re.Match[str]) -> str:
        return re.sub(r"(\.\d{3})\d+", r"\1", re.sub(r"\s+", " ", tag[0]))

    return re.sub(r"<[^>]*>(?:\n *)?", tidy, svg[svg.index("<svg") :])
