"""What a new run takes from ``init``, and from the folder that it runs in."""

import shutil
from pathlib import Path

import pytest
import torch

import mtclib
from mtclib.checks import BuiltIn
from mtclib.cli import main
from tests.runs.helpers import LOOK, SMALL, train


class Gated(mtclib.MTCVAE):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.gate = torch.nn.Linear(2, 2).requires_grad_(False)


@pytest.fixture(autouse=True)
def among_the_videos(videos, monkeypatch):
    monkeypatch.chdir(videos.parent)


def test_a_class_with_a_new_layer_starts_from_a_shipped_model(capsys):
    gated = "tests.runs.test_init:Gated"
    assert main(f"train {gated} videos -o run --steps 1 --init mtcvae-puppets".split()) == 0
    assert "start untrained: gate." in capsys.readouterr().err


def test_init_keeps_the_crop_and_the_frame_rate_unless_they_are_stated():
    train("first", data="videos", steps=1, settings=SMALL | LOOK)
    model = train("next", data="videos", steps=1, settings={"batch": 2}, init="first")
    assert (model.settings.size, model.crop, model.fps) == (32, "letterbox", 15)
    model = train("other", data="videos", steps=1, settings={"data.fps": 20}, init="first")
    assert (model.crop, model.fps) == ("letterbox", 20)
    model = train("plain", steps=1, init="first")  # bare clips tell neither
    assert (model.crop, model.fps) == ("letterbox", 15)


def test_init_loads_the_layers_that_match_and_names_the_new_ones():
    first = train("first", data="videos", steps=1, settings=SMALL, seed=1).state_dict()
    slow = {"learning_rate": 1e-9, "batch": 2}
    with pytest.warns(UserWarning, match=r"are new, and start untrained: gate\.$"):
        gated = train("gated", Gated, "videos", 1, slow, init="first")
    for key, value in gated.named_parameters():
        assert key.startswith("gate") or torch.allclose(value, first[key], atol=1e-5)
    with pytest.warns(UserWarning, match=r"have no place in this model: gate\.$"):
        train("plain", data="videos", steps=1, settings=slow, init="gated")

    with pytest.warns(UserWarning, match="start untrained") as told:
        wider = train("wider", data="videos", steps=1, settings=slow | {"maps": 6}, init="first")
    named = str(told.pop(UserWarning).message).partition(": ")[2].rstrip(".").split(", ")
    kept = {k: v for k, v in wider.named_parameters() if k.rpartition(".")[0] not in named}
    assert kept and all(torch.allclose(v, first[k], atol=1e-5) for k, v in kept.items())


def test_a_folder_of_videos_wins_over_a_data_set_and_a_run_keeps_its_own():
    drawn = SMALL | {"data.frames": 8, "data.clips": 4}
    train("drawn", data="puppets", steps=1, settings=drawn)
    Path("puppets").mkdir()
    with pytest.warns(UserWarning, match="built-in puppets, because ./puppets holds no videos"):
        assert mtclib.dataset("puppets").name == "puppets"
    shutil.copytree("videos", "puppets/monday")
    with pytest.warns(UserWarning, match=r"Using the videos in \./puppets"):
        assert train("mine", data="puppets", steps=1, settings=SMALL).history["data.clips"] == 3
    with pytest.warns(UserWarning, match="resumes on the built-in puppets"):
        assert train("drawn", data="puppets", steps=2, settings=drawn).history["data.clips"] == 4
    assert mtclib.dataset(BuiltIn("puppets")).name == "puppets"
    shutil.rmtree("puppets")
    with pytest.raises(ValueError, match="was 'folder', now 'puppets'"):
        train("mine", data="puppets", steps=2, settings=SMALL)


def test_a_data_sets_own_files_and_a_run_of_its_name_do_not_replace_it(monkeypatch):
    train("puppets", data="videos", steps=1, settings=SMALL)  # its previews are videos
    assert mtclib.dataset("puppets").name == "puppets"
    Path("taichi/train").mkdir(parents=True)
    shutil.copy("videos/0.mp4", "taichi/train/a#000000#000015.mp4")
    assert mtclib.dataset("taichi", root="taichi").name == "taichi"
    monkeypatch.setenv("MTCLIB_DATA", ".")
    assert mtclib.dataset("taichi").name == "taichi"


def test_a_run_wins_over_a_shipped_model_of_its_name():
    train("mtcvae-puppets", data="videos", steps=1, settings=SMALL)
    with pytest.warns(UserWarning, match="not the shipped model"):
        assert mtclib.load("mtcvae-puppets").history["steps"] == 1
    assert mtclib.load(BuiltIn("mtcvae-puppets")).history["steps"] > 1
