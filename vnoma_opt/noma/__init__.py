"""Cache-assisted NOMA offloading."""

from vnoma_opt.noma.action_transform import action_size, transform
from vnoma_opt.noma.evaluate import evaluate
from vnoma_opt.noma.instance import Decision, Network, Slot
from vnoma_opt.noma.instance_file import from_arrays
from vnoma_opt.noma.repair import repair

__all__ = [
    "Decision",
    "Network",
    "Slot",
    "action_size",
    "evaluate",
    "from_arrays",
    "repair",
    "transform",
]
