import nbformat
from nbclient import NotebookClient

from tests.cases import ROOT


def test_the_tutorial_runs_in_a_fresh_kernel_and_shows_its_results(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(ROOT / "notebooks" / "tutorial.ipynb", as_version=4)
    here = {"metadata": {"path": str(tmp_path)}}
    NotebookClient(notebook, timeout=None, startup_timeout=600, resources=here).execute()
    cells = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cells)
    shown = [output.get("data", {}) for outputs in cells for output in outputs]
    text = "\n".join(each.get("text/plain", "") for each in shown)
    for words in ("'optimal'", "saves the most", "Raise the deadline of task 3"):
        assert words in text
    assert sum("image/png" in each for each in shown) == text.count("Figure size") == 3
