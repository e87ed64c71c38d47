"""The general offloading problem `mec`."""

from vnoma_opt.mec.arrays import from_arrays
from vnoma_opt.mec.evaluate import evaluate
from vnoma_opt.mec.families import FAMILIES, family
from vnoma_opt.mec.repair import repair
from vnoma_opt.mec.types import DROP, LOCAL, Decision, Slot

__all__ = [
    "DROP",
    "FAMILIES",
    "LOCAL",
    "Decision",
    "Slot",
    "evaluate",
    "family",
    "from_arrays",
    "repair",
]
