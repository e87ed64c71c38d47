"""`explain` on a problem file's `LIMIT_USE`, against optima that can be worked out on paper."""

import pytest
from matplotlib.figure import Figure

import vnoma_opt
from tests.own.test_studies import MAXIMISED
from vnoma_opt import InputError, Instance, explain

# Sending saves 1, 2 or 4 J. The server has room for the first two, and with 25% more for 4 J.
SLOT = {"cycles": [1e9, 2e9, 3.5e9], "local_j": [2.0, 3.0, 5.0], "send_j": [1.0] * 3}
SLOT |= {"server_hz": 3e9}
MUST_SEND = [
    ('{"server": slot', '{"all": 3 - offload.sum(), "server": slot'),
    ("def model", "def unused"),
]


@pytest.mark.parametrize(("edits", "gain"), [([], "saves"), (MAXIMISED, "gains")])
def test_a_limit_is_measured_and_raised(edited, edits, gain):
    path = edited("template", *edits, more="del model\n" * bool(edits))
    found = explain(vnoma_opt.solve(Instance(path, [SLOT])), more=0.25)
    (use,) = found.limits
    assert (use.used, use.raised) == (3e9, 3.75e9)
    assert (use.saving, use.saving_low, use.saving_high) == pytest.approx([1] * 3, abs=2e-3)
    assert found.sentences()[0].startswith(f"Raising the server_hz {gain} the most: 1 ")


@pytest.mark.parametrize("edits", [[], MAXIMISED], ids=["min", "max"])
def test_an_infeasible_slot_names_its_limit(edited, edits):
    instance = Instance(edited("template", *MUST_SEND, *edits), [SLOT | {"server_hz": 7e9}, SLOT])
    first, cause, _, remedy = explain(instance).sentences()
    assert first == "Slot 1 has no feasible decision."
    assert cause.startswith("These limits prevent it: the server_hz.")
    assert remedy == "Raise the server_hz from 3 GHz to 7.5 GHz."


def test_each_entry_of_an_array_of_counts_is_raised_by_a_whole_number(edited):
    path = edited(
        "template",
        ('"server_hz": server_hz}', '"server_hz": server_hz, "seats": np.ones(devices, int)}'),
        ('{"server": slot', '{"seats": offload - slot["seats"], "server": slot'),
        more="del model\nLIMIT_USE = {'seats': lambda slot, decision: decision['offload']}\n",
    )
    found = explain(Instance(path, [SLOT | {"seats": [1, 0, 0]}]))
    assert [(each.place, each.saving) for each in found.limits] == [
        (None, 2),
        ("entry 0", 0),
        ("entry 1", 2),
        ("entry 2", 0),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("del LIMIT_USE", "does not say which numbers of a slot are limits"),
        ("LIMIT_USE = ['server_hz']", "LIMIT_USE: expected"),
        ("LIMIT_USE = {'server': len}", "did you mean 'server_hz'"),
        ("LIMIT_USE = {'server_hz': lambda s, d: d['offload']}", "line .* its use has 3"),
    ],
)
def test_a_missing_or_faulty_list_is_named(edited, line, message):
    with pytest.raises(InputError, match=message):
        explain(Instance(edited("template", more=f"del model\n{line}\n"), [SLOT]))


def test_the_report_and_the_plot_show_an_own_problem(edited, tmp_path):
    instance = Instance(edited("template", more="del model\n"), [SLOT])
    vnoma_opt.bench([instance], tmp_path / "out", solvers=["random"], jobs=1)
    table = (tmp_path / "out" / "tables" / "limits.tex").read_text(encoding="utf-8")
    assert r"server\_hz & 3 GHz & 3 GHz & 100\% & 3.3 GHz & nothing" in table
    (marks,) = vnoma_opt.solve(instance).plot(0, Figure().subplots()).lines
    assert (marks.get_label(), list(marks.get_ydata())) == ("offload", [1, 1, 0])
