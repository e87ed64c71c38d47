"""The committed reports, their study files and the table of claims agree."""

import subprocess
import sys
import tomllib
from math import prod

import pytest

from tests.cases import ROOT
from tests.study.studies import read_csv

STUDIES = [path for path in sorted((ROOT / "reports").glob("*.toml")) if path.stem != "quick"]


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.stem)
def test_each_report_has_every_run_of_its_study(path):
    study = tomllib.loads(path.read_text(encoding="utf-8"))
    points = prod(map(len, study.get("sweep", {}).values()))
    rows = read_csv(path.with_suffix("") / "results.csv")
    assert {row["solver"] for row in rows} == study["solvers"].keys()
    assert len(rows) == points * study["instances"]["count"] * study["seeds"] * len(
        study["solvers"]
    )
    assert study["seeds"] >= 3


def test_the_docs_show_the_verdicts_that_the_reports_give():
    command = [sys.executable, "-X", "utf8", ROOT / "reports" / "claims.py"]
    tables = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    docs = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    assert [table.strip() in docs for table in tables.split("\n\n")] == [True, True]
