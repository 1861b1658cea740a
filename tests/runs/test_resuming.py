"""What a run takes from its own record, from ``init``, and from the folder that it runs in."""

import errno
import shutil
from pathlib import Path

import pytest
import torch

import mtclib
from mtclib.checks import BuiltIn
from mtclib.data import DATASETS, options_of
from mtclib.data.download import DRAWN
from mtclib.runs.config import read_config
from tests.runs.helpers import same, train

SMALL = {"size": 32, "chunk": 3, "maps": 4, "batch": 2, "validate_every": 0}
LOOK = {"data.crop": "letterbox", "data.fps": 15}


class Gated(mtclib.MTCVAE):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.gate = torch.nn.Linear(2, 2).requires_grad_(False)


@pytest.fixture(autouse=True)
def among_the_videos(videos, monkeypatch):
    monkeypatch.chdir(videos.parent)


def test_a_bare_command_resumes_with_all_that_the_run_began_with():
    train("first", data="videos", steps=1, settings=SMALL)
    settings = SMALL | LOOK | {"learning_rate": 0.01, "micro_batch": 2, "data.frames": 9}
    everything = {"data": "videos", "settings": settings, "seed": 3, "init": "first"}
    train("run", steps=1, **everything)
    shutil.copytree("run", "copy")
    for view in ("settings.toml", "model.safetensors", "split.csv"):
        Path("run", view).unlink()
    bare = train("run", data="videos", steps=2, settings={})
    full = train("copy", steps=2, **everything)
    assert same(bare, full) and (bare.fps, bare.crop) == (15, "letterbox")
    assert bare.history | {"seconds": 0} == full.history | {"seconds": 0}
    assert read_config("run/settings.toml") == read_config("copy/settings.toml")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 0}, "seed was 3, now 0"),
        ({"preset": "paper"}, "networks was 'compact', now 'conv3d'"),
        ({"settings": {"data.fps": 25}}, "data.fps was 15, now 25"),
        ({"settings": {"size": 64}}, "size was 32, now 64"),
        ({"data": "puppets"}, "data.name was 'folder', now 'puppets'"),
    ],
)
def test_what_the_command_states_must_still_agree(change, cause):
    train("run", data="videos", steps=1, settings=SMALL | LOOK, seed=3)
    with pytest.raises(ValueError, match=cause):
        train("run", **{"data": "videos", "settings": {}} | change)


def test_a_run_outlives_a_change_of_its_preset(monkeypatch):
    before = train("run", data="videos", steps=1, settings=SMALL, preset="small").settings
    monkeypatch.setitem(mtclib.MTCVAE.presets["small"]["default"], "content_size", 6)
    assert train("run", data="videos", steps=2, settings=SMALL, preset="small").settings == before


@pytest.mark.parametrize("name", [*DRAWN, "sprites", "weizmann"])
def test_the_record_of_a_data_set_opens_the_same_clips(name):
    first = DATASETS[name](split="train")
    facts = first.describe() | {"clips": len(first)}
    options = {key: facts[key] for key in options_of(BuiltIn(name)) if key in facts}
    for split in ("train", "val"):
        plain, again = mtclib.dataset(name, split), mtclib.dataset(name, split, **options)
        assert (again.describe(), len(again), first.name) == (plain.describe(), len(plain), name)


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


@pytest.mark.parametrize("write", ["pathlib.Path.mkdir", "filelock.FileLock.acquire"])
def test_a_full_disk_is_named_and_the_run_resumes(monkeypatch, write):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    train("run", steps=1)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no room on the disk for"):
        patch.setattr(write, full)
        train("run", steps=2)
    assert train("run", steps=2).history["steps"] == 2
