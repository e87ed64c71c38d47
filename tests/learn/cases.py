"""Actions over the whole unit box, and small settings that make a training quick."""

import numpy as np
from hypothesis import strategies as st

import vnoma_opt

_EDGES = [0, 1, 0.5, 0.25, 1 / 3, 2 / 3, 0.75, 1e-45, 1 - 2**-24]
_SMALL_TD3 = {"actor_layers": [16, 16], "critic_layers": 16, "batch_size": 8, "buffer_size": 50}
QUICK = {
    "td3o": _SMALL_TD3,
    "ddpgo": _SMALL_TD3,
    "dqn": {"layers": 16, "batch_size": 8, "target_interval": 7, "buffer_size": 50},
    "q-learning": {},
    "graph": {"channels": 4, "rounds": 1, "batch_size": 2},
}


@st.composite
def unit_actions(draw, size):
    """Anywhere in the box, with some or all components on its ends and on the ties."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    special = draw(st.lists(st.sampled_from(_EDGES) | st.floats(0, 1), min_size=1, max_size=4))
    chosen = rng.random(size) < draw(st.sampled_from([0.5, 1, 0]))
    return np.where(chosen, rng.choice(special, size), rng.random(size))


def small(problem, seed=0, **settings):
    return vnoma_opt.generate(problem, seed=seed, **{"vehicles": 4, "slots": 5} | settings)


def quickly(solver, instances, options=None, **given):
    options = QUICK[solver] | {"validations": 2} | (options or {})
    given = {"seeds": [0], "steps": 80, "reference": False} | given
    return vnoma_opt.train_seeds(solver, instances, options=options, **given)
