import re

import pytest

from tests.cases import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("page", ["commands.md", "methods.md"])
def test_the_python_examples_run_and_prove_their_optimum(page):
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL
    ):
        exec(example, names)
    assert names.get("best", names.get("result")).status == "optimal"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
