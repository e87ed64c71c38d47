"""`noma` with one vehicle in each step, for DQN. The paper has no such process."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, energy, safe_divide
from vnoma_opt.core.batch import Arrays, SlotBatch, part_of, rows_of
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.core.process import (
    NO_SLOT,
    Observations,
    Outcome,
    Process,
    allowed_or_first,
    features,
    squashed,
)
from vnoma_opt.noma import physics
from vnoma_opt.noma.cpu import with_cpu_by_need
from vnoma_opt.noma.evaluate import transit_seconds
from vnoma_opt.noma.rl.reward import DiscreteOptions, penalty_unit, reward, task_losses
from vnoma_opt.noma.types import NONE, Decision, Slot


@dataclass(frozen=True, eq=False)
class State(Decision):
    """The decision so far, what it uses, and what the actions now mean."""

    slot: Ints  # (B,)
    vehicle: Ints  # (B,)
    paid: Floats  # (B,) the rewards so far
    sending_loss: Floats  # (B,) the uploads' part of the loss so far
    cached_bits: Floats  # (B, I)
    cpu_load: Floats  # (B, I) the share of each station's CPU that its tasks need at least
    senders: Ints  # (B, I)
    users: Ints  # (B, K)
    subchannel_order: Ints  # (B, K)
    mask: Bools  # (B, actions)


class Discrete(Process):
    """Observation: the vehicle's task, how many are left, and what each cache, CPU and subchannel
    has left. `full` adds the vehicle's links, and how weak those of the vehicles to come are.

    Action: 0 runs locally, 1 + i caches at station i, and 1 + I + iK + k uploads to station i on
    subchannel k. Subchannels are counted from the emptiest, and with `full` stations are counted
    from the strongest. A task runs where it is cached or sent. An impossible pick runs locally.

    Reward: what the pick adds to equation 12, the interference it causes included. An episode is
    one slot, and its rewards sum to equation 12 once CPU is split by need.
    """

    kind = "discrete"

    def __init__(self, horizons: Sequence[Sequence[Slot]], options: DiscreteOptions) -> None:
        self.options, self.network = options, horizons[0][0].network
        self.all_slots = SlotBatch([slot for horizon in horizons for slot in horizon])
        self.episodes = len(self.all_slots)
        stations, subchannels = self.network.stations, self.network.subchannels
        self.action_size = 1 + stations + stations * subchannels
        self.task, self.order, self.links, self.cpu_share, self.local_loss, unit, *limits = (
            self.all_slots.table(self._describe)
        )
        self.cache_bits, self.most_users = limits
        self.typical_reward = float(unit.mean()) / 4
        # Vehicles left, size, most cache room, and the emptiest subchannel's users and link.
        most_room = self.task.shape[-1]
        users = most_room + 1 + 3 * stations
        link = [users + subchannels] if options.observation == "full" else []
        self.table_features = (0, 1, most_room, users, *link)

    def _describe(self, slot: Slot) -> Arrays:
        network, vehicles = slot.network, slot.network.vehicles
        deadline_s = slot.deadline_s[..., None, None]
        upload_s = physics.lone_upload_seconds(slot)
        links = squashed(upload_s, deadline_s / 20)
        if self.options.observation == "paper":
            links[:] = 0
        order = links.mean(axis=-1).argsort(axis=-1, kind="stable")
        # The share of a station's CPU that the task needs if cached there, then on each subchannel.
        transit_s = np.concatenate([np.zeros_like(upload_s[..., :1]), upload_s], axis=-1)
        need_hz = physics.least_cpu_hz(slot.cycles[..., None, None], deadline_s, transit_s)
        cpu_share = safe_divide(need_hz, network.station_cpu_hz[:, None] * (1 + TOLERANCE))
        cpu_share[slot.data_bits == 0] = np.inf

        best_link = links.min(axis=(2, 3))
        left = np.arange(vehicles, 0, -1)
        local_s = physics.local_seconds(slot)
        task = [
            np.broadcast_to(left / vehicles, local_s.shape),
            squashed(slot.data_bits**2, slot.data_bits.mean(axis=1, keepdims=True) ** 2),
            best_link,
            best_link[:, ::-1].cumsum(axis=1)[:, ::-1] / left,
            squashed(local_s, slot.deadline_s),
            squashed(physics.local_energy(slot), penalty_unit(slot)[:, None]),
        ]
        late_s = np.maximum(local_s - slot.deadline_s, 0)
        return (
            np.stack(task, axis=-1),
            order,
            np.take_along_axis(links, order[..., None], axis=2),
            cpu_share,
            task_losses(slot, physics.local_energy(slot), late_s, self.options),
            penalty_unit(slot),
            np.tile(network.cache_bits, (len(order), 1)),
            np.full((len(order), 1), network.max_per_subchannel),
        )

    def start(self, episodes: Ints) -> State:
        rows, network = len(episodes), self.network
        return State(
            **vars(Decision.all_local(self.all_slots.batch(episodes))),
            slot=episodes.copy(),
            vehicle=np.zeros(rows, dtype=np.int64),
            paid=np.zeros(rows),
            sending_loss=np.zeros(rows),
            cached_bits=np.zeros((rows, network.stations)),
            cpu_load=np.zeros((rows, network.stations)),
            senders=np.zeros((rows, network.stations), dtype=np.int64),
            users=np.zeros((rows, network.subchannels), dtype=np.int64),
            subchannel_order=np.zeros((rows, network.subchannels), dtype=np.int64),
            mask=np.ones((rows, self.action_size), dtype=bool),
        )

    def observe(self, state: State) -> tuple[Observations, Bools]:
        at = state.slot, np.minimum(state.vehicle, self.network.vehicles - 1)
        row, order, links = np.arange(len(state.slot))[:, None], self.order[at], self.links[at]
        state.subchannel_order[:] = by_use = np.lexsort((links[:, 0], state.users))
        pairs = row[..., None], np.arange(order.shape[1])[:, None], by_use[:, None]
        users = state.users[row, by_use] / self.most_users[state.slot]
        senders = state.senders[row, order] / self.network.subchannels
        cached, capacity = (
            state.cached_bits[row, order],
            self.cache_bits[state.slot[:, None], order],
        )
        data_bits = self.all_slots.stacked["data_bits"][at][:, None]
        cpu_load = state.cpu_load[row, order]
        has_cpu = cpu_load[..., None] + self.cpu_share[at][row, order] <= 1

        can_cache = has_cpu[..., 0] & (cached + data_bits <= capacity)
        can_send = has_cpu[..., 1:][pairs] & (senders < 1)[..., None] & (users < 1)[:, None]
        stations = self.network.stations
        state.mask[:, 1 : 1 + stations] = can_cache
        state.mask[:, 1 + stations :] = can_send.reshape(len(row), -1)
        room = squashed(capacity - cached, data_bits)
        parts = [self.task[at], room.max(axis=1), room, cpu_load, senders, users]
        if self.options.observation == "full":
            parts.append(links[pairs])
        return features(*parts), state.mask.copy()

    def step(self, state: State, actions: Ints, rngs: Sequence[np.random.Generator]) -> Outcome:
        paid = state.paid.copy()
        for row, action in enumerate(allowed_or_first(actions, state.mask).tolist()):
            self._place(state, row, action)
        sent = state.subchannel[np.arange(len(paid)), state.vehicle] != NONE
        state.vehicle[:] += 1
        done = state.vehicle == self.network.vehicles
        if sent.any():
            (loss,) = self.all_slots.apply(self._sending_loss, state.slot, state)
            state.paid[sent] -= (loss - state.sending_loss)[sent]
            state.sending_loss[sent] = loss[sent]
        if done.any():
            closing = self.all_slots.apply(self._close, state.slot[done], rows_of(state, done))
            state.paid[done], state.cpu_hz[done] = closing
        return Outcome(state.paid - paid, done, np.where(done, state.slot, NO_SLOT))

    def _place(self, state: State, row: int, action: int) -> None:
        slot, m = state.slot[row], state.vehicle[row]
        if action == 0:
            state.paid[row] -= self.local_loss[slot, m]
            return
        rank, k = action - 1, NONE
        if rank >= self.network.stations:
            rank, by_use = divmod(rank - self.network.stations, self.network.subchannels)
            k = state.subchannel_order[row, by_use]
        state.station[row, m] = state.executes_at[row, m] = i = self.order[slot, m, rank]
        state.cpu_load[row, i] += self.cpu_share[slot, m, i, k + 1]
        if k == NONE:
            state.cached_at[row, m, i] = True
            state.cached_bits[row, i] += self.all_slots.stacked["data_bits"][slot, m]
        else:
            state.subchannel[row, m] = k
            state.senders[row, i] += 1
            state.users[row, k] += 1

    def _sending_loss(self, slot: Slot, decision: Decision) -> Arrays:
        upload_s, _ = transit_seconds(slot, decision)
        joules = energy(slot.network.tx_power_w, upload_s)
        late_s = np.where(upload_s > slot.deadline_s, np.inf, 0.0)  # no CPU is then set aside
        return (task_losses(slot, joules, late_s, self.options).sum(axis=-1),)

    def _close(self, slot: Slot, decision: Decision) -> Arrays:
        decision = with_cpu_by_need(slot, decision)
        return reward(slot, decision, self.options), decision.cpu_hz

    def decision(self, state: State, row: int) -> Decision:
        return part_of(state, Decision, row)

    def action_for(self, state: State, row: int, decisions: Sequence[Decision]) -> int:
        slot, m = state.slot[row], state.vehicle[row]
        wanted, order = decisions[slot], self.order[slot, m].tolist()
        i, executor, k = wanted.station[m], wanted.executes_at[m], wanted.subchannel[m]
        if executor == NONE:
            return 0
        if k == NONE:
            action = 1 + order.index(executor if wanted.cached_at[m, executor] else i)
        else:
            by_use = state.subchannel_order[row].tolist().index(k)
            action = 1 + len(order) + order.index(i) * self.network.subchannels + by_use
        return action if state.mask[row, action] else 0
