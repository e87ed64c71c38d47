"""Proven optima and optimality gaps for vehicular edge-computing offloading."""

from vnoma_opt import edge_cloud, noma
from vnoma_opt.core.errors import InputError, ToolkitFault
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.score import Violation
from vnoma_opt.run.bound import Bound, bound
from vnoma_opt.run.catalogue import schema, solvers
from vnoma_opt.run.instances import generate, load, save
from vnoma_opt.run.models import Model, export
from vnoma_opt.run.result import Result
from vnoma_opt.run.solve import check, solve

__version__ = "0.1.0"

__all__ = [
    "Bound",
    "InputError",
    "Instance",
    "Model",
    "Result",
    "ToolkitFault",
    "Violation",
    "bound",
    "check",
    "edge_cloud",
    "export",
    "generate",
    "load",
    "noma",
    "save",
    "schema",
    "solve",
    "solvers",
]
