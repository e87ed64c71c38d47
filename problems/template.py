"""The shortest useful problem: copy it, and put your own model in.

Each device runs its task itself or sends it to a server, whose CPU is limited.
"""

import numpy as np
import pyomo.environ as pyo
from gymnasium import spaces

SENSE = "min"
UNIT = "J"
# Optional: the numbers of a slot that are limits, and how much of each a decision uses.
LIMIT_USE = {"server_hz": lambda slot, decision: slot["cycles"] @ decision["offload"]}


def generate(rng, *, devices=8, server_hz=6e9):
    """One slot. The keyword defaults are the settings, for --set and [sweep]."""
    cycles = rng.uniform(0.5e9, 2e9, devices)
    send_j = rng.uniform(0.1, 1.0, devices)
    return {"cycles": cycles, "local_j": 1e-9 * cycles, "send_j": send_j, "server_hz": server_hz}


def decision_space(slot):
    return spaces.Dict(offload=spaces.MultiBinary(len(slot["cycles"])))


def evaluate(slot, decision):
    """The objective, and each limit's excess, which is at most 0 where the limit holds."""
    offload = decision["offload"]
    energy = np.where(offload, slot["send_j"], slot["local_j"]).sum()
    return energy, {"server": slot["cycles"] @ offload / slot["server_hz"] - 1}


def model(slot):
    """Optional: the same problem in Pyomo, in any units. It proves the optimum."""
    devices = range(len(slot["cycles"]))
    m = pyo.ConcreteModel()
    m.offload = x = pyo.Var(devices, domain=pyo.Binary)
    load_hz = sum(slot["cycles"][i] * x[i] for i in devices)
    m.server = pyo.Constraint(expr=load_hz <= slot["server_hz"])
    m.energy = pyo.Objective(
        expr=sum(slot["send_j"][i] * x[i] + slot["local_j"][i] * (1 - x[i]) for i in devices)
    )
    return m
