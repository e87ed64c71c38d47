"""A set of rows of one problem, and the scores that compare its solvers."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, TypeVar

from vnoma_opt.api.instances import PROBLEMS
from vnoma_opt.core.problem import Problem
from vnoma_opt.reporting.settings import Setting
from vnoma_opt.study.config import Style
from vnoma_opt.study.records import CaseInfo, RunRecord
from vnoma_opt.study.results import Reference, Results, Row
from vnoma_opt.study.statistics import Estimate, estimate, samples

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
Value = Callable[[Row], float | None]


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def average(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def solvable(rows: Iterable[Row]) -> list[Row]:
    """No solver is blamed for an instance that is proven to have no feasible decision."""
    return [row for row in rows if row.reference.verdict.status != "infeasible"]


def feasible(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.feasible]


def gap_of(row: Row) -> float | None:
    return row.reported_gap if solvable([row]) else None


@dataclass(frozen=True)
class Part:
    rows: Sequence[Row]
    """With each solver under the label that the style gives it."""
    style: Style = field(default_factory=Style)

    def split(self, key: Callable[[Row], Key]) -> dict[Key, "Part"]:
        return {name: Part(rows, self.style) for name, rows in grouped(self.rows, key).items()}

    @property
    def problem(self) -> str:
        return self.rows[0].problem

    @property
    def case(self) -> CaseInfo:
        """Any one, for what all cases of a problem share."""
        return self.rows[0].reference.case

    @property
    def built_in(self) -> Problem[Any, Any] | None:
        """The problem or a variant's base. A user's own problem is not loaded for a report."""
        case = self.case
        return None if case.own and not case.base else PROBLEMS[case.base or case.problem]

    @cached_property
    def unbounded(self) -> bool:
        return self.case.own and all(
            bound is None for each in self.references for bound in each.verdict.slot_bounds
        )

    @cached_property
    def proven(self) -> bool:
        return all(map(self.is_proven, self.references))

    def is_proven(self, reference: Reference) -> bool:
        return any(row.optimum_proven for row in self.by_instance[reference])

    @property
    def best(self) -> str:
        """The name of the best decisions, which are an optimum only if that is proven."""
        if not self.proven:
            return "best known"
        usual = "hindsight optimum" if self.case.objective.hindsight else "optimum"
        return self.style.labels.get("optimum", usual)

    @property
    def target(self) -> str:
        """What the gaps are measured to."""
        return f"the {self.best}" if self.proven or self.unbounded else "the bound"

    @property
    def noun(self) -> str:
        return self.style.labels.get("cost", self.case.objective.noun.title())

    def with_unit(self, words: str) -> str:
        unit = self.case.objective.unit
        return f"{words} ({unit})" if unit and not words.endswith(f"({unit})") else words

    @cached_property
    def axes(self) -> dict[str, Setting]:
        values = {name: [x.case.point[name] for x in self.references] for name in self.case.point}
        return {
            name: Setting.of(name, each, self.style, self.case.units.get(name, ""))
            for name, each in values.items()
        }

    def point_name(self, case: CaseInfo) -> str:
        return ", ".join(axis.named(case.point[name]) for name, axis in self.axes.items())

    @cached_property
    def references(self) -> list[Reference]:
        return list(self.by_instance)

    @cached_property
    def by_instance(self) -> dict[Reference, list[Row]]:
        return grouped(self.rows, lambda row: row.reference)

    @cached_property
    def ranked(self) -> dict[str, list[Row]]:
        """The nearest to the optimum first."""
        groups = grouped(self.rows, lambda row: row.solver).items()
        gaps = {solver: average(map(gap_of, rows)) for solver, rows in groups}
        return dict(sorted(groups, key=lambda each: (gaps[each[0]] is None, gaps[each[0]])))

    @cached_property
    def by_solver(self) -> dict[str, list[Row]]:
        """In the style's order, then the user's solvers, and then the rest as they rank."""
        order = self.style.order

        def place(solver: str) -> tuple[int, bool]:
            config = self.ranked[solver][0].config
            return [*order, config.label].index(config.label), config.built_in

        return {solver: self.ranked[solver] for solver in sorted(self.ranked, key=place)}

    @cached_property
    def users(self) -> list[str]:
        return [solver for solver, rows in self.by_solver.items() if not rows[0].config.built_in]

    def best_known(self, reference: Reference) -> float | None:
        costs = (row.best_known for row in self.by_instance[reference])
        best = min if reference.case.objective.sign > 0 else max
        return best((cost for cost in costs if cost is not None), default=None)

    def best_run(self, reference: Reference) -> RunRecord | None:
        """The reference solve or, where that proved nothing, the cheapest feasible run."""
        runs = [reference.exact]
        if not reference.proven:
            runs += [row.record for row in self.by_instance[reference]]
        whole = [run for run in runs if all(each.feasible for each in run.outcomes)]
        return min(whole, key=lambda run: sum(x.cost or 0 for x in run.outcomes), default=None)

    def mean(self, solver: str, value: Value) -> Estimate | None:
        return estimate(samples(solvable(self.ranked.get(solver, ())), value))


def labelled(results: Results) -> list[Row]:
    labels = results.manifest.style.labels
    return [
        replace(row, solver=labels[row.solver]) if row.solver in labels else row
        for row in results.rows
    ]


def parts_of(results: Results) -> list[Part]:
    whole = Part(labelled(results), results.manifest.style)
    return list(whole.split(lambda row: row.problem).values())
