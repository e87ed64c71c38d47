"""`noma` and `edge-cloud` as special cases of `mec`."""

import numpy as np
import pytest

import vnoma_opt
from tests.cases import EXPECTED, ROOT, instance_path, paper_edge_cloud, paper_noma, solution_path
from vnoma_opt import InputError, convert, mec
from vnoma_opt.api.digests import content_digest
from vnoma_opt.cli.main import main

SOLVABLE = [name for name, case in EXPECTED.items() if case["status"] == "optimal"]


def noma_entry(slot, decision, task):
    server, station = decision.executes_at[task], decision.station[task]
    if server < 0:
        return {"choice": "local"}
    source = server if decision.cached_at[task, server] else station
    _, stations, subchannels = slot.gain.shape
    choice = (server * stations + source) * (subchannels + 1) + decision.subchannel[task] + 1
    return {"choice": choice, "cpu_hz": decision.cpu_hz[task]}


def edge_cloud_entry(slot, decision, task):
    shares = {name: getattr(decision, name)[task] for name in ("cpu_hz", "bandwidth_hz")}
    return {"choice": decision.server[task]} | shares


@pytest.mark.parametrize("name", SOLVABLE)
def test_a_stored_optimum_is_feasible_and_costs_the_same_after_conversion(name):
    stored = vnoma_opt.check(instance_path(name), solution_path(name), reference=False)
    entry = noma_entry if name.startswith("noma") else edge_cloud_entry
    slots = [
        {"tasks": [entry(slot, decision, task) for task in range(len(slot.data_bits))]}
        for slot, decision in zip(stored.instance.slots, stored.decisions, strict=True)
    ]
    converted = vnoma_opt.check(convert(stored.instance), slots, reference=False)
    assert converted.status == "feasible"
    assert converted.objective == pytest.approx(EXPECTED[name]["upper"], rel=1e-9, abs=0)


def test_each_option_adds_what_it_says_to_edge_cloud():
    options = {"time_weight": 3, "energy_weight": 2, "local_cpu_hz": 2e9, "drop_cost": 7}
    instance = convert(paper_edge_cloud(), power_levels=3, **options)
    third_power = {"choice": 2, "cpu_hz": 2e9, "bandwidth_hz": 2e6}  # 1 bit a hertz: 0.5 s
    costs = {"local": 3 * 0.5 + 2 * 4, "drop": 7}
    for word, cost in costs.items():
        tasks = [{"choice": word}, third_power]
        result = vnoma_opt.check(instance, [{"tasks": tasks}], reference=False)
        assert result.objective == pytest.approx(cost + 3 * 1.0 + 2 * (0.5 / 3 + 5 * 0.5))


def test_a_lower_power_in_noma_also_interferes_less():
    (slot,) = convert(paper_noma(), power_levels=2).slots
    nowhere = mec.Decision.of(np.full(3, mec.LOCAL))
    nowhere.cpu_hz[:2] = 4e9
    # The first two vehicles send to their own stations on subchannel 0, the second at half power.
    decision = mec.Decision(**vars(nowhere) | {"choice": np.array([1, 17, mec.LOCAL])})
    seconds = mec.evaluate(slot, decision).task_seconds[:2] - 0.25
    assert 1 / seconds == pytest.approx(np.log2([1 + 6 / 1.5, 1 + 1.5 / 2]))


def test_a_clock_of_zero_forbids_running_locally():
    assert not convert(paper_noma(), local_cpu_hz=0).slots[0].local.any()


def test_a_wire_without_a_rate_gives_no_link():
    assert set(convert(paper_edge_cloud(rsu_link_bps=0)).slots[0].link_server) == {0, 2}
    (slot,) = convert(paper_noma(backhaul_bps=0)).slots
    assert (slot.links, slot.extra_s.max()) == (3 * 2 * 3, 0)


def test_the_command_gives_the_same_instance(tmp_path):
    file = str(tmp_path / "converted.json.gz")
    options = ["--time-weight", "0.5", "--local-cpu-hz", "2GHz", "--power-levels", "2"]
    assert main(["convert", "noma-small-8", *options, "-o", file]) == 0
    expected = convert("noma-small-8", time_weight=0.5, local_cpu_hz=2e9, power_levels=2)
    assert content_digest(vnoma_opt.load(file)) == content_digest(expected)


def test_what_cannot_be_converted_is_refused():
    variant = vnoma_opt.generate(ROOT / "problems" / "three_a_station.py")
    for instance in (variant, vnoma_opt.generate("mec")):
        with pytest.raises(InputError, match="only noma and edge-cloud"):
            convert(instance)
    with pytest.raises(InputError, match="too large for mec: links in a slot"):
        convert(vnoma_opt.generate("noma", vehicles=300, stations=20))
    with pytest.raises(InputError, match="power_levels: expected"):
        convert(paper_noma(), power_levels=0)
    with pytest.raises(InputError, match="energy_coeff: needs a local_cpu_hz"):
        convert(paper_edge_cloud(), energy_coeff=1e-28)
