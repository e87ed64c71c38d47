"""From a run to its record: the evaluator's verdict, what explains it, or why it failed."""

import os
import platform
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import vnoma_opt
from vnoma_opt.api.instances import problem_of
from vnoma_opt.api.result import bound_source, evaluate, infeasibility, outcomes, violations
from vnoma_opt.api.runner import Run
from vnoma_opt.api.solutions import slot_rewards
from vnoma_opt.api.verdict import Outcome
from vnoma_opt.core.arrays import sum_by
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.problem import IDLE
from vnoma_opt.core.score import Score
from vnoma_opt.parallel.worker import CallFailed
from vnoma_opt.study.records import Failure, Measures, RunRecord, Sketch

_SLOTS_TO_SEE_A_COLLAPSE = 3
_LIBRARIES = ("numpy", "scipy", "highspy", "pyomo", "cvxpy", "clarabel", "torch")
_LONGEST_MESSAGE = 500
_LONGEST_TRACEBACK = 6000
_FOLDERS = re.compile(
    r"""(?<=")(?:[A-Za-z]:|\\\\|/)[^"\n]*[/\\](?=[^"\n]*")"""  # between quotes of either kind
    r"""|(?<=')(?:[A-Za-z]:|\\\\|/)(?:\\'|[^'\n])*[/\\](?=[^'\n]+')"""
    r"""|(?<!\w)(?:[A-Za-z]:[/\\]+|\\\\+)(?:[^/\\:*?"<>|\n]+[/\\]+)+"""  # Windows allows spaces
    r"|(?<![\w./:)\]])(?:[/\\]+[\w.@+' -]*[\w.@+-])+[/\\]+(?=[\w.])"
)


def record_of(instance: Instance[Any], run: Run) -> RunRecord:
    scores = evaluate(instance, run.answers)
    decided = [score for score in scores if score]
    return RunRecord(
        machine=this_machine(),
        outcomes=outcomes(run.answers, scores),
        message=infeasibility(instance, [answer.bound for answer in run.answers]),
        seconds=None if np.isnan(run.seconds) else run.seconds,
        repaired_slots=len(run.before_repair or ()),
        raw_decisions_seen=run.before_repair is not None,
        bound_source=bound_source(run.answers),
        measures=_measure(instance, run, decided) if len(decided) == len(scores) else None,
    )


def failed(instance: Instance[Any], failure: Failure) -> RunRecord:
    blank = [Outcome()] * len(instance.slots)
    return RunRecord(machine=this_machine(), outcomes=blank, failure=failure)


def failure_of(error: CallFailed) -> Failure:
    message, traceback = map(_without_folders, (error.message, error.traceback or ""))
    return Failure(
        error.status, message[:_LONGEST_MESSAGE], traceback[-_LONGEST_TRACEBACK:] or None
    )


def _without_folders(text: str) -> str:
    """Folders differ between machines and hold the user's name, and reports get published."""
    if any(parts := re.split(r"[/\\]", str(Path.home()))):
        # In any spelling: `repr` doubles backslashes and may escape an apostrophe.
        home = r"[/\\]+".join(re.escape(part).replace("'", r"\\?'") for part in parts)
        text = re.sub(rf"(?i)(?<![\w.]){home}(?!\w)", "/home", text)
    return _FOLDERS.sub("", text).encode(errors="replace").decode()


@cache
def this_machine() -> str:
    """No host or user name: reports get published."""
    found = ((name, next(iter(metadata.distributions(name=name)), None)) for name in _LIBRARIES)
    versions = "".join(f", {name} {each.version}" for name, each in found if each)
    return (
        f"{_processor()}, {os.cpu_count()} cores, {platform.system()}; "
        f"vnoma-opt {vnoma_opt.__version__}, Python {platform.python_version()}{versions}"
    )


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()


def _measure(instance: Instance[Any], run: Run, scores: Sequence[Score]) -> Measures:
    problem, slots = problem_of(instance), instance.slots
    report_spec = problem.report_spec
    decisions = [answer.decision for answer in run.answers]
    raw = [
        (run.before_repair or {}).get(index, decision) for index, decision in enumerate(decisions)
    ]
    places = list(map(report_spec.place, slots, decisions))
    kind = np.concatenate([kinds for kinds, _ in places])
    # A dropped task has no delay, and must not count as one of 0 s.
    not_run = [IDLE, *(n for n, name in enumerate(report_spec.kinds) if name == "dropped")]
    cost = np.concatenate([score.task_cost for score in scores])
    delay_s = np.concatenate([score.task_seconds for score in scores])[~np.isin(kind, not_run)]
    broken = Counter(each.constraint for each in violations(instance, scores))
    raw_places = list(map(report_spec.place, slots, raw)) if run.before_repair else places
    return Measures(
        deadline_misses=broken[report_spec.deadline],
        mean_delay_s=float(delay_s.mean()) if len(delay_s) else 0.0,
        reward=float(np.mean(slot_rewards(problem, slots, raw))),
        violations=dict(broken),
        tasks_by_kind=sum_by(kind, 1.0, len(report_spec.kinds)).astype(int).tolist(),
        cost_by_kind=sum_by(kind, cost, len(report_spec.kinds)).tolist(),
        one_action=problem.has_tasks
        and len(slots) >= _SLOTS_TO_SEE_A_COLLAPSE
        and len({(kinds.tobytes(), sites.tobytes()) for kinds, sites in raw_places}) == 1,
        sketch=Sketch(places[0][0].tolist(), places[0][1].tolist()),
    )
