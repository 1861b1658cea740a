import shutil
from dataclasses import replace

import pytest
import torch

import mtclib
from mtclib.book.experiments import execute
from mtclib.book.experiments.catalogue import Experiment
from mtclib.book.experiments.execute import folder_of, trained
from mtclib.book.experiments.recording import recorded_faces, scored_clips
from mtclib.runs.checkpoint import CHECKPOINT
from mtclib.runs.saving import read_tensors, write_tensors


def test_no_folder_replaces_an_experiments_data(videos, monkeypatch):
    monkeypatch.chdir(videos.parent)
    shutil.copytree(videos, "puppets")
    e = Experiment("puppets", {"size": 32, "validate_every": 0, "data.frames": 10}, 1)
    assert trained(e, videos.parent / "run", "cpu").history["data.name"] == "puppets"
    assert scored_clips(e).name == "puppets"


def test_a_run_from_before_a_setting_existed_is_found_and_a_changed_one_is_not(
    monkeypatch, tmp_path
):
    e = Experiment("puppets", {"size": 32, "validate_every": 0, "data.clips": 4}, 1)
    old = tmp_path / "trial-078c36"
    trained(e, old, "cpu")
    tensors, header = read_tensors(old / CHECKPOINT)
    del header["recipe"]["warm_up"]
    write_tensors(old / CHECKPOINT, tensors, header)
    assert folder_of("trial", e, tmp_path) == old
    assert folder_of("trial-6pairs", replace(e, pairs=6), tmp_path) == old

    changes = ({"warm_up": 0.5}, {"batch": 2}, {"data.clips": 5}, {"data.actions": 1})
    others = [replace(e, settings=e.settings | change) for change in changes]
    for other in (*others, replace(e, steps=2), replace(e, seed=1)):
        assert not folder_of("trial", other, tmp_path).exists()
    monkeypatch.setattr(mtclib.MTCVAE, "version", 2)
    assert not folder_of("trial", e, tmp_path).exists()


@pytest.fixture
def copying(monkeypatch):
    """A run that trains and scores nothing, and whose model copies its driver."""
    monkeypatch.setattr(mtclib.MTCVAE, "reenact", lambda model, source, driver: driver)
    monkeypatch.setattr(execute, "trained", lambda *_: mtclib.load("mtcvae-expressions"))
    monkeypatch.setattr(execute, "evaluate", lambda *_, **options: {})
    monkeypatch.setattr(execute, "source_scores", lambda *_: {})


def test_a_run_on_faces_keeps_its_outputs_at_the_apex(copying, tmp_path):
    e = Experiment("expressions", {"data.scenario": "motion"})
    execute.run("copy", e, tmp_path, tmp_path, "cpu")
    found = {key: torch.cat(faces) for key, faces in recorded_faces("copy", tmp_path).items()}
    errors = {key: (faces - found["output"]).abs().mean() for key, faces in found.items()}
    assert found["output"].shape == (6, 3, 64, 64) and errors["driver"] < 0.02 < errors["truth"]
    assert (tmp_path / "copy.webp").stat().st_size < 15_000


@pytest.mark.parametrize(("people", "seed"), [("london", 0), ("blends", 1)])
def test_the_photographs_and_later_seeds_keep_no_picture(copying, tmp_path, people, seed):
    e = Experiment("expressions", {"data.people": people}, seed=seed)
    execute.run("copy", e, tmp_path, tmp_path, "cpu")
    assert [path.name for path in tmp_path.glob("copy.*")] == ["copy.json"]
