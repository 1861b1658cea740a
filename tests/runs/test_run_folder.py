"""A run folder among other programs, such as spreadsheets."""

import csv
from pathlib import Path

import pytest

from mtclib.files import read_rows, write_rows
from mtclib.runs.saving import read_tensors, write_tensors
from tests.runs.helpers import train

SAVED_AGAIN = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "empty rows": lambda text: (text + ",,,,,,\n\n").encode(),
}


def steps_in(log):
    return [int(row["step"]) for row in read_rows(log)]


def as_released(run):
    """Version 0.1.0 kept the log only in log.csv."""
    tensors, header = read_tensors(run / "checkpoint.safetensors")
    del header["checksum"], header["request"]
    tensors.pop("log", None)
    write_tensors(run / "checkpoint.safetensors", tensors, header)


@pytest.mark.parametrize("suffix", [".csv", ".png"])
def test_a_file_that_is_held_open_costs_nothing(tmp_path, monkeypatch, suffix):
    def replace(draft, path):
        if Path(path).suffix == suffix:
            raise PermissionError(13, "Access is denied")  # as on Windows
        return real(draft, path)

    real = Path.replace
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="open in another") as told:
        patch.setattr(Path, "replace", replace)
        assert train(tmp_path, steps=2).history["steps"] == 2
    assert len({str(warning.message) for warning in told}) == len(told)
    train(tmp_path, steps=2)
    assert steps_in(tmp_path / "log.csv") == [1, 2] and steps_in(tmp_path / "validation.csv") == [2]


@pytest.mark.parametrize("how", SAVED_AGAIN)
def test_a_log_that_a_spreadsheet_saved_keeps_its_values(tmp_path, how):
    train(tmp_path, steps=1)
    as_released(tmp_path)
    log = tmp_path / "log.csv"
    before = read_rows(log)
    log.write_bytes(SAVED_AGAIN[how](log.read_text()))
    train(tmp_path, steps=2)
    assert read_rows(log)[:1] == before and steps_in(log) == [1, 2]


def test_an_unreadable_log_is_rebuilt_or_else_kept(tmp_path):
    log, other = tmp_path / "log.csv", "step\n1\n".encode("utf-16")
    train(tmp_path, steps=1)
    log.write_bytes(other)
    train(tmp_path, steps=2)
    assert steps_in(log) == [1, 2]
    as_released(tmp_path)
    log.write_bytes(other)
    with pytest.warns(UserWarning, match=r"kept as log-unreadable\.csv"):
        train(tmp_path, steps=3)
    assert steps_in(log) == [3] and (tmp_path / "log-unreadable.csv").read_bytes() == other


def test_a_files_name_does_not_become_a_formula(tmp_path, videos):
    (videos / "0.mp4").rename(videos / "=1+1.mp4")
    train(tmp_path / "run", data=videos, steps=1, settings={"size": 32})
    assert "\n'=1+1.mp4," in (tmp_path / "run/split.csv").read_text()
    assert "=1+1.mp4" in [row["file"] for row in read_rows(tmp_path / "run/split.csv")]


def test_text_is_guarded_and_comes_back_and_numbers_are_left_alone(tmp_path):
    texts = ["=A1", "+x", "-x.mp4", "@home", "\t=1", "'=A1", "'tis", "-1.5e-07", "a;b,c"]
    write_rows(tmp_path / "t.csv", [{"=key": text} for text in texts])
    with (tmp_path / "t.csv").open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=key", *(f"'{text}" for text in texts[:6]), *texts[6:]]
    assert read_rows(tmp_path / "t.csv") == [{"=key": text} for text in texts]


def test_hidden_files_of_the_user_are_left_alone(tmp_path):
    mine = [tmp_path / name for name in (".notes", ".draft-paper/main.tex")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    train(tmp_path, steps=1)
    assert [path.read_text() for path in mine] == ["mine"] * 2
