import numpy as np

from tests.roads.samples import imported, sumo_csv, truth, written
from vnoma_opt.roads.map import map_figure


def test_the_map_shows_every_position_and_station_and_keeps_ids_as_text(tmp_path):
    sites = written(tmp_path, "id,x,y\n$\\bad{$<b>,350,420\n北,900,270\nfar,3000,2000\n", "s.csv")
    found = imported(tmp_path, sumo_csv(), sites=sites, stations=2)
    found.draw_map(tmp_path / "map.png")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    found.draw_map(tmp_path / "map.pdf")
    assert b"/Type3" not in (tmp_path / "map.pdf").read_bytes()

    axes = map_figure(found.roads).axes[0]
    true = np.concatenate(list(truth(range(102, 112)).values()))
    drawn = axes.collections[0].get_offsets()
    assert sorted(drawn.tolist()) == sorted(true[~np.isnan(true[:, 0])].tolist())
    assert axes.lines[-1].get_xydata().tolist() == [[350, 420], [900, 270]]
    assert [label.get_text() for label in axes.texts] == ["0: $\\bad{$<b>", "1: 北"]
    assert axes.get_xlim()[1] < 1500
