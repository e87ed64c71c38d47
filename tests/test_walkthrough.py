"""docs/walkthrough.md, run as it is written against a real SUMO."""

import csv
import os
import re
import shutil
import subprocess
import sysconfig

import pytest

from tests.cases import ROOT


@pytest.mark.skipif(not shutil.which("sumo"), reason="needs SUMO: pip install eclipse-sumo")
def test_the_walkthrough_leads_from_a_simulation_to_a_gap_report(tmp_path):
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    (tmp_path / "mine.py").write_text(dict(blocks)["python"])
    script = "".join(code for language, code in blocks if language == "sh")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)

    with (tmp_path / "report" / "results.csv").open(encoding="utf-8-sig") as file:
        mine = [row for row in csv.DictReader(file) if row["solver"] == "mine"]
    assert [row["status"] for row in mine] == ["feasible"] * 3
    assert all(0 < float(row["gap"]) < 0.5 for row in mine)
    assert (tmp_path / "report" / "index.html").exists()
    assert (tmp_path / "town.png").exists()
