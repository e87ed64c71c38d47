"""Instance files, and slots that are made in memory."""

import copy
import json
from dataclasses import replace

import jsonschema
import numpy as np
import pytest

import vnoma_opt
from tests.api.test_instance_files import unordered
from tests.cases import ROOT
from tests.mec.cases import EXPECTED, document, instance_path, paper, paper_document, solution_path
from vnoma_opt import InputError, Instance
from vnoma_opt.api.digests import content_digest
from vnoma_opt.api.instances import from_document, to_document
from vnoma_opt.mec.notes import notes

LINK = "tasks.1.links"


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith("-8")])
def test_saving_changes_nothing(name):
    instance = vnoma_opt.load(instance_path(name))
    assert content_digest(from_document(to_document(instance))) == content_digest(instance)
    assert content_digest(copy.deepcopy(instance)) == content_digest(instance)


def test_the_published_schemas_are_current_and_hold_for_real_files():
    name = "mec-mixed-8"
    checked = vnoma_opt.check(instance_path(name), solution_path(name), reference=False)
    files = {
        "instance": [document(name), to_document(checked.instance)],
        "solution": [checked.to_document()],
    }
    for kind, contents in files.items():
        published = json.loads((ROOT / "schemas" / f"mec-{kind}.json").read_text())
        assert unordered(published) == unordered(vnoma_opt.schema("mec", kind))
        for content in contents:
            jsonschema.validate(content, published)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(contents[0] | {"slots": [{"tasks": [{}]}]}, published)


def as_struct_arrays(value, empty):
    """As MATLAB or a table writes: every row has every key, and a list of one is its element."""
    if isinstance(value, dict):
        return {key: as_struct_arrays(each, empty) for key, each in value.items()}
    if not isinstance(value, list):
        return float(value) if isinstance(value, int) else value
    keys = {key: empty for row in value if isinstance(row, dict) for key in row}
    rows = [as_struct_arrays(keys | row if keys else row, empty) for row in value]
    return rows[0] if len(rows) == 1 else rows


@pytest.mark.parametrize("empty", [None, []])
@pytest.mark.parametrize("name", ["mec-mixed-8", "mec-corners-8", "mec-game-3"])
def test_a_file_with_empty_keys_and_bare_elements_is_the_same_instance(name, empty):
    loose = from_document(as_struct_arrays(document(name), empty))
    assert content_digest(loose) == content_digest(from_document(document(name)))


def test_every_index_may_count_from_one():
    def shifted(value, key=None):
        if isinstance(value, dict):
            return {key: shifted(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [shifted(each, key) for each in value]
        indices = ("server", "band", "channel", "receiver", "limit", "needs")
        return value + 1 if key in indices else value

    from_one = from_document(shifted(paper_document()) | {"index_base": 1})
    assert content_digest(from_one) == content_digest(paper())


def test_a_rule_may_be_typed_in_any_case():
    assert content_digest(paper({"servers.1.sharing": " Equal"})) == content_digest(paper())


def test_an_item_that_a_link_names_twice_is_needed_once():
    assert content_digest(paper({f"{LINK}.3.needs": [0, 0]})) == content_digest(paper())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tasks.1.cycles": -1}, r"tasks\[1\].cycles: expected a number >= 0"),
        ({"tasks.1.time_weight": 0}, r"tasks\[1\]: has neither a deadline_s nor a time_weight"),
        ({"tasks.1.splittable": True, "tasks.1.local": ...}, r"tasks\[1\].splittable: needs"),
        ({f"{LINK}.1.tx_power_w": ...}, r"tasks\[1\].links\[1\].tx_power_w: is missing"),
        ({f"{LINK}.0.snr_per_w": 3}, r"links\[0\]: has rate_bps, snr_per_w, but"),
        ({f"{LINK}.1.snr_per_w": ...}, r"links\[1\]: has band, but"),
        ({f"{LINK}.1.power_control": True}, "has band, snr_per_w, power_control, but"),
        ({f"{LINK}.1.receiver": 0}, "has band, snr_per_w, receiver, but"),
        ({f"{LINK}.1.snr_per_w": [3, 1]}, "only a channel takes a list"),
        ({f"{LINK}.2.snr_per_w": 3}, r"links\[2\].snr_per_w: expected 2 entries"),
        ({f"{LINK}.0.server": 2}, r"links\[0\].server: 2 is no server \(0 to 1\); indices start"),
        ({f"{LINK}.3.needs": [1]}, r"links\[3\].needs: 1 is no item"),
        ({f"{LINK}.3.uses.0.limit": 5}, r"links\[3\].uses\[0\].limit: 5 is no limit"),
        ({"items.0.limit": 2}, r"items\[0\].limit: 2 is no limit"),
        ({"bands": ...}, "names band 0, but the slot has no `bands`"),
        ({"bands.0.sharing": "none"}, r"bands\[0\].sharing: unknown rule 'none'; known: free"),
        ({"tasks.0.deadline": 1}, "did you mean 'deadline_s'"),
        ({"servers": [{"cpu_hz": 1}] * 1001}, "servers: 1,001 is past the limit"),
        (
            {"tasks": paper_document()["slots"][0]["tasks"] * 1001},
            "tasks with a link on a channel in a slot: 2,002 is past the limit of 2,000",
        ),
    ],
)
def test_a_faulty_file_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        paper(changes)


def edited(**changes):
    return vnoma_opt.load(Instance("mec", (replace(paper().slots[0], **changes),)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data_bits": [1, np.nan]}, r"slots\[0\].data_bits\[1\]: expected a finite number"),
        ({"deadline_s": [np.inf, 0]}, r"deadline_s\[1\]: expected a number > 0"),
        ({"drop_cost": [-np.inf, 1]}, r"drop_cost\[0\]"),
        ({"data_bits": [1]}, r"data_bits: expected the shape \(2,\)"),
        ({"channel_snr_per_w": [[1, 2, 3]]}, "a column for each server"),
        ({"link_server": [0.5] * 8}, r"link_server\[0\]: expected a whole number"),
        ({"link_server": [2] * 8}, r"link_server\[0\]: is not 0 to 1"),
        ({"scalable": [2, 0]}, r"scalable\[0\]: expected true or false"),
        ({"first_link": [0, 9, 8]}, "first_link: must rise"),
        ({"rate_bps": np.ones(8)}, r"rate_bps\[1\]: does not fit that link's `radio`"),
        ({"use_link": [7, 3]}, "the order must rise"),
        ({"need_link": [3, 3]}, "needs the same item twice"),
        ({"local": [True, False]}, r"local\[1\]: is false"),
        ({"time_weight": [1, 0]}, "has neither a deadline_s nor a time_weight"),
        ({"task_ids": ([1], None)}, "task_ids"),
    ],
)
def test_a_faulty_slot_in_memory_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        edited(**changes)


def test_a_slot_in_memory_equals_the_file_that_says_the_same():
    repeated_rows = {"channel_snr_per_w": [[9, 9], [3, 1], [3, 1]], "snr_row": [-1, -1, 2, -1] * 2}
    in_memory = edited(deadline_s=[np.inf, 2], **repeated_rows)
    assert content_digest(in_memory) == content_digest(paper({"tasks.1.deadline_s": 2}))


def test_numbers_that_look_like_mistakes_get_a_note():
    assert notes(paper().slots) == []
    assert "too few decimals" in notes(edited(energy_coeff=[0, 0]).slots)[0]
    faint = edited(snr_per_w=[0, 1e-10, 0, 0] * 2, channel_snr_per_w=[[1e-10, 1e-11]])
    assert "divided by the noise power" in notes(faint.slots)[0]
