"""Proven optima and optimality gaps for vehicular edge-computing offloading."""

from vnoma_opt import edge_cloud, mec, noma
from vnoma_opt.api.bench import bench, figures, report
from vnoma_opt.api.catalogue import schema, solvers
from vnoma_opt.api.change import change
from vnoma_opt.api.convert import convert
from vnoma_opt.api.demonstrate import Demonstration, demonstrate
from vnoma_opt.api.explain import explain
from vnoma_opt.api.explanation import Conflict, Explanation, LimitsAt, LimitUse
from vnoma_opt.api.instances import generate, import_roads, load, save
from vnoma_opt.api.models import Model, export
from vnoma_opt.api.online import Online
from vnoma_opt.api.result import Result
from vnoma_opt.api.runner import Repair
from vnoma_opt.api.solutions import reward
from vnoma_opt.api.solve import Bound, bound, check, compare, solve
from vnoma_opt.api.train import train, train_seeds
from vnoma_opt.core.errors import InputError, ToolkitFault
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.score import Violation
from vnoma_opt.learn.policy import Policy, load_policy

__version__ = "0.4.0"

__all__ = [
    "Bound",
    "Conflict",
    "Demonstration",
    "Explanation",
    "InputError",
    "Instance",
    "LimitUse",
    "LimitsAt",
    "Model",
    "Online",
    "Policy",
    "Repair",
    "Result",
    "ToolkitFault",
    "Violation",
    "bench",
    "bound",
    "change",
    "check",
    "compare",
    "convert",
    "demonstrate",
    "edge_cloud",
    "explain",
    "export",
    "figures",
    "generate",
    "import_roads",
    "load",
    "load_policy",
    "mec",
    "noma",
    "report",
    "reward",
    "save",
    "schema",
    "solve",
    "solvers",
    "train",
    "train_seeds",
]
