import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import mtclib
from mtclib.book.experiments.recording import record
from mtclib.cli import main


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inspect(capsys, line):
    assert main(["inspect", *line.split()]) == 0
    text = capsys.readouterr().out
    assert main(["inspect", *line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out), text


def wide(path):
    """A green square between two red ones."""
    video = torch.zeros(10, 3, 64, 192)
    video[:, 0] = 1
    video[..., 56:136] = torch.tensor([0, 1.0, 0])[:, None, None]
    mtclib.write_video(path, video, fps=10)


def pixels_of(channel, sheet):
    colours = np.asarray(Image.open(sheet)).astype(int)
    return int((2 * colours[..., channel] - colours.sum(2) > 200).sum())


def test_a_folder_is_counted_and_its_faults_are_named(videos, capsys):
    (videos / "labels.csv").write_text(
        "file,person,split\n0,ann,train\n1,ann,test\n2,,train\n3,bo,val"
    )
    (videos / "notes.txt").write_text("filmed on Monday")
    (videos / "3.mp4").write_bytes((videos / "0.mp4").read_bytes()[:200])
    found, text = inspect(capsys, "videos --set data.fps=15 -o sheet.png")
    assert found["splits"]["clips"] == {"train": 2, "val": 1, "test": 1}
    assert found["splits"]["frames"] == {"train": 30, "val": 0, "test": 15}
    assert found["label person"]["ann"] == {"train": 1, "val": 0, "test": 1}
    assert found["label person"]["(none)"] == {"train": 1, "val": 0, "test": 0}
    assert list(found["left out"]) == ["notes.txt"] and "notes.txt" in text
    (message,) = found["unusable, so training would refuse"]
    assert "3.mp4" in message and message in text


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_sheet_shows_the_clips_after_cropping(capsys):
    wide("videos/wide.mp4")
    inspect(capsys, "videos -o centre.png")
    inspect(capsys, "videos -o boxed.png --set data.crop=letterbox")
    assert pixels_of(1, "centre.png") == 3 * 64 * 64 and pixels_of(0, "centre.png") == 0
    assert pixels_of(0, "boxed.png") > pixels_of(1, "boxed.png") > 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "frames"), [("wide.mp4", 25), ("frames", 10)])
def test_one_video_is_shown_whole_and_cropped(capsys, name, frames):
    wide(name)
    found, _ = inspect(capsys, f"{name} --set data.size=32 -o sheet.png")
    assert found["file"] == {"width": 192, "height": 64}
    assert found["the model sees"] == {"size": 32, "fps": 25, "crop": "centre", "frames": frames}
    assert pixels_of(1, "sheet.png") > 3 * 64 * 64 and pixels_of(0, "sheet.png") > 0


def test_a_named_data_set(capsys):
    found, _ = inspect(capsys, "puppets --set data.clips=6 --set data.frames=2 -o sheet.png")
    assert found["splits"]["clips"]["train"] == 6
    assert sum(row["train"] for row in found["label hat"].values()) == 6


def test_a_shipped_model_shows_its_recorded_scores(capsys):
    found, text = inspect(capsys, "mtcvae-puppets")
    assert found["scores"] == record("mtcvae-puppets")["scores"]
    assert found["settings"]["chunk"] == 5 and found["data"]["name"] == "puppets"
    assert "6,500 steps" in text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nothing", "no file, folder"),
        ("videos -o sheet.jpg", "ends in .png"),
        ("photo.png -o photo.png", "would replace an input"),
        ("videos -o videos/new/sheet.png", "taken for a frame"),
        ("videos --set chunk=3", "Cannot set chunk"),
        ("videos --set data.crop=round", "Unknown crop"),
        ("mtcvae-puppets --set data.size=32", "cannot change a saved model"),
        ("mtcvae-puppets -o sheet.png", "Only a run folder"),
        ("empty", "holds no videos"),
        ("broken.safetensors", "damaged"),
    ],
)
def test_errors_are_one_line(tmp_path, videos, capsys, line, cause):
    Image.new("RGB", (8, 8)).save("photo.png")
    shutil.copy("photo.png", "broken.safetensors")
    (tmp_path / "empty").mkdir()
    assert main(["inspect", *line.split()]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
