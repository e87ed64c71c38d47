import inspect
import re
import shlex
import tomllib

import pytest

import vnoma_opt
from tests.cases import ROOT
from tests.study.studies import read_csv
from tools import api_reference
from vnoma_opt.cli.main import main

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def text_of(path):
    return path.read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", text_of(ROOT / "docs" / page), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["commands.md", "explain.md", "general-models.md", "mec.md", "notebooks.md"]
)
def test_the_python_examples_run_and_prove_their_optimum(page):
    names = {}
    for language, example in blocks(page):
        if language == "python":
            exec(example, names)
    assert names.get("best", names.get("result")).status == "optimal"


def test_the_tutorial_leads_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, text in blocks("tutorial.md"):
        if language == "sh":
            assert main(shlex.split(text)[1:]) == 0
        else:
            (tmp_path / {"python": "smallest.py", "toml": "study.toml"}[language]).write_text(text)
    rows = read_csv(tmp_path / "report" / "results.csv")
    assert {row["status"] for row in rows if row["solver"] == "smallest"} == {"feasible"}
    assert (tmp_path / "report" / "index.html").exists()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", text_of(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", text_of(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_the_api_reference_is_current():
    assert text_of(api_reference.PAGE) == api_reference.page(), "run tools/api_reference.py"


def test_every_public_function_describes_its_parameters_and_what_it_returns():
    lacking = []
    for name, value in api_reference.public():
        found = {each.kind.value: each.value for each in api_reference.sections(value)}
        if "text" not in found:
            lacking.append(name)
        if inspect.isroutine(value):
            signature = inspect.signature(value)
            described = {each.name.lstrip("*") for each in found.get("parameters", ())}
            lacking += [f"{name}({p})" for p in signature.parameters.keys() - described - {"self"}]
            if signature.return_annotation is not None and not found.keys() & {"returns", "yields"}:
                lacking.append(f"{name} returns")
    assert lacking == []


def test_the_version_is_the_same_everywhere():
    version = vnoma_opt.__version__
    assert tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["version"] == version
    assert f"\nversion: {version}\n" in text_of(ROOT / "CITATION.cff")
    assert f"\n## {version}\n" in text_of(ROOT / "CHANGELOG.md")
