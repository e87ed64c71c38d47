"""SUMO's floating-car data, as XML and as CSV."""

import gzip
import re

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tests.roads.samples import imported, positions, sumo_csv, sumo_xml, truth
from vnoma_opt import InputError
from vnoma_opt.api.instances import to_document

FORMS = {
    "xml": ("t.xml", sumo_xml()),
    "gzipped xml": ("t.XML.GZ", gzip.compress(sumo_xml().encode())),
    "xml under any name": ("fcd.out", "\ufeff" + sumo_xml().replace("\n", "\r\n")),
    "utf-16 xml": ("t.xml", sumo_xml().replace("UTF-8", "UTF-16").encode("utf-16")),
    "xml on one line": ("t.xml", sumo_xml().replace("\n", "").replace('"', "'")),
    "attributes in another order": ("t.xml", re.sub(r"(x=\S+) (y=\S+)", r"\2 \1", sumo_xml())),
    "clock times": ("t.xml", sumo_xml(clock=lambda t: f"00:{t // 60:02}:{t % 60:02}")),
    "csv": ("t.csv", sumo_csv()),
    "gzipped csv": ("t.csv.gz", gzip.compress(sumo_csv().encode())),
    "csv that starts with a pedestrian": ("t.csv", sumo_csv(prefix="person_")),
    "plain header": ("t.csv", sumo_csv(prefix="", time_name="time")),
    "full header": ("t.csv", sumo_csv(prefix="timestep_vehicle_")),
    "mesoscopic csv": ("t.csv", sumo_csv(lane="", walker="DEFAULT_PEDTYPE")),
    "decimal commas": ("t.csv", sumo_csv().replace(".", ",")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_true_positions_and_counts(tmp_path, form):
    name, content = FORMS[form]
    np.testing.assert_equal(positions(tmp_path, content, name), truth(range(102, 112)))
    facts = imported(tmp_path, content, name).roads.trace
    assert (len(facts.steps_ms), len(facts.fixes.ids), facts.fixes.count) == (12, 3, 18)
    assert +facts.left_out == {"pedestrians": 1}


@pytest.mark.parametrize("problem", ["noma", "edge-cloud"])
@pytest.mark.parametrize("geo", [False, True])
def test_xml_and_csv_give_the_same_instance(tmp_path, problem, geo):
    from_xml = imported(tmp_path, sumo_xml(geo), "run.xml", problem).instance
    from_csv = imported(tmp_path, sumo_csv(geo), "other.csv", problem).instance
    assert to_document(from_xml) == to_document(from_csv)


def test_degrees_and_metres_give_the_same_distances_placed_stations_included(tmp_path):
    def distances(geo):
        layout = imported(tmp_path, sumo_csv(geo)).roads.layout
        return pdist(np.vstack([layout.traffic.position_m, layout.station_position_m]))

    metres, projected = distances(False), distances(True)
    assert (metres > 50).sum() > 100
    np.testing.assert_allclose(projected[metres > 50], metres[metres > 50], rtol=0.005)


def test_a_vehicle_that_a_step_lacks_is_absent_from_it(tmp_path):
    lines = [line for line in sumo_xml().splitlines() if 'x="336.00"' not in line]
    x = positions(tmp_path, "\n".join(lines), "t.xml")["long"][:, 0]
    np.testing.assert_equal(x[2:5], [324, np.nan, 348])


def test_xml2csv_columns_for_pedestrians_are_not_read(tmp_path):
    content = (
        "timestep_time;person_id;person_x;person_y;vehicle_id;vehicle_x;vehicle_y\n"
        "0;walker;500;600;;;\n0;;;;car;700;800\n"
    )
    np.testing.assert_equal(positions(tmp_path, content), {"car": [[700, 800]]})


def test_a_file_cut_anywhere_in_its_xml_or_gzip_is_refused(tmp_path):
    for name in ("xml", "gzipped xml", "gzipped csv"):
        name, content = FORMS[name]
        for size in range(60, len(content) - 1, 37):
            with pytest.raises(InputError, match="truncated"):
                positions(tmp_path, content[:size], name)


def test_a_csv_cut_anywhere_in_a_row_is_refused(tmp_path):
    content = sumo_csv()
    for size in range(content.rindex("\n", 0, -1) + 2, len(content) - 1):
        with pytest.raises(InputError, match="truncated"):
            positions(tmp_path, content[:size])


@pytest.mark.parametrize(
    ("name", "content"),
    [("t.xml", sumo_xml()[:-30]), ("t.csv", sumo_csv()[:-20])],
    ids=["xml", "csv"],
)
def test_a_large_truncated_file_is_refused_before_its_body_is_read(tmp_path, name, content):
    faulty_then_long = content.replace("312.00", "fault").replace("\n", "\n" * 5000)
    with pytest.raises(InputError, match="is truncated"):
        positions(tmp_path, faulty_then_long, name)


ENTITIES = '<!DOCTYPE fcd-export [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>\n<fcd-export>'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<fcd-export>", ENTITIES, "line 3: a DOCTYPE can declare entities"),
        ("fcd-export", "net", "holds <net>, not <fcd-export>"),
        (' x="312.00"', "", "line 14: lacks 'x'"),
        ('x="312.00"', 'x="3,1"', "line 14, x: '3,1' has ','"),
        ('x="312.00"', 'x="nan"', "line 14, x: 'nan' is not a number"),
        ('time="103"', 'time="soon"', "line 13, time: 'soon' is not a number"),
        ("<fcd-export>", '<fcd-export><vehicle id="a" x="1" y="1"/>', "line 3, time: an empty"),
        ("</timestep>", "</step>", "not valid XML: mismatched tag"),
        ("UTF-8", "unheard-of", "not valid XML"),
        ("<vehicle", "<container", "holds no vehicle, only pedestrians"),
    ],
)
def test_faulty_xml_is_refused_with_the_file_and_the_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"t\.xml: .*{message}"):
        positions(tmp_path, sumo_xml().replace(old, new), "t.xml")


def test_pedestrians_that_cannot_be_told_from_vehicles_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds pedestrians"):
        positions(tmp_path, "timestep_time;person_id;person_x;person_y\n0;p;500;600\n")
