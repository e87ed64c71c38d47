"""Set up `.venv` when needed, then run vnoma-opt or its checks. Needs only Python 3.11+.

python3 quickstart.py solve instances/small.json    # any vnoma-opt command
python3 quickstart.py test [PYTEST ARGUMENTS]       # ruff, mypy and the tests
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(extra):
    """Install once for each extra and each version of the project's requirements."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()[:12]
    stamp = VENV / f"installed-{extra}-{digest}"
    if stamp.exists():
        return
    print(f"Installing into {VENV} (once) ...", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    target = f".[{extra}]" if extra else "."
    run(["python", "-m", "pip", "install", "--quiet", "--editable", target], stdout=sys.stderr)
    stamp.touch()


def run(command, **options):
    program, *arguments = command
    if code := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT, **options):
        sys.exit(code)


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is what meets the older ones
        sys.exit("vnoma-opt needs Python 3.11 or newer")
    if arguments[:1] == ["test"]:
        install("test")
        run(["ruff", "check", "."])
        run(["ruff", "format", "--check", "."])
        run(["mypy"])
        run(["pytest", "--numprocesses", "auto", "--quiet", *arguments[1:]])
        return
    install("learn" if arguments[:1] == ["train"] else "")
    command = [str(PROGRAMS / "vnoma-opt"), *arguments]
    if os.name == "nt":  # exec does not wait there
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
