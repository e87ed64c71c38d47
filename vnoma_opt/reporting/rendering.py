"""From a study's results to the page, its tables and its figures, drawn on several cores."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import cloudpickle

from vnoma_opt.parallel.pool import TOOLKIT, Pool, on_this_machine
from vnoma_opt.parallel.serve import start_clock
from vnoma_opt.reporting import latex
from vnoma_opt.reporting.folder import DOCUMENT, PAGE
from vnoma_opt.study.results import Results

_MOST_WORKERS = 4


def report_files(
    results: Results, jobs: int, beside: Mapping[str, bytes]
) -> tuple[dict[str, bytes], tuple[str, ...]]:
    """The page, which links to the files `beside` it, and LaTeX, SVG and PDF. Then any warnings."""
    jobs = min(jobs, _MOST_WORKERS)
    with on_this_machine(jobs) if jobs > 1 else nullcontext() as scheduler:
        if scheduler:  # the workers load matplotlib while this process does
            for _ in range(jobs):
                scheduler.submit(partial(_draw_in_worker, "", None))
        from vnoma_opt.reporting import figure, page

        sections, warnings = page.sections(results)
        figures = {each.name: each.figure for section in sections for each in section.pictures}
        if scheduler:
            waiting = (
                partial(_draw_in_worker, n, cloudpickle.dumps(f)) for n, f in figures.items()
            )
            drawn = dict(filter(None, scheduler.results(waiting)))
        else:
            drawn = {name: figure.svg_and_pdf(each) for name, each in figures.items()}
    texts = {f"tables/{t.name}.tex": latex.table(t) for section in sections for t in section.tables}
    texts[DOCUMENT] = latex.document(results.manifest.title, sections, list(texts.values()))
    texts |= {f"figures/{name}.svg": drawn[name][0] for name in figures}
    warned = replace(results, warnings=(*results.warnings, *warnings))
    texts[PAGE] = page.html(warned, sections, {**beside, **texts})
    pdfs = {f"figures/{name}.pdf": drawn[name][1] for name in figures}
    return pdfs | {name: text.encode(errors="replace") for name, text in texts.items()}, warnings


def _draw_in_worker(name: str, figure: bytes | None, pool: Pool) -> tuple[str, tuple[str, bytes]]:
    return name, pool.call(TOOLKIT, _draw, figure)


def _draw(figure: bytes | None) -> tuple[str, bytes]:
    from vnoma_opt.reporting.figure import svg_and_pdf

    start_clock(math.inf)
    return svg_and_pdf(cloudpickle.loads(figure)) if figure else ("", b"")
