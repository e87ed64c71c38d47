import re
import shutil
import subprocess

import pytest


def overfull_boxes(folder):
    """Compile a report's index.tex, and give LaTeX's complaints about what does not fit."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex, with IEEEtran and CJKutf8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "index.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    log = run.stdout.decode(errors="replace")
    assert run.returncode == 0, log[-2000:]
    return re.findall(r"Overfull.*|Float too large.*|Missing character.*", log)
