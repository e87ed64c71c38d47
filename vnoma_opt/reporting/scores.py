"""The scores that are drawn along a sweep, for a solver's run and for the optimum."""

from collections.abc import Callable
from dataclasses import dataclass

from vnoma_opt.reporting.answer import GAP, SAVING
from vnoma_opt.reporting.part import Value
from vnoma_opt.run.verdict import finite
from vnoma_opt.study.records import RunRecord
from vnoma_opt.study.rows import Reference


@dataclass(frozen=True)
class Score:
    name: str
    label: str
    of_row: Value
    of_optimum: Callable[[Reference], float | None]
    """For the exact solve's own decision."""
    of_bound: Callable[[Reference], float | None] | None = None
    """The other end of the range in which an unproven optimum lies."""
    only_comparable: bool = False
    is_share: bool = False


def _measure(record: RunRecord | None, name: str) -> float | None:
    return finite(getattr(record.measures, name)) if record and record.measures else None


def _ratio(value: float | None, base: float | None) -> float | None:
    return value / base if value is not None and base else None


def _saving(each: Reference) -> float | None:
    idle, cost, bound = each.baseline_cost, each.verdict.objective, each.verdict.bound
    return (
        None if idle is None or cost is None or bound is None else _ratio(idle - cost, idle - bound)
    )


SAVING_SCORE = Score(
    "saving", "Share of the possible saving", SAVING, _saving, lambda _: 1.0, is_share=True
)
COST_SCORE = Score(
    "cost",
    "Cost (J)",
    lambda row: row.objective,
    lambda each: each.verdict.objective,
    lambda each: each.verdict.bound,
    only_comparable=True,
)
GAP_SCORE = Score(
    "gap", "Gap to the optimum", GAP, lambda r: r.verdict.gap, lambda _: 0.0, is_share=True
)
OTHER_SCORES = (
    Score(
        "relative-cost",
        "Cost / cost of all local",
        lambda row: _ratio(row.objective, row.reference.baseline_cost),
        lambda each: _ratio(each.verdict.objective, each.baseline_cost),
        lambda each: _ratio(each.verdict.bound, each.baseline_cost),
        only_comparable=True,
    ),
    Score(
        "delay",
        "Mean delay (s)",
        lambda row: row.mean_delay_s,
        lambda each: _measure(each.exact, "mean_delay_s"),
        only_comparable=True,
    ),
    Score("reward", "Reward a slot", lambda row: row.reward, lambda r: _measure(r.exact, "reward")),
    Score(
        "relative-reward",
        "Reward / reward of all local",
        lambda row: _ratio(row.reward, _measure(row.reference.baseline, "reward")),
        lambda each: _ratio(_measure(each.exact, "reward"), _measure(each.baseline, "reward")),
    ),
)
