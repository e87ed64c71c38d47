"""Nothing in the output folder is lost: not the user's files, and not the last finished study."""

import os
import shutil
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.study.studies import read_csv, study
from vnoma_opt import InputError, bench, report
from vnoma_opt.study.results import collect
from vnoma_opt.study.store import reading

FIRST = study({"ha": {}, "cle": {}, "exact": {}})
SECOND = study({"co": {}})


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    """They take seconds to draw, and are files like any other here."""

    def stand_in(results, jobs, beside):
        return {f"figures/{row.solver}.pdf": b"drawn" for row in results.rows}, ()

    monkeypatch.setattr("vnoma_opt.reporting.rendering.report_files", stand_in)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def interrupt(activity, done, total):
    if done:
        raise KeyboardInterrupt


def test_the_users_files_stay_and_ours_that_are_outdated_go(out):
    bench(FIRST, out)
    theirs = [".checkpoints/model.pt", "figures/mine.pdf", "figures/ha.pdf", "policies/a.npz"]
    for name in theirs:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
    bench(SECOND, out, jobs=1)
    assert [(out / name).read_text() for name in theirs] == ["mine"] * 4
    assert {path.stem for path in (out / "figures").iterdir()} == {"mine", "ha", "co"}


@pytest.mark.parametrize("name", ["results.csv", "index.html", "figures/co.pdf"])
def test_an_edited_or_foreign_file_is_never_replaced(out, name):
    (out / name).parent.mkdir(exist_ok=True)
    with (out / name).open("a") as file:
        file.write("my notes")
    with pytest.raises(InputError, match=f"already holds {name}"):
        bench(SECOND, out, jobs=1)
    assert (out / name).read_text(encoding="utf-8").endswith("my notes")
    (out / name).rename(out / "kept")
    assert len(bench(SECOND, out, jobs=1).rows) == 4


def test_a_store_vouches_for_no_other_file_and_a_foreign_database_is_left_alone(out, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    with closing(sqlite3.connect(folder / "runs.sqlite")) as database:
        database.execute("CREATE TABLE runs (loss)")
    before = contents(folder)
    with pytest.raises(InputError, match="another program's database"):
        bench(FIRST, folder)
    assert contents(folder) == before
    shutil.copy(out / "runs.sqlite", folder)
    (folder / "results.csv").write_text("precious")
    for call in (lambda: bench(FIRST, folder), lambda: report(folder)):
        with pytest.raises(InputError, match=r"already holds results\.csv"):
            call()
    assert (folder / "results.csv").read_text() == "precious"


def test_a_report_that_has_no_list_of_its_files_is_kept_aside(tmp_path):
    fixture = Path(__file__).parent / "format_1"
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as database:
        database.executescript((fixture / "runs.sql").read_text())
    old = shutil.copy(fixture / "results.csv", tmp_path)
    with pytest.warns(UserWarning, match="kept in earlier-report-1"):
        assert len(report(tmp_path).rows) == 3
    assert read_csv(tmp_path / "earlier-report-1/results.csv") == read_csv(fixture / "results.csv")
    assert Path(old).read_bytes().startswith(b"\xef\xbb\xbfinstance,")
    assert report(tmp_path).warnings == ()


@pytest.mark.parametrize("change", ["study", "release", "fresh"])
def test_the_last_finished_study_stays_whole_until_the_next_one_is(
    first_study, out, monkeypatch, change
):
    if change == "release":
        monkeypatch.setattr("vnoma_opt.__version__", "99.0")
    document = SECOND if change == "study" else FIRST
    with pytest.raises(KeyboardInterrupt):
        bench(document, out, jobs=1, fresh=change == "fresh", progress=interrupt)
    with pytest.warns(UserWarning, match="A later one is unfinished"):
        shown = report(out)
    assert list(map(repr, shown.rows)) == list(map(repr, first_study[1].rows))
    resumed = bench(document, out, jobs=1)
    assert resumed.jobs_done == (4 if change == "study" else 18)  # one explains the optimum
    assert list(map(repr, report(out).rows)) == list(map(repr, resumed.rows))


@contextmanager
def read_only(folder):
    """Root may write anywhere, so it becomes another user for a while."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555)
    user = os.geteuid()
    os.setresuid(user or 65534, user or 65534, user)
    try:
        yield
    finally:
        os.setresuid(user, user, user)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755)


@pytest.mark.parametrize("state", ["closed", "write-ahead", "killed"])
def test_a_read_only_store_serves_several_readers_at_once(out, state):
    with TemporaryDirectory() as home, closing(sqlite3.connect(out / "runs.sqlite")) as writer:
        Path(home).chmod(0o777)
        if state != "closed":
            writer.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL")
            writer.executescript("UPDATE records SET key = key || ''")
        if state != "killed":
            writer.close()
        folder = shutil.copytree(out, Path(home, "store"))
        before = contents(folder)
        report(shutil.copytree(out, Path(home, "loads every module")))
        with read_only(folder), ExitStack() as stack:
            readers = [stack.enter_context(reading(folder)) for _ in range(2)]
            assert [len(collect(each).rows) for each in readers] == [12, 12]
            assert len(report(folder, Path(home, "report")).rows) == 12
            with pytest.raises(InputError, match=r"read-only.*-o"):
                report(folder)
            assert bench(FIRST, Path(home, "new"), reuse=[folder], draw=False).reused == 12
        assert contents(folder) == before


def test_a_results_file_that_a_spreadsheet_holds_open_stops_nothing(out, monkeypatch):
    def replace(draft, target):
        if target.name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return os.rename(draft, target)  # noqa: PTH104

    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", replace)
        with pytest.warns(UserWarning, match=r"results\.csv is open.*results\.new\.csv"):
            bench(SECOND, out, jobs=1)
    assert {row["solver"] for row in read_csv(out / "results.new.csv")} == {"co"}
    assert (out / "figures/co.pdf").exists()
    report(out)
    assert {row["solver"] for row in read_csv(out / "results.csv")} == {"co"}
    assert not (out / "results.new.csv").exists()
