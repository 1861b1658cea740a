import io
import json
import subprocess
import sys

import pytest

import mtclib
from mtclib.cli import _setting, main
from mtclib.models import MODELS


def run(line):
    return main(line.split())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "mtclib", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "reenact" in done.stdout and "torch" not in done.stderr


def test_list(capsys):
    assert run("list") == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "mtcvae-puppets" in lines[2] and "mtcvae-f3 Table F.3: the order" in lines


def test_every_value_of_a_preset_can_be_typed():
    tables = (
        table for cls in MODELS.values() for p in cls.presets.values() for table in p.values()
    )
    for key, value in (item for table in tables for item in table.items()):
        assert _setting(f"{key}={value}") == (key, value)


def test_from_a_folder_of_videos_to_a_swap(videos, capsys):
    options = "--steps 2 --set size=32 --set data.fps=15 --set overlap_tail=False --set beta=2e0"
    assert run(f"train mtcvae videos -o run {options}") == 0
    model = mtclib.load("run")
    assert (model.fps, model.settings.overlap_tail, model.settings.beta) == (15, False, 2)
    assert run("reenact run videos/0.mp4 videos/1.mp4 -o out.mp4") == 0
    assert mtclib.read_video("out.mp4").shape == (15, 32, 32, 3)
    capsys.readouterr()
    assert run("evaluate run puppets --pairs 4 --json") == 0
    assert json.loads(capsys.readouterr().out)["swaps"] == 4


def test_own_model_and_data(tmp_path, videos):
    (tmp_path / "my_lab.py").write_text(
        "import mtclib, torch\n"
        "class Mine(mtclib.MTCVAE): pass\n"
        "def clips(): return list(torch.rand(3, 10, 3, 32, 32))\n"
    )
    assert run("train my_lab:Mine my_lab:clips -o run --steps 1") == 0
    assert run("reenact run videos/0.mp4 videos/1.mp4 -o out.gif") == 1
    assert run("reenact run videos/0.mp4 videos/1.mp4 -o out.gif --cls my_lab:Mine") == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reenact mtcvae-pupets a b -o c.mp4", "mtcvae-puppets, mtcvae-sprites"),
        ("reenact mtcvae-puppets videos/0.mp4 b.mp4 -o c.mp4", "b.mp4 does not exist"),
        ("reenact mtcvae-puppets videos/0.mp4 videos/1.mp4 -o c.avi", "use .mp4"),
        ("train mtcvae puppets -o run --set chunk=two", "chunk must be a whole number"),
        ("train nowhere:Model puppets -o run", "Cannot import"),
        ("evaluate mtcvae-puppets videos --split val", "no clips"),
        ("evaluate mtcvae-puppets puppets --set chunk=3", "Cannot set chunk"),
    ],
)
def test_errors_are_one_line(videos, capsys, line, cause):
    assert run(line) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message


@pytest.mark.parametrize(
    ("line", "status", "shown"),
    [
        ("reproduce leaderboard --shipped", 0, "\\u03b2-TCVAE"),
        ("inspect видео", 0, "\\u0432"),
        ("train mtcvae videos -o β --steps 1 --set size=32", 0, "\\u03b2"),
        ("reenact mtcvae-puppets videos/0.mp4 videos/1.mp4 -o β.mp4", 0, "\\u03b2"),
        ("encode mtcvae-puppets videos -o β.npz", 0, "\\u03b2"),
        ("export mtcvae-puppets -o β.safetensors", 0, "\\u03b2"),
        ("compare ψ.safetensors --data puppets --pairs 2", 0, "\\u03c8"),
        ("evaluate β puppets", 1, "\\u03b2"),
    ],
)
def test_a_console_that_lacks_a_letter(tmp_path, videos, model, monkeypatch, line, status, shown):
    (tmp_path / "видео").mkdir()
    (tmp_path / "видео" / "в.txt").touch()
    (videos / "2.mp4").rename(tmp_path / "видео" / "2.mp4")
    model.save("ψ.safetensors")
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(sys, "stderr", console)
    assert run(line) == status
    assert shown in console.buffer.getvalue().decode("cp1252")
