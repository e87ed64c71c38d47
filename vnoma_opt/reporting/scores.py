"""The scores that a sweep shows, for a run and for the best decisions of its instance."""

from collections.abc import Callable
from dataclasses import dataclass

from vnoma_opt.api.verdict import finite
from vnoma_opt.core.score import relative_gap
from vnoma_opt.reporting.part import Part, Value, gap_of
from vnoma_opt.study.records import RunRecord
from vnoma_opt.study.results import Reference


@dataclass(frozen=True)
class Score:
    name: str
    label: Callable[[Part], str]
    of_row: Value
    of_best: Callable[[Part, Reference], float | None]
    of_bound: Callable[[Reference], float | None] | None = None
    """The other end of the range in which an unproven optimum lies."""
    if_failed: str = "are left out"
    """What becomes of failed runs in a mean."""
    is_share: bool = False


def _measure(record: RunRecord | None, name: str) -> float | None:
    return finite(getattr(record.measures, name)) if record and record.measures else None


def _ratio(value: float | None, base: float | None) -> float | None:
    return value / base if value is not None and base else None


def _best_saving(part: Part, each: Reference) -> float | None:
    idle, cost, bound = each.baseline_cost, part.best_known(each), each.verdict.bound
    if idle is None or cost is None or bound is None:
        return None
    return _ratio(idle - cost, idle - bound)


def _best_gap(part: Part, each: Reference) -> float | None:
    cost, bound = map(each.case.objective.of, (part.best_known(each), each.verdict.bound))
    if cost is None:
        return None
    return 0.0 if bound is None or part.is_proven(each) else relative_gap(cost, bound)


COST = Score(
    "cost",
    lambda part: part.with_unit(part.noun),
    lambda row: row.objective if row.feasible else None,
    Part.best_known,
    lambda each: each.verdict.bound,
)
GAP = Score(
    "gap",
    lambda part: f"Gap to {part.target}",
    gap_of,
    _best_gap,
    if_failed="count as a gap of 100%",
    is_share=True,
)
SAVING = Score(
    "saving",
    lambda _: "Share of the possible saving",
    lambda row: row.saving_share,
    _best_saving,
    if_failed="count as no saving",
    is_share=True,
)
OTHERS = (
    Score(
        "relative-cost",
        lambda _: "Cost / cost of all local",
        lambda row: _ratio(COST.of_row(row), row.reference.baseline_cost),
        lambda part, each: _ratio(part.best_known(each), each.baseline_cost),
        lambda each: _ratio(each.verdict.bound, each.baseline_cost),
    ),
    Score(
        "delay",
        lambda _: "Mean delay (s)",
        lambda row: row.mean_delay_s if row.feasible else None,
        lambda part, each: _measure(part.best_run(each), "mean_delay_s"),
    ),
    Score(
        "reward",
        lambda _: "Reward per slot",
        lambda row: row.reward,
        lambda part, each: _measure(part.best_run(each), "reward"),
        if_failed="count with their penalties, if they made decisions",
    ),
    Score(
        "relative-reward",
        lambda _: "Reward / reward of all local",
        lambda row: _ratio(row.reward, _measure(row.reference.baseline, "reward")),
        lambda part, each: _ratio(
            _measure(part.best_run(each), "reward"), _measure(each.baseline, "reward")
        ),
        if_failed="count with their penalties, if they made decisions",
    ),
)
