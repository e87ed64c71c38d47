"""What is stored. Later releases must read these, so a new field needs a default."""

from typing import Any, Literal

from msgspec import Struct

from vnoma_opt.api.snapshot import digest
from vnoma_opt.api.verdict import Outcome
from vnoma_opt.core.score import Objective
from vnoma_opt.study.config import Style

STORE_FORMAT = 1
SOLUTION_FILES = "solution files"

Records = dict[str, Any]
"""By their keys in the store."""


class Failure(Struct, frozen=True):
    status: Literal["crashed", "timeout", "no_solution"]
    message: str
    traceback: str | None = None


class Sketch(Struct, frozen=True):
    """The first slot's decision: each task's kind, and the site that runs it."""

    kind: list[int]
    site: list[int]


class Measures(Struct, frozen=True, kw_only=True):
    """Of a run that has a decision for every slot."""

    deadline_misses: int
    mean_delay_s: float
    reward: float
    violations: dict[str, int]
    tasks_by_kind: list[int]
    cost_by_kind: list[float]
    one_action: bool
    sketch: Sketch


class Why(Struct, frozen=True):
    """What `explain` said of one slot, in its words. An infeasible slot has no table."""

    table: list[tuple[str, ...]]
    sentences: list[str]


class RunRecord(Struct, frozen=True, kw_only=True):
    """What the evaluator found. The gap is not here: it depends on the reference too."""

    machine: str
    outcomes: list[Outcome]
    failure: Failure | None = None
    message: str | None = None
    seconds: float | None = None
    repaired_slots: int = 0
    raw_decisions_seen: bool = False
    """False if a user's solver did not ask for repair, and so may have repaired by itself."""
    measures: Measures | None = None
    dependencies: list[str] = []
    """For a user's solver, the keys of the lists of the files and modules that it used."""
    bound_source: str | None = None
    log: str = ""
    """What a user's code printed."""
    why: Why | None = None
    """Only of the job that explains an instance, which has no outcomes."""


class Curve(Struct, frozen=True):
    """One seed's training. The cost is the mean over the validation slots."""

    steps: list[int]
    validation_cost: list[float]
    reward: list[float]
    collapsed: bool = False
    """Whether the weights that were kept choose the same action in every validation state."""
    kept_step: int | None = None
    """The step whose weights were scored. In stores from before 0.4.0 only the policy has it."""


class TrainingRecord(Struct, frozen=True, kw_only=True):
    machine: str
    seeds: list[int]
    failure: Failure | None = None
    seconds: float | None = None
    """For all the seeds together."""
    policies: list[str] = []
    """The key of each seed's policy."""
    curves: list[Curve] = []
    dependencies: list[str] = []
    log: str = ""
    """What a user's code printed."""

    def policy(self, seed: int) -> str:
        return self.policies[self.seeds.index(seed)]


class CaseInfo(Struct, frozen=True, kw_only=True):
    name: str
    problem: str
    point: dict[str, Any]
    draw: int
    slots: int
    exact: str
    """The key of the reference solve, as the next two are of their runs."""
    relaxation: str
    baseline: str | None
    task_position_m: list[list[float]]
    site_position_m: list[list[float]]
    objective: Objective = Objective()
    own: bool = False
    """Whether the problem is a user's, which the report must do without."""
    base: str | None = None
    """Of a variant."""
    explained: str | None = None
    """The key under which the instance's explanation is, if the study made one."""
    units: dict[str, str] = {}
    """For each axis of the point, the unit in which the study wrote its values, or ""."""


class SolverRecord(Struct, frozen=True, kw_only=True):
    label: str
    use: str
    options: str = ""
    knows: str
    repair: bool | None = None
    """None where the toolkit offers no such option."""
    time_limit_s: float
    learned: bool = False
    train_steps: int | None = None
    self_reported: bool = False
    collapsed: bool = False
    """Of a policy file."""
    online: bool = False
    """Whether it was handed one slot or step at a time, and so could not know later ones."""
    declared: bool = False
    """Whether `knows` is only the study's own statement."""
    description: str = ""

    @property
    def built_in(self) -> bool:
        return self.use != SOLUTION_FILES and not self.use.endswith((".py", "()"))


class PlannedRun(Struct, frozen=True, array_like=True):
    case: int
    solver: int
    seed: int
    key: str
    training: str | None = None
    seen_in_training: bool = False


class Manifest(Struct, frozen=True, kw_only=True):
    """A study's plan. The report needs nothing else beside the records."""

    title: str
    description: str
    seeds: int
    gap: float
    reference_time_limit_s: float
    data: str
    curves: dict[str, list[str]]
    cases: list[CaseInfo]
    solvers: list[SolverRecord]
    runs: list[PlannedRun]
    validation_solves: dict[str, list[str]]
    """For each training, the exact solves of its validation instances."""
    warnings: list[str] = []
    style: Style = Style()


def trained_key(run: PlannedRun, training: TrainingRecord) -> str:
    """A trained solver's run is keyed by the very weights that it ran with."""
    return digest(run.key, training.policy(run.seed))
