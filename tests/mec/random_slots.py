"""Tiny `mec` slots, as the dictionaries of a file, with any mix of features and their corners."""

import math
import random

from hypothesis import strategies as st

from tests.mec.truth import Truth, offloaded
from vnoma_opt.api.instances import from_document

FEATURES = (
    *("deadlines", "drops", "clock", "power", "bands", "channels", "splits", "rules", "limits"),
    *("items", "zeros", "ties", "no local", "barely", "units"),
)


def slots(most_tasks=4, always=(), never=()):
    """The Hypothesis strategy. It shrinks to few features and few tasks."""
    on = st.tuples(*[st.sampled_from([False, False, True]) for _ in FEATURES])
    features = on.map(lambda on: {f for f, each in zip(FEATURES, on, strict=True) if each})
    return st.builds(
        random_slot,
        st.integers(0, 10**9),
        st.sampled_from([*range(1, most_tasks + 1), most_tasks, most_tasks]),
        features.map(lambda chosen: sorted((chosen | set(always)) - set(never))),
    )


def random_slot(seed, tasks=None, features=None, servers=None):
    """What is not given is drawn from the seed."""
    rng = random.Random(seed)
    density = rng.choice([0.2, 0.35, 0.6])
    drawn = [each for each in FEATURES if rng.random() < density]
    sizes = rng.choice([0, *[1, 2, 2, 3, 3, 3, 4, 4, 4, 5] * 5]), rng.choice([1, 2, 2, 3])
    draw = _Draw(rng, drawn if features is None else features, servers or sizes[1])
    return draw.slot(sizes[0] if tasks is None else tasks)


def instance_of(slot):
    return from_document({"format": 1, "problem": "mec", "slots": [slot]})


class _Draw:
    def __init__(self, rng, features, servers):
        self.rng, self.features, self.servers = rng, set(features), servers
        scales = [1, 1e-7, 1e5] if "units" in self.features else [1]
        self.second, self.joule, self.bit, self.cost = (rng.choice(scales) for _ in range(4))
        self.watt = self.joule / self.second
        self.counts = {
            table: rng.choice(counts) * bool(self.features & {table, also})
            for table, also, counts in [
                ("bands", None, [1, 2, servers]),
                ("channels", None, [1, 1, 2]),
                ("limits", "items", [1, 2, servers]),
                ("items", None, [1, 2, 3]),
            ]
        }
        self.sizes = rng.choice([[1], [1, 2, 3], [0.1, 0.2, 0.3], [1e9, 1e9 + 1, 2e9], [0.7, 1.3]])

    def has(self, feature, chance=0.6):
        """A feature of the slot applies to only some of its parts."""
        return feature in self.features and self.rng.random() < chance

    def number(self, *values, zero=0.08):
        if self.has("zeros", zero):
            return 0.0
        if "ties" in self.features:
            return float(self.rng.choice(values[:2]))
        return self.rng.choice(values) * self.rng.uniform(0.7, 1.3)

    def index(self, table, server):
        """Mostly the server's own, and sometimes one that spans servers."""
        count = self.counts[table]
        return server % count if self.rng.random() < 0.7 else self.rng.randrange(count)

    def sharing(self, *rules):
        return {"sharing": self.rng.choice(rules)} if self.has("rules", 0.8) else {}

    def slot(self, tasks):
        rng, hz = self.rng, self.bit / self.second
        parts = {
            "bands": lambda: {
                "bandwidth_hz": self.number(4e6, 2e6, 1e7) * hz,
                **self.sharing("equal", "proportional"),
            },
            "channels": lambda: {
                "bandwidth_hz": self.number(3e6, 1e7) * hz,
                "sic": rng.random() < 0.5,
            },
            "limits": lambda: {
                "capacity": 0
                if self.has("zeros", 0.1)
                else rng.choice([*self.sizes, 2 * self.sizes[0], 3 * self.sizes[0]])
            },
            "items": lambda: {
                "limit": rng.randrange(self.counts["limits"]),
                "size": 0 if self.has("zeros", 0.1) else rng.choice(self.sizes),
                "cost": rng.choice([0, 1, 1]) * self.number(0.1, 0.5, 0.02) * self.cost,
            },
        }
        slot = {"servers": [self.server() for _ in range(self.servers)]}
        slot |= {key: [parts[key]() for _ in range(n)] for key, n in self.counts.items() if n}
        slot["tasks"] = [self.task() for _ in range(tasks)]
        if tasks > 1 and self.has("ties"):
            slot["tasks"][-1] = dict(slot["tasks"][0])
        if "barely" in self.features:
            self.tighten(slot)
        return slot

    def server(self):
        return {
            "cpu_hz": self.number(3e9, 2e9, 1e10) / self.second,
            "power_w": self.rng.choice([0, 0, 1]) * self.number(1, 0.3, 5) * self.watt,
            **self.sharing("equal", "proportional", "equal", "proportional", "none"),
        }

    def task(self):
        rng, count = self.rng, 0 if self.has("zeros", 0.05) else self.rng.choice([1, 2, 2, 3])
        task = {
            "data_bits": self.number(2e6, 4e6, 5e5) * self.bit,
            "cycles": self.number(1e9, 5e8, 2e9),
            "time_weight": self.number(0.5, 1, 0.05, zero=0) * self.cost / self.second,
            "energy_weight": self.number(0.5, 1, 0.05, zero=0.2) * self.cost / self.joule,
            "links": [self.link(rng.randrange(self.servers)) for _ in range(count)],
        }
        if self.has("deadlines", 0.8):
            task["deadline_s"] = (self.number(1, 2, 0.6, 1.4, zero=0.03) or 1e-3) * self.second
            task["time_weight"] *= rng.random() < 0.7
        if self.has("drops"):
            task["drop_cost"] = self.number(3, 1, 1e4) * self.cost
        if not count or not self.has("no local"):
            task["splittable"] = self.has("splits")
            task["local"] = {
                "cpu_hz": self.number(1e9, 5e8, 1.5e9) / self.second,
                "energy_coeff": self.number(1e-27, 3e-27, 1e-28) * self.joule * self.second**2,
                "scalable": self.has("clock", 0.8),
            }
        return task

    def link(self, server):
        rng, hz = self.rng, self.bit / self.second
        link = {"server": server, "tx_power_w": self.number(0.2, 0.5, 1) * self.watt}
        radios = ["rate", "rate", "own", "none"]
        radios += [each for each in ("power", "bands", "channels") if each in self.features] * 8

        def snr():
            return self.number(100, 10, 3000, 1) / self.watt

        match rng.choice(radios):
            case "rate":
                link["rate_bps"] = self.number(1e7, 3e7, 4e6) * hz
            case "own" | "power" as radio:
                link["bandwidth_hz"] = self.number(2e6, 1e7) * hz
                link |= {"snr_per_w": snr(), "power_control": radio == "power"}
            case "bands":
                link |= {"band": self.index("bands", server), "snr_per_w": snr()}
            case "channels":
                link["channel"] = rng.randrange(self.counts["channels"])
                link["snr_per_w"] = [snr() for _ in range(self.servers)]
                if rng.random() < 0.3:
                    link["receiver"] = rng.randrange(self.servers)
        if rng.random() < 0.3:
            link["extra_s"] = self.number(0.1, 0.3) * self.second
            link["extra_j"] = self.number(0.05, 0.2) * self.joule
        if self.has("limits", 0.8):
            limits = {self.index("limits", server) for _ in range(2)}
            link["uses"] = [{"limit": at, "amount": rng.choice(self.sizes)} for at in limits]
        if self.has("items", 0.8):
            link["needs"] = sorted({self.index("items", server) for _ in range(2)})
        return link

    def tighten(self, slot):
        """Set deadlines to about the times of one decision that fills its servers and bands."""
        truth, entries = Truth(slot), {}
        for n, task in enumerate(slot["tasks"]):
            choices = [each for each in truth.options(n) if each != "drop"]
            entries[n] = {"choice": self.rng.choice([*choices, *range(len(task["links"]))])}
        shared = {
            table: [
                each | {"sharing": "equal"} if "sharing" not in each else each
                for each in slot.get(table, [])
            ]
            for table in ("servers", "bands")
        }
        margin = self.rng.choice([0, 0, 1e-4, -1e-4, -4e-7, 1e-2, -1e-5])
        for n, task in enumerate(slot["tasks"]):
            try:
                seconds = offloaded(slot | shared, entries, n)[0]
                if entries[n]["choice"] == "local":
                    seconds = task["cycles"] / task["local"]["cpu_hz"]
            except ArithmeticError:
                seconds = math.inf
            if 0 < seconds < math.inf:
                task["deadline_s"] = float(seconds * (1 + margin))
