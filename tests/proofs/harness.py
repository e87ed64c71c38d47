"""Proofs and budgets that give a wrong bound nowhere to hide.

`solve` lowers a bound to the cost of the best decision, and the primal heuristics nearly always
find the optimum. So these tests read `Proof.bound` itself, and keep the optimum from the incumbent.
"""

import math
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest.mock import Mock, patch

import numpy as np
import pytest

from vnoma_opt.core.budget import Budget
from vnoma_opt.edge_cloud import problem as edge_cloud
from vnoma_opt.mec import problem as mec
from vnoma_opt.mec.exact.blocks import groupings
from vnoma_opt.noma import problem as noma
from vnoma_opt.optim import compiled
from vnoma_opt.optim.proof import Proof

NOISE = 1e-10
"""The relative error allowed to two computations of one number."""

SMALLEST_CAPS = {
    "noma": {
        "master._ADDED_A_ROUND": 1,
        "branch_and_price._FIRST_LISTED": 1,
        "branch_and_price._FIRST_WORK_NS": 1e4,
        "branch_and_price._WORK_WORTH_A_CUT_NS": 1e4,
        "branch_and_price._FIRST_PACKING_STEPS": 1,
    },
    "mec": {
        "beam_stage._FIRST_WIDTH": 1,
        "relaxation._SETS_A_ROUND": 1,
        "relaxation._FIRST_BLOCK_WORK": 100,
        "relaxation._BLOCK_WORK_A_CALL": 1,
    },
}
"""The caps that widen by themselves, so that a proof still closes."""


@pytest.fixture
def raw_bounds(monkeypatch):
    """For tests through `solve`: make it a fault if lowering a bound hides more than rounding."""
    monkeypatch.setattr("vnoma_opt.api.verdict.CONTRADICTION", 1e-9)


@contextmanager
def patched(problem, values):
    """Replace names of a problem's exact method, given as "module.name"."""
    with ExitStack() as stack:
        for name, value in values.items():
            stack.enter_context(patch(f"vnoma_opt.{problem}.exact.{name}", value))
        yield


@contextmanager
def plain_python():
    """Run compiled functions uncompiled, so that their names can be replaced too."""
    with (
        patch.object(compiled, "_interpreting", Mock(inside_a_call=True)),
        np.errstate(all="ignore"),
    ):
        yield


def switched_off(*_):
    """Stands in for a stage or a heuristic."""


def no_steps(*_):
    """Stands in for a search that takes turns with others."""
    return iter(())


NO_HEURISTICS = {
    "noma": {"incumbent.Incumbent.round": switched_off},
    "mec": {
        "stages.round_root": switched_off,
        "beam_stage.polish": switched_off,
        "branch_and_price.dive": no_steps,
        "stages.neighbourhoods": no_steps,
    },
}


def _grouping(index):
    return lambda *given: groupings(*given)[index:][:1]


MEC_SEARCHES = {
    "beam": {"stages._tree": no_steps},
    "tree on prices": {"stages.beam_searches": no_steps, "stages.groupings": lambda *_: []},
    "tree on blocks": {"stages.beam_searches": no_steps, "stages.groupings": _grouping(0)},
    "tree on other blocks": {"stages.beam_searches": no_steps, "stages.groupings": _grouping(-1)},
}
"""Each search of `mec` and `edge-cloud` on its own. The beam need not close a proof."""
MEC_TREES = [name for name in MEC_SEARCHES if name != "beam"]
MEC_HARD_WAY = SMALLEST_CAPS["mec"] | NO_HEURISTICS["mec"]


@dataclass
class HandicappedProof(Proof):
    """Never keeps a decision that costs less than `withheld_below`."""

    withheld_below: float = 0.0

    def update_incumbent(self, decision):
        score = self.evaluate(self.slot, decision)
        return score if score.cost < self.withheld_below else super().update_incumbent(decision)


def _problem(slot):
    return next(each for each in (noma, edge_cloud, mec) if isinstance(slot, each.Slot))


def start(slot, gap=0.0, incumbent=math.inf, withhold=False):
    """A proof that believes it holds a decision of cost `incumbent`, and may get no better one."""
    proof = HandicappedProof(**vars(_problem(slot).start_proof(slot, gap)))
    if math.isfinite(incumbent):
        proof.decision, proof.cost = "some decision", incumbent
    proof.withheld_below = incumbent if withhold else 0.0
    return proof


def improve(proof, budget=None):
    _problem(proof.slot).improve(proof, budget or ample())
    return proof


@dataclass
class _SetAfter:
    allowed: float
    polls: int = 0

    def is_set(self):
        self.polls += 1
        return self.polls > self.allowed


def ending_after(polls):
    """A budget that ends once it has been polled this often, whatever the clock says."""
    return Budget(math.inf, _SetAfter(polls))


def ample():
    return ending_after(math.inf)


def cut_short(run, offset=0, points=3):
    """Yields `run(budget)` for an ample budget, then for some that end at evenly spread polls."""
    yield run(budget := ample())
    polls = budget.interrupt.polls
    stride = polls // points + 1
    for allowed in range(offset % stride, polls, stride):
        yield run(ending_after(allowed))


def assert_valid(bound, optimum):
    assert bound <= optimum * (1 + NOISE), f"the bound {bound} is above the optimum {optimum}"


def assert_proven(proof, optimum, slack=NOISE):
    """`slack` is for an `optimum` that is known less exactly."""
    assert proof.closed, f"the bound {proof.bound} is short of the cost {proof.cost}"
    assert_valid(proof.bound, optimum * (1 + slack))
    assert proof.cost * (1 - proof.gap - 1e-9) <= optimum * (1 + slack), (proof.cost, optimum)
