"""The report's sections in order, and the page made of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from vnoma_opt.reporting import conditions, overview
from vnoma_opt.reporting.answer import answer
from vnoma_opt.reporting.blocks import Section
from vnoma_opt.reporting.canvas import Canvas
from vnoma_opt.reporting.details import details
from vnoma_opt.reporting.failures import failures
from vnoma_opt.reporting.figure import drawing
from vnoma_opt.reporting.kinds import sources
from vnoma_opt.reporting.learning import learning
from vnoma_opt.reporting.limits import limits
from vnoma_opt.reporting.maps import maps
from vnoma_opt.reporting.optimum import optimum
from vnoma_opt.reporting.part import Part, parts_of
from vnoma_opt.reporting.sweeps import sweep
from vnoma_opt.reporting.table_layout import side_by_side
from vnoma_opt.reporting.text import printable
from vnoma_opt.study.names import Distinct, file_stem
from vnoma_opt.study.records import Manifest
from vnoma_opt.study.results import Results


def sections(results: Results) -> tuple[list[Section], tuple[str, ...]]:
    """The sections and any warnings. With several problems, each section comes once for each."""
    parts, canvas = parts_of(results), Canvas.of(results.manifest)
    names = Distinct(), Distinct()
    with drawing(canvas.fonts):
        found = [
            [
                _named(section, part.problem if len(parts) > 1 else "", *names)
                for section in filter(None, _sections_of(part, canvas, results.manifest))
            ]
            for part in parts
        ]
    answers, rest = [each[0] for each in found], [x for each in found for x in each[1:]]
    ending = [failures(parts), conditions.conditions(results)]
    return [*answers, conditions.solvers(parts), *rest, *ending], canvas.fonts.warnings


def html(results: Results, content: list[Section], files: Mapping[str, object]) -> str:
    """`files` are those beside the page, with each SVG as text."""
    templates = Environment(
        loader=PackageLoader("vnoma_opt.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "printable": printable,
        "side_by_side": side_by_side,
        "as_address": lambda svg: "data:image/svg+xml," + quote(svg, safe=" =:/;,()"),
    }
    return templates.get_template("page.html").render(
        results=results, sections=content, files=files
    )


def _sections_of(part: Part, canvas: Canvas, manifest: Manifest) -> Iterator[Section | None]:
    pictures = [overview.gap_bars(part, canvas), overview.gap_against_time(part, canvas)]
    yield replace(answer(part), pictures=pictures)
    yield from (sweep(part, axis, canvas) for axis in part.axes.values())
    yield learning(part, canvas, manifest.curves)
    yield sources(part, canvas)
    yield maps(part, canvas)
    yield limits(part)
    yield optimum(part)
    yield details(part)


def _named(section: Section, problem: str, tables: Distinct, pictures: Distinct) -> Section:
    """So that no two tables or figures share a file."""
    prefix = f"{file_stem(problem)}-" if problem else ""
    return replace(
        section,
        title=f"{section.title}: {problem}" if problem else section.title,
        tables=[replace(each, name=tables(prefix + each.name)) for each in section.tables],
        pictures=[replace(each, name=pictures(prefix + each.name)) for each in section.pictures],
    )
