"""Proofs of `mec` slots, by the exact method."""

from functools import partial

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.mec.evaluate import evaluate
from vnoma_opt.mec.exact import bounds, stages
from vnoma_opt.mec.exact.table import option_index, table_of
from vnoma_opt.mec.shares import filled_in, splits_in_time, too_much
from vnoma_opt.mec.types import LOCAL, Decision, Slot
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import Proof

_NEXT_TO_NOTHING = 1e-12


def start_proof(slot: Slot, gap: float) -> Proof:
    with small_job(stages.is_small(table_of(slot))):
        return Proof(slot, evaluate, too_much(slot) / 2, gap)


def improve(proof: Proof, budget: Budget) -> None:
    stages.solve(proof, table_of(proof.slot), partial(_decide, proof.slot), budget)


def relax_by_newton(proof: Proof, budget: Budget) -> None:
    """Raise the bound to the best that `price_bound` gives, and do no search."""
    bounds.relax(proof, table_of(proof.slot), budget)


def hopeless_tasks(slot: Slot) -> list[int]:
    with small_job(stages.is_small(table_of(slot))):
        return bounds.hopeless_tasks(table_of(slot))


def price_bound(slot: Slot, cpu_prices: Floats, band_prices: Floats, limit_prices: Floats) -> float:
    """A bound from any non-negative prices of each server, each band and a unit of each limit."""
    return bounds.price_bound(
        table_of(slot), np.concatenate([cpu_prices, band_prices]), limit_prices * slot.limit_room
    )


def best_splits(slot: Slot, choice: Ints) -> Floats:
    """The splits that suit these choices at the best prices. They are often the best splits."""
    table = table_of(slot)
    splits = bounds.best_splits(start_proof(slot, 1e-6), table, option_index(table, choice))
    return np.where(choice >= 0, splits, 0.0)


def _decide(slot: Slot, chosen: Ints, splits: Floats, factor: float) -> Decision:
    choice = table_of(slot).options["choice"][chosen]
    splits = splits_in_time(slot, choice, splits, factor)
    choice = np.where((choice >= 0) & (splits < _NEXT_TO_NOTHING), LOCAL, choice)
    return filled_in(slot, Decision.of(choice, splits), factor)[0]
