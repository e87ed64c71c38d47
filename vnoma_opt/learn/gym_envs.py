"""Any decision process as a Gymnasium environment, single or batched."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.batch import arrays_of, rows_of, set_rows
from vnoma_opt.core.errors import InputError, unknown
from vnoma_opt.core.process import NO_SLOT, Observations, Process

Info = dict[str, Any]
Seed = int | np.integer[Any] | None


class Env(gymnasium.Env[Observations, Any]):
    """One episode at a time. `gymnasium.make` returns this, inside Gymnasium's wrappers.

    `info` has `action_mask` if actions are discrete. A step that completes a slot's decision adds
    `slot`, counted over all instances.

    Attributes:
        process: The problem's side of the environment, which has `typical_reward`.
        decision: The raw decision for the slot that was completed last.
    """

    def __init__(self, process: Process) -> None:
        self.process = process
        self.observation_space, self.action_space = _spaces(process)
        self.decision: Any = None
        self._state: Any = None

    def reset(self, *, seed: Seed = None, options: Info | None = None) -> tuple[Observations, Info]:
        """Start an episode.

        Args:
            seed: Seeds the choice of episodes, and any chance within them.
            options: `{"episode": index}` starts that episode, in place of a random one.

        Returns:
            The first observation and `info`.

        Raises:
            InputError: The seed, an option or the episode is not valid.
        """
        _require_known(options, "episode")
        chosen = _chosen_episodes(self.process, options, 1)
        super().reset(seed=_checked_seed(seed))
        self._state = _start(self.process, [self.np_random], chosen)
        return self._observe()

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, Info]:
        """Take one action. A continuous one is clipped to the range 0 to 1.

        Args:
            action: A point of `action_space`.

        Returns:
            The observation, the reward, `terminated`, `truncated` and `info`.

        Raises:
            InputError: The action has the wrong shape, type or value.
            gymnasium.error.ResetNeeded: No episode is running.
        """
        if self._state is None:
            raise ResetNeeded("the episode is over, or has not begun: call reset")
        actions = _checked_actions(self.process, action, self.action_space)[None]
        (reward,), (done,), (slot,) = self.process.step(self._state, actions, [self.np_random])
        observation, info = self._observe()
        if slot != NO_SLOT:
            info["slot"], self.decision = int(slot), self.process.decision(self._state, 0)
        if done:
            self._state = None
        terminated = bool(done and self.process.terminates)
        return observation, float(reward), terminated, bool(done) and not terminated, info

    def action_masks(self) -> Bools | None:
        """Say which actions are possible, under the name that sb3-contrib's learners call.

        Returns:
            One flag for each discrete action, or None if actions are continuous.
        """
        return self._mask

    def _observe(self) -> tuple[Observations, Info]:
        observations, masks = self.process.observe(self._state)
        self._mask = None if masks is None else masks[0]
        return observations[0], {} if masks is None else {"action_mask": masks[0].view(np.int8)}


class BatchedEnv(VectorEnv[Any, Any, Any]):
    """Many episodes in one set of arrays. `gymnasium.make_vec` returns this.

    It gives the results of Gymnasium's `SyncVectorEnv` over as many `Env`s. `info["slot"]` is the
    slot that each row completed, or -1.

    Args:
        process: The problem's side of the environment.
        num_envs: The number of rows.
        autoreset_mode: When a finished row starts again: "NextStep", "SameStep" or "Disabled".

    Raises:
        InputError: `num_envs` or `autoreset_mode` is not valid.
    """

    def __init__(
        self, process: Process, num_envs: int, autoreset_mode: AutoresetMode | str = "NextStep"
    ) -> None:
        modes = [mode.value for mode in AutoresetMode]
        if autoreset_mode not in (*AutoresetMode, *modes):
            raise InputError(unknown("autoreset_mode", str(autoreset_mode), modes))
        if not isinstance(num_envs, int | np.integer) or num_envs < 1:
            raise InputError(f"num_envs: expected a whole number of at least 1, got {num_envs!r}")
        self.process, self.num_envs = process, int(num_envs)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = _spaces(process)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._rngs = [np.random.default_rng() for _ in range(num_envs)]
        self._state = process.start(np.zeros(num_envs, dtype=np.int64))
        self._finished, self._begun = np.zeros(num_envs, dtype=bool), False

    def reset(
        self, *, seed: Seed | Sequence[Seed] = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """Start an episode in every row, or in some.

        Args:
            seed: One seed for each row, or a single one, from which row i gets `seed + i`.
            options: `"reset_mask"` has a flag for each row, and only flagged rows are reset.
                `"episode"` is the episode to start: one index, or one for each row.

        Returns:
            The observations of all rows, and `info`.

        Raises:
            InputError: A seed or an option is not valid.
            gymnasium.error.ResetNeeded: The first reset leaves out some rows.
        """
        _require_known(options, "episode", "reset_mask")
        # Wrappers read the mask after this call, so it must stay in `options`.
        rows = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if rows.shape != (self.num_envs,) or rows.dtype != bool:
            raise InputError(f"reset_mask: expected {self.num_envs} booleans, got {rows!r:.60}")
        if not (self._begun or rows.all()):
            raise ResetNeeded("the first reset must start every row: leave out reset_mask")
        chosen, seeds = _chosen_episodes(self.process, options, self.num_envs), self._seeds(seed)
        for row in np.flatnonzero(rows).tolist():
            if seeds[row] is not None:
                self._rngs[row] = np.random.default_rng(seeds[row])
        self._restart(rows, None if chosen is None else chosen[rows])
        self._begun = True
        return self._observe()

    def step(self, actions: Any) -> tuple[Observations, Floats, Bools, Bools, Info]:
        """Take one action in each row.

        Args:
            actions: A point of `action_space`.

        Returns:
            The observations, the rewards, `terminated`, `truncated` and `info`.

        Raises:
            InputError: The actions have the wrong shape, type or value.
            gymnasium.error.ResetNeeded: A row has no episode, and is not reset automatically.
        """
        waiting = self._finished
        if not self._begun or (self.autoreset_mode == AutoresetMode.DISABLED and waiting.any()):
            raise ResetNeeded("an episode is over, or has not begun: call reset")
        actions = _checked_actions(self.process, actions, self.action_space)
        if waiting.any():
            rewards, done, slots = self._step_rows(~waiting, actions)
            self._restart(waiting)
        else:
            rewards, done, slots = self.process.step(self._state, actions, self._rngs)
        self._finished = done.copy()
        observations, info = self._observe()
        completed = {"slot": slots, "_slot": slots != NO_SLOT}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and done.any():
            final = {"final_obs": observations, "final_info": info | completed}
            self._restart(done)
            observations, info = self._observe()
            info |= final | {"_final_obs": done, "_final_info": done}
        terminated = done & self.process.terminates
        return observations, rewards, terminated, done ^ terminated, info | completed

    def state(self) -> Info:
        """Everything that a step changes, for a training's checkpoint."""
        return {"rngs": self._rngs, "finished": self._finished, **arrays_of(self._state)}

    def _step_rows(self, rows: Bools, actions: NDArray[Any]) -> tuple[Floats, Bools, Ints]:
        rewards, done, slots = np.zeros(len(rows)), np.zeros_like(rows), np.full(len(rows), NO_SLOT)
        if rows.any():
            state = rows_of(self._state, rows)
            outcome = self.process.step(state, actions[rows], self._rngs_of(rows))
            rewards[rows], done[rows], slots[rows] = outcome
            set_rows(self._state, rows, state)
        return rewards, done, slots

    def _restart(self, rows: Bools, chosen: Ints | None = None) -> None:
        if rows.any():
            set_rows(self._state, rows, _start(self.process, self._rngs_of(rows), chosen))
            self._finished = self._finished & ~rows

    def _rngs_of(self, rows: Bools) -> list[np.random.Generator]:
        return [self._rngs[row] for row in np.flatnonzero(rows).tolist()]

    def _seeds(self, given: Any) -> list[int | None]:
        if not np.ndim(given):
            first = _checked_seed(given)
            return [None if first is None else first + row for row in range(self.num_envs)]
        if len(given) != self.num_envs:
            raise InputError(f"seed: expected {self.num_envs} seeds, got {len(given)}")
        return list(map(_checked_seed, given))

    def _observe(self) -> tuple[Observations, Info]:
        observations, masks = self.process.observe(self._state)
        if masks is None:
            return observations, {}
        every_row = np.ones(self.num_envs, dtype=bool)
        return observations, {"action_mask": masks.view(np.int8), "_action_mask": every_row}


def _spaces(process: Process) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    observations = spaces.Box(0, 1, (process.observation_size,))
    if process.kind == "discrete":
        return observations, spaces.Discrete(process.action_size)
    return observations, spaces.Box(0, 1, (process.action_size,))


def _start(process: Process, rngs: Sequence[np.random.Generator], chosen: Ints | None) -> Any:
    drawn = np.array([rng.integers(process.episodes) for rng in rngs])
    return process.start(drawn if chosen is None else chosen)


def _require_known(options: Info | None, *known: str) -> None:
    for name in options or {}:
        if name not in known:
            raise InputError(unknown("reset option", str(name), known))


def _chosen_episodes(process: Process, options: Info | None, rows: int) -> Ints | None:
    if not options or "episode" not in options:
        return None
    given = np.ravel(options["episode"]).tolist()
    if len(given) not in (1, rows):
        raise InputError(f"episode: got {len(given)} indexes for num_envs={rows}")
    for episode in given:
        if episode not in range(process.episodes):
            raise InputError(f"episode: expected 0 to {process.episodes - 1}, got {episode!r}")
    return np.full(rows, given, dtype=np.int64)


def _checked_seed(seed: object) -> int | None:
    if seed is None:
        return None
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed: expected a whole number of at least 0, got {seed!r}")
    return int(seed)


def _checked_actions(
    process: Process, actions: ArrayLike, space: spaces.Space[Any]
) -> NDArray[Any]:
    """Noise may push a continuous action out of the box, so that is clipped and not refused."""
    try:
        given = np.asarray(actions)
    except ValueError:
        raise InputError(f"action: expected the shape {space.shape}, got uneven rows") from None
    if given.shape != space.shape:
        raise InputError(f"action: expected the shape {space.shape}, got {given.shape}")
    if process.kind == "continuous":
        if given.dtype.kind not in "fiu" or np.isnan(given).any():
            raise InputError(f"action: expected numbers, and no NaN, got {given!r:.60}")
        return np.asarray(given.clip(0, 1), dtype=float)
    if given.dtype.kind not in "iu":
        raise InputError(f"action: expected an integer type, got {given.dtype}")
    for action in given.ravel().tolist():
        if not 0 <= action < process.action_size:
            raise InputError(f"action: expected 0 to {process.action_size - 1}, got {action}")
    return given.astype(np.int64)
