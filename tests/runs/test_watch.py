"""Validation, the best model, the callback, TensorBoard and progress lines."""

import random
import re

import numpy as np
import pytest
import torch
from PIL import Image

import mtclib
from mtclib.evaluation.validation import validator
from mtclib.files import read_rows
from mtclib.runs import watch
from tests.runs.helpers import CLIPS, TINY, same, train

EVERY_2 = TINY | {"validate_every": 2}


def scripted(monkeypatch, *scores):
    values = iter(scores)
    monkeypatch.setattr(
        "mtclib.trainer.validator", lambda clips: lambda model: {"score": next(values)}
    )


def rows(run):
    return [row | {"seconds": ""} for row in read_rows(run / "validation.csv")]


def test_a_named_set_is_scored_by_swap_skill_on_its_val_split(tmp_path):
    calls = []
    model = train(
        tmp_path,
        data="puppets",
        settings=EVERY_2 | {"size": 32, "data.frames": 8},
        callback=lambda step, scores, model: calls.append((step, scores, model.training)),
    )
    table = read_rows(tmp_path / "validation.csv")
    assert list(table[0]) == ["step", "stage", "seconds", "split", "score", "swap_skill"]
    assert [(row["step"], row["split"]) for row in table] == [(s, "val") for s in "245"]
    expected = validator(mtclib.dataset("puppets", "val", size=32, frames=8))(model)
    assert [step for step, *_ in calls] == [2, 4, 5] and calls[-1][1:] == (expected, False)
    assert model.history["validation.score"] == float(table[-1]["score"])
    assert float(table[-1]["score"]) == pytest.approx(expected["score"], abs=1e-6)
    assert Image.open(tmp_path / "swaps.png").size == (5 * 34 - 2, 4 * 34 - 2)


def test_a_dataset_is_scored_without_labels_and_says_on_which_clips(tmp_path, capsys):
    train(tmp_path / "a", steps=1)
    assert "scores come from training clips" in capsys.readouterr().err
    train(tmp_path / "b", steps=1, val=CLIPS[:2])
    assert [rows(tmp_path / run)[0]["split"] for run in "ab"] == ["train", "val"]
    assert "resemblance/motion" in rows(tmp_path / "b")[0]


class Normalised(mtclib.MTCVAE):
    """It has statistics that any pass in training mode moves."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.norm = torch.nn.BatchNorm2d(3)

    def posteriors(self, chunks, flow):
        return super().posteriors(self.norm(chunks.flatten(0, 2)).view(chunks.shape), flow)


def test_watching_leaves_the_weights_alone_also_across_a_resume(tmp_path):
    def meddle(step, scores, model):
        model(torch.rand(2, model.window, 3, 32, 32))
        random.random(), np.random.rand(), model.eval()
        if step == stop:
            raise KeyboardInterrupt

    def run(name, every):
        options = {"settings": TINY | {"validate_every": every}, "val": CLIPS[:2]}
        return train(tmp_path / name, Normalised, callback=meddle, **options)

    stop = 2
    with pytest.raises(KeyboardInterrupt):
        run("broken", 2)
    assert mtclib.load(tmp_path / "broken", cls=Normalised).history["steps"] == 2
    stop, unwatched = None, run("unwatched", 0)
    assert same(unwatched, run("whole", 2)) and same(unwatched, run("broken", 2))
    assert rows(tmp_path / "broken") == rows(tmp_path / "whole")
    assert not (tmp_path / "unwatched/validation.csv").exists()


def test_the_best_model_survives_worse_steps_and_a_resume(tmp_path, monkeypatch):
    scripted(monkeypatch, float("nan"), 0.7, 0.2, 0.6, 0.7, 0.1)
    seen = {}

    def keep(step, scores, model):
        seen[step] = {k: v.clone() for k, v in model.state_dict().items()}

    for steps, best_step, val in ((6, 4, None), (8, 4, None), (10, 10, None), (12, 12, CLIPS[:2])):
        train(tmp_path, steps=steps, settings=EVERY_2, callback=keep, val=val)
        best = mtclib.load(tmp_path / "best.safetensors")
        assert best.history["steps"] == best_step
        torch.testing.assert_close(best.state_dict(), seen[best_step], rtol=0, atol=0)
        assert mtclib.load(tmp_path).history["steps"] == steps


def test_no_step_before_the_last_stage_is_the_best(tmp_path, monkeypatch):
    scripted(monkeypatch, 0.9, 0.8, 0.3, 0.2)
    kept = []

    def look(step, scores, model):
        kept.append((tmp_path / "best.safetensors").exists())

    settings = {"window": 4, "batch": 2, "validate_every": 2, "pretraining": 0.5}
    train(tmp_path, "shuffleflow", steps=8, settings=settings, callback=look)
    assert kept == [False, False, True, True]
    assert mtclib.load(tmp_path / "best.safetensors").history["steps"] == 6


@pytest.mark.parametrize(("steps", "every"), [(100, 750), (6500, 750), (50_001, 2501)])
def test_by_default_a_run_is_validated_at_most_twenty_times(steps, every):
    run = type("Run", (), {"steps": steps, "log": []})
    assert watch.Watcher(run, None, None, None, None).every == every


def test_an_unusable_validation_clip_does_not_end_training(tmp_path):
    val = [clip.video for clip in CLIPS]
    val[-1] = val[-1] * 255
    with pytest.warns(UserWarning, match="cannot validate: Clip 4 must lie in"):
        assert train(tmp_path, steps=2, val=val).history["steps"] == 2


def test_tensorboard_shows_what_the_tables_hold(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    for steps in (2, 4):
        train(tmp_path, steps=steps, settings=EVERY_2)
    board = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for tag, file in (("main/loss", "log.csv"), ("validation/score", "validation.csv")):
        table = {int(r["step"]): float(r[tag.split("/")[1]]) for r in read_rows(tmp_path / file)}
        assert {e.step: e.value for e in board.Scalars(tag)} == pytest.approx(table, 1e-5, 1e-6)
    assert [image.step for image in board.Images("swaps")] == [2, 4]


def test_without_tensorboard_there_are_no_events(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "find_spec", lambda name: None)
    train(tmp_path, steps=1)
    assert not (tmp_path / "tensorboard").exists()


@pytest.mark.parametrize(("seconds", "steps"), [(1e9, "245"), (0, "12345")])
def test_redirected_output_gets_plain_lines(tmp_path, monkeypatch, capsys, seconds, steps):
    monkeypatch.setattr(watch, "LINE_SECONDS", seconds)
    scripted(monkeypatch, 0.1, 0.2, 0.3)
    train(tmp_path, settings=EVERY_2)
    text = capsys.readouterr().err
    assert re.findall(r"(?m)^step (\d) of 5, loss", text) == list(steps) and "\r" not in text
    assert re.search(r"step 4 of 5, loss [\d.]+, score 0\.200, \d\d:\d\d left\n", text)
