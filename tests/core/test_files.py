import pytest

from vnoma_opt import InputError
from vnoma_opt.core import files


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    target = tmp_path / "out.json"
    target.write_text("old")

    def fill_the_disk():
        with files.replacing(target) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match=r"out\.json: cannot be written: No space"):
        fill_the_disk()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.json", "old")]


@pytest.mark.parametrize("name", ["big.json", "big.json.gz"])
def test_a_file_past_the_limit_is_refused_unparsed(tmp_path, monkeypatch, name):
    files.write_json(tmp_path / name, [0] * 10_000)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="past the limit of 1,000"):
        files.read_json(tmp_path / name)
