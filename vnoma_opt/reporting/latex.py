"""Tables, and a document of all tables and figures, for pdflatex and the IEEEtran class."""

from collections.abc import Iterator, Sequence

from vnoma_opt.reporting.blocks import Cell, Picture, Section, Table
from vnoma_opt.reporting.latex_text import CJK_COMMAND, escaped, for_latex
from vnoma_opt.reporting.table_layout import (
    COLUMN_PT,
    PADDING_PT,
    PAGE_PT,
    Layout,
    layout,
    side_by_side,
    wrapped,
)
from vnoma_opt.reporting.text import printable

_LINES_ON_A_PAGE = 60


def table(whole: Table) -> str:
    """One float with its caption and notes, or several if the table outgrows a page."""
    floats: list[str] = []
    for part in side_by_side(whole):
        shape = layout(part)
        for rows in _pages(part, shape):
            caption = f"\\caption{{{for_latex(whole.caption)}{' (continued)' * bool(floats)}}}"
            label = "" if floats else f"\\label{{tab:{whole.name}}}"
            floats.append(_float(part, shape, rows, caption + label))
    text = "".join(floats)
    return "% Needs \\usepackage{booktabs}.\n" + CJK_COMMAND * ("\\cjktext" in text) + text


def document(title: str, sections: Sequence[Section], tables: Sequence[str]) -> str:
    """Every figure and table as a paper would include it. `tables` are their files' texts."""
    body = (
        f"\\title{{{for_latex(title)}}}\n\\author{{}}\n\\maketitle\n{for_latex(sections[0].lead)}\n"
    )
    for section in sections:
        body += f"\n% {printable(section.title)}\n{''.join(map(_figure, section.pictures))}"
        body += "".join(f"\\input{{tables/{each.name}}}\n" for each in section.tables)
    floats = sum(each.count("\\caption{") for each in (body, *tables))
    has_cjk = any("\\cjktext" in each for each in (body, *tables))
    return (
        "% Compile this with pdflatex, and copy from it into your paper.\n"
        "\\documentclass[journal]{IEEEtran}\n\\usepackage{booktabs,graphicx}\n"
        + f"{CJK_COMMAND}\\usepackage{{CJKutf8}}\n" * has_cjk
        # All floats wait for the first page, and each is a dead cycle of LaTeX's output routine.
        + f"\\extrafloats{{{floats}}}\\advance\\maxdeadcycles by {2 * floats}\n"
        + f"\\begin{{document}}\n{body}\\end{{document}}\n"
    )


def _notes(part: Table) -> str:
    return " ".join([*part.warnings, *part.notes])


def _pages(part: Table, shape: Layout) -> Iterator[list[list[Cell]]]:
    notes = len(wrapped(_notes(part), PAGE_PT if shape.wide else COLUMN_PT))
    rows, used = list[list[Cell]](), notes
    for row in part.rows:
        texts = zip(row, shape.widths, shape.wraps, strict=True)
        height = max(len(wrapped(cell.text, width)) if wraps else 1 for cell, width, wraps in texts)
        height += any(cell.below for cell in row)
        if rows and used + height > _LINES_ON_A_PAGE:
            yield rows
            rows, used = [], notes
        rows.append(row)
        used += height
    yield rows


def _float(part: Table, shape: Layout, rows: list[list[Cell]], caption: str) -> str:
    sides = ["l" if at < part.text_columns else "r" for at in range(len(shape.widths))]
    columns = "".join(
        f"p{{{int(width)}pt}}" if wraps else side
        for side, width, wraps in zip(sides, shape.widths, shape.wraps, strict=True)
    )
    lines = [f"\\begin{{tabular}}{{@{{}}{columns}@{{}}}}", "\\toprule"]
    if part.over:
        first, last = part.text_columns + 1, len(sides)
        over = _stacked(part.over, sum(shape.widths[first - 1 :]) + shape.spare, "c")
        lines.append(f"{'& ' * (first - 1)}\\multicolumn{{{last - first + 1}}}{{c@{{}}}}{{{over}}}")
        lines[-1] += f" \\\\ \\cmidrule{{{first}-{last}}}"
    headings = map(_stacked, part.headings, shape.widths, sides)
    lines += [" & ".join(headings) + " \\\\", "\\midrule"]
    end = " \\tabularnewline" if shape.wraps[-1] else " \\\\"
    for row in rows:
        cells = zip(row, shape.wraps, strict=True)
        lines.append(" & ".join("\\raggedright " * w + for_latex(x.text) for x, w in cells) + end)
        if any(cell.below for cell in row):
            small = (cell.below and f"\\scriptsize {for_latex(cell.below)}" for cell in row)
            lines.append(" & ".join(small) + " \\\\[1pt]")
    lines += ["\\bottomrule", "\\end{tabular}"]
    if notes := _notes(part):
        lines.append(f"\\par\\smallskip\\raggedright\\scriptsize {for_latex(notes)}")
    kind = "table*" if shape.wide else "table"
    head = f"\\centering\\footnotesize\\setlength{{\\tabcolsep}}{{{PADDING_PT}pt}}"
    return "\n".join([f"\\begin{{{kind}}}[!tp]", caption, head, *lines, f"\\end{{{kind}}}\n"])


def _stacked(heading: str, width: float, side: str) -> str:
    lines = list(map(escaped, wrapped(heading, width + 0.01)))
    stack = "\\\\".join(lines)
    return (
        f"\\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stack}\\end{{tabular}}" if lines[1:] else stack
    )


def _figure(picture: Picture) -> str:
    width_pt = 72 * float(picture.figure.get_figwidth())
    kind, room_pt = ("figure", COLUMN_PT) if width_pt <= COLUMN_PT else ("figure*", PAGE_PT)
    size = "[width=\\linewidth]" * (width_pt >= room_pt)
    return (
        f"\\begin{{{kind}}}[!tp]\n\\centering\n"
        f"\\includegraphics{size}{{figures/{picture.name}.pdf}}\n"
        f"\\caption{{{for_latex(picture.caption)}}}\\label{{fig:{picture.name}}}\n\\end{{{kind}}}\n"
    )
