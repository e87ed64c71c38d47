"""A trained policy, its file, and the learning curve that it came from."""

import hashlib
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, structs

from vnoma_opt.core.batch import arrays_of, fingerprint
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.fields import FORMAT, Record, validate
from vnoma_opt.core.files import PathLike, reading, replacing, to_json
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limits import MAX_FILE_BYTES
from vnoma_opt.learn import archive


class Point(Record, frozen=True, kw_only=True):
    """One point of a learning curve. Costs and rewards are means per slot.

    Attributes:
        step: The training step.
        reward: The reward while exploring, since the last point, or None if no slot was played.
        validation_reward: The reward of the raw decisions, without exploration.
        validation_cost: The cost after repair, if that is on. None if a slot is then violated.
        violated_share: The share of validation slots whose raw decision was violated.
        unrepaired_share: The share that is still violated after repair.
        collapsed: Whether the action was nearly the same in every validation state.
    """

    step: int
    reward: float | None
    validation_reward: float
    validation_cost: float | None
    violated_share: float
    unrepaired_share: float
    collapsed: bool


def _mark(slot: Any) -> str:
    return f"{fingerprint(slot):016x}"


def _has_tasks(slot: Any) -> bool:
    return bool(getattr(slot, "tasks", all(each.size for each in arrays_of(slot).values())))


class Data(Record, frozen=True, kw_only=True):
    """The slots that a policy learned from, or was picked on."""

    instances: tuple[str | None, ...]
    fingerprints: tuple[str, ...]
    """One for each slot."""

    @classmethod
    def of(cls, instances: Sequence[Instance[Any]]) -> "Data":
        marks = (_mark(slot) for each in instances for slot in each.slots)
        return cls(instances=tuple(each.name for each in instances), fingerprints=tuple(marks))

    def __repr__(self) -> str:
        return f"Data({len(self.instances)} instances, {len(self.fingerprints)} slots)"


class Policy(Record, frozen=True, kw_only=True, eq=False):
    """A trained learner. `train` and `load_policy` return one, and `solve` takes it as `policy`.

    Attributes:
        solver: The learner's name.
        problem: The problem's name.
        sizes: The counts that an instance must match, such as its number of stations.
        options: Every option of the training, defaults included.
        observes: What the learner knows, in words.
        seed: The training's seed.
        steps: The steps that were taken.
        kept_step: The step whose weights did best in validation, and were kept.
        seconds: The training's wall time, divided by the seeds that shared it.
        trained_on: The training instances' names, and a fingerprint of each slot.
        validated_on: The same for the validation instances.
        validation_bound: The validation slots' bound per slot, if it was asked for.
        curve: One point for each validation, the untrained start included.
        weights: The arrays of the network or the table, by name.
    """

    format: Annotated[int, Meta(ge=FORMAT, le=FORMAT)] = FORMAT
    kind: Literal["policy"] = "policy"
    solver: str
    problem: str
    sizes: dict[str, int]
    options: dict[str, Any]
    observes: str
    seed: int
    steps: int
    kept_step: int
    seconds: float
    trained_on: Data
    validated_on: Data
    validation_bound: float | None
    curve: Annotated[tuple[Point, ...], Meta(min_length=1)]
    weights: Any = None

    def __repr__(self) -> str:
        return f"Policy({self.solver!r}, {self.problem!r}, seed={self.seed}, steps={self.steps})"

    @property
    def kept(self) -> Point:
        """The point of the curve whose weights were kept."""
        return min(self.curve, key=lambda point: abs(point.step - self.kept_step))

    @property
    def collapsed(self) -> bool:
        """Whether the action was nearly the same in every validation state."""
        return self.kept.collapsed

    @property
    def digest(self) -> str:
        """A hash of the options and the weights alone."""
        digest = hashlib.sha256(to_json([self.solver, self.problem, self.options]))
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()

    def seen_slots(self, instance: Instance[Any]) -> int:
        """Count the slots on which a test of this policy would not be fair.

        Args:
            instance: An instance of the policy's problem.

        Returns:
            How many of its slots were among the training or validation slots.
        """
        seen = {*self.trained_on.fingerprints, *self.validated_on.fingerprints}
        # Slots without tasks are often alike, and teach nothing.
        return sum(_mark(slot) in seen for slot in instance.slots if _has_tasks(slot))

    def to_bytes(self) -> bytes:
        """Serialise the policy.

        Returns:
            The content of its file, which `load_policy` and `solve` accept too.
        """
        file = io.BytesIO()
        header = structs.asdict(self)
        weights = header.pop("weights")
        archive.write(file, header, weights)
        return file.getvalue()

    def save(self, path: PathLike) -> None:
        """Write the policy as a NumPy `.npz` archive.

        Args:
            path: The file. An existing one is replaced only once the new one is complete.

        Raises:
            InputError: The file cannot be written.
        """
        with replacing(path) as draft:
            draft.write_bytes(self.to_bytes())


def load_policy(source: Policy | PathLike | bytes) -> Policy:
    """Read a policy. This runs no code from the file, and needs no torch.

    Args:
        source: A policy's file, or its bytes. A `Policy` is returned as it is.

    Returns:
        The policy.

    Raises:
        InputError: The file cannot be read, is damaged, is no policy, or has a newer format.
    """
    if isinstance(source, Policy):
        return source
    if isinstance(source, bytes):
        header, weights = archive.read(io.BytesIO(source), "policy", MAX_FILE_BYTES)
        return structs.replace(validate(header, Policy), weights=weights)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"policy: expected a policy, its file or its bytes, got {source!r:.60}")
    with located(f"{source}: "), reading(Path(source)) as file:
        return load_policy(file.read(MAX_FILE_BYTES + 1))


LEVEL_WITHIN = 0.02


def late_change(curves: Sequence[Sequence[float | None]]) -> float | None:
    """The relative change in the seeds' mean cost from the curves' third quarter to their last."""
    cost = np.array(curves, dtype=float).mean(axis=0) if curves else np.empty(0)
    quarter = len(cost) // 4
    if not quarter or not np.isfinite(cost[-2 * quarter :]).all():
        return None
    before = cost[-2 * quarter : -quarter].mean()
    return float(np.sign(before) * (cost[-quarter:].mean() / before - 1)) if before else 0.0


def is_level(change: float | None) -> bool:
    return change is not None and abs(change) <= LEVEL_WITHIN
