"""Cache-assisted NOMA offloading."""

from vnoma_opt.noma.evaluate import evaluate
from vnoma_opt.noma.instance import Decision, Network, Slot
from vnoma_opt.noma.instance_file import from_arrays
from vnoma_opt.noma.repair import repair

__all__ = ["Decision", "Network", "Slot", "evaluate", "from_arrays", "repair"]
