"""Where the published suite's files are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_SUFFIX = ".json.gz"


def suite_folder() -> Path:
    """A wheel holds a copy of a checkout's `instances/suite`."""
    in_wheel = _PACKAGE / "published"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / "instances" / "suite"


def instance_file(folder: Path, name: str) -> Path:
    return folder / f"{name}{_SUFFIX}"


def published_instances() -> dict[str, Path]:
    files = sorted(suite_folder().glob(f"*{_SUFFIX}"))
    return {path.name.removesuffix(_SUFFIX): path for path in files}
