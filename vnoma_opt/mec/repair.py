"""Mending a violated `mec` decision. It can fail if some task must take a link."""

from vnoma_opt.mec.evaluate import evaluate, in_force
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.types import Decision, Slot


def repair(slot: Slot, decision: Decision) -> Decision:
    """Mend a violated decision: choose the clocks, powers and shares again, and then move tasks.

    Each task in turn keeps its choice and split if they still fit. Otherwise it takes the option
    that adds least to the cost, among those that fit. Values that are left out are filled in.

    Args:
        slot: The slot that the decision is for.
        decision: Any decision. It is not changed.

    Returns:
        A mended copy. The decision itself is returned if it is feasible or cannot be mended.
    """
    from vnoma_opt.mec.plan import inserted  # these are slow to import
    from vnoma_opt.mec.shares import complete

    if evaluate(slot, decision).feasible:
        return decision
    split = in_force(slot, decision).split
    mended = complete(slot, Decision.of(decision.choice, split))
    if not evaluate(slot, mended).feasible:
        options = Options.of(slot)
        wanted = options.choice == decision.choice[options.task]
        mended = inserted(options, wanted, split).decision()
    return mended if evaluate(slot, mended).feasible else decision
