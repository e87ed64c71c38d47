"""A study's runs and learning curves as columns, for the CSV files and for pandas."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from vnoma_opt.study.results import Results

Columns = tuple[list[tuple[str, str | None]], list[list[Any]]]
"""Each column's name with its pandas type, if that is not to be inferred, and then the rows."""

_CURVE_FIGURES = ("validation_cost", "reward", "bound")


def of_runs(results: "Results") -> Columns:
    """The fields of `Row`, with a column for each sweep axis in the place of `point`."""
    from vnoma_opt.study.results import Row

    types = {float | None: "float64", int | None: "float64"}
    named = [(each.name, types.get(each.type)) for each in fields(Row) if each.repr]  # type: ignore[arg-type]
    at = named.index(("point", None))
    lines = [[getattr(row, name) for name, _ in named] for row in results.rows]
    for line in lines:
        line[at : at + 1] = line[at].values()
    named[at : at + 1] = [(axis, None) for axis in results.manifest.cases[0].point]
    return named, lines


def of_curves(results: "Results") -> Columns:
    keys = ("solver", "problem", *results.manifest.cases[0].point, "seed", "step")
    named: list[tuple[str, str | None]] = [(name, None) for name in keys]
    named += [*((name, "float64") for name in _CURVE_FIGURES), ("scored", "bool")]
    lines = [
        [
            row.solver,
            row.problem,
            *row.point.values(),
            row.seed,
            step,
            cost,
            reward,
            row.validation_bound,
            step == curve.kept_step,
        ]
        for row in {(row.solver, id(row.curve)): row for row in results.rows}.values()
        if (curve := row.curve)
        for step, cost, reward in zip(curve.steps, curve.validation_cost, curve.reward, strict=True)
    ]
    return named, lines


def frame(named: list[tuple[str, str | None]], lines: list[list[Any]]) -> "pd.DataFrame":
    import pandas as pd

    # A range in a sweep is a list, by which pandas could not group.
    hashable = [[tuple(x) if isinstance(x, list) else x for x in line] for line in lines]
    table = pd.DataFrame(hashable, columns=[name for name, _ in named])
    return table.astype({name: kind for name, kind in named if kind})
