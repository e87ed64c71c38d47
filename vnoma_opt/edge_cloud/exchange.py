"""Improving a placement by moving one task or swapping two, judged without its deadlines."""

import numpy as np

from vnoma_opt.core.arrays import Ints, sum_by
from vnoma_opt.core.budget import Budget
from vnoma_opt.edge_cloud.workload import Workload

_PARTNERS = 1024


def exchanged(work: Workload, server: Ints, budget: Budget) -> Ints:
    """Repeat the best exchanges until none saves anything. A server costs its load squared."""
    server, tasks = server.copy(), np.arange(len(server))
    wire, load = work.wire_j[0], np.sqrt(work.server_power_w * work.run_s)[0]
    rng = np.random.default_rng(0)
    while not budget.spent:
        own = load[tasks, server]
        total = sum_by(server, own, work.servers)
        detour = wire - wire[tasks, server, None]
        left = total[server] - own
        move = detour + load * (2 * total + load) - (own * (2 * left + own))[:, None]
        move[tasks, server] = np.inf

        # A swap is both moves, each made into a server that the other task has left.
        some = np.sort(rng.permutation(tasks)[:_PARTNERS])
        into = move[some][:, server[some]] - 2 * load[some][:, server[some]] * own[some]
        swap = into + into.T
        gains = np.concatenate([move.min(axis=1), swap.min(axis=1)])
        touched: set[int] = set()
        for index in np.argsort(gains)[: (gains < -1e-9 * (total @ total)).sum()].tolist():
            if index < len(tasks):
                moves = {index: int(move[index].argmin())}
            else:
                first, second = some[index - len(tasks)], some[swap[index - len(tasks)].argmin()]
                moves = {first: server[second], second: server[first]}
            involved = {*moves.values(), *server[list(moves)]}
            if not touched & involved:  # the savings of exchanges on other servers add up
                touched |= involved
                server[list(moves)] = list(moves.values())
        if not touched:
            break
    return server
