"""The general offloading problem `mec`."""

from vnoma_opt.mec.evaluate import evaluate
from vnoma_opt.mec.types import DROP, LOCAL, Decision, Slot

__all__ = ["DROP", "LOCAL", "Decision", "Slot", "evaluate"]
