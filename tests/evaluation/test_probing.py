"""Probes of codes whose answers are known."""

import json
import shutil
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import torch
from PIL import Image

import mtclib
from mtclib.cli import main
from mtclib.data.clips import Clip, Clips
from mtclib.evaluation.probing import headline

PEOPLE, ACTIONS = 10, 4


class Coded(Clips):
    """Each clip spells its person, its action and its take in its first three pixels."""

    name, fps = "coded", 10.0
    content_factors: ClassVar = {"person": tuple(map(str, range(PEOPLE)))}
    motion_factors: ClassVar = {"action": tuple(map(str, range(ACTIONS)))}

    def __init__(self, takes=3, rows=None):
        super().__init__("test", 32, 2)
        self.rows = rows or list(np.ndindex(PEOPLE, ACTIONS, takes))

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        video = torch.zeros(2, 3, 32, 32)
        video[:, 0, 0, :3] = torch.tensor(self.rows[index]) / 255
        return Clip(video, dict(zip(("person", "action", "take"), self.rows[index], strict=True)))


class Oracle(mtclib.Model):
    """Each code is a random vector that depends on the named pixels alone."""

    window = stride = source_frames = 2
    code_sizes = (64, 64)

    @dataclass(frozen=True)
    class Settings(mtclib.Model.Settings):
        content: str = "0"
        motion: str = "1"

    def __init__(self, **settings):
        super().__init__(**{"size": 32} | settings)
        self.unused = torch.nn.Linear(1, 1)

    def _encode(self, videos, pool):
        spelt = (255 * videos[0, 0, 0, 0, :3]).round().int().tolist()
        content, motion = (
            torch.tensor(np.random.RandomState([spelt[int(i)] for i in read]).randn(1, 64)).float()
            for read in (self.settings.content, self.settings.motion)
        )
        return mtclib.Codes(content, motion[None], 2)

    forward = loss_weights = _decode = None


def four(scores):
    return [scores[f"{a}/{b}"] for a in ("person", "action") for b in ("content", "motion")]


@pytest.mark.parametrize(
    ("content", "motion", "expected"),
    [
        ("0", "1", [1, 0.1, 0.25, 1]),
        ("1", "0", [0.1, 1, 1, 0.25]),
        ("012", "210", [0.1, 0.1, 0.25, 0.25]),
    ],
    ids=["perfect", "swapped", "random"],
)
def test_known_answers(content, motion, expected):
    scores = mtclib.probe(Oracle(content=content, motion=motion), Coded())
    assert four(scores) == pytest.approx(expected, abs=0.11)
    assert [value == 1 for value in four(scores)] == [value == 1 for value in expected]
    assert (scores["person/chance"], scores["action/chance"]) == (0.1, 0.25)


def test_an_action_that_each_person_codes_in_their_own_way_is_not_found():
    assert mtclib.probe(Oracle(motion="01"), Coded())["action/motion"] < 0.5


def test_a_clip_in_two_splits_is_never_on_both_sides():
    assert mtclib.probe(Oracle(content="012"), [Coded(), Coded()])["person/content"] < 0.25


def test_few_shots_are_only_as_many_as_every_class_has():
    with pytest.warns(UserWarning, match=r"Not probed: person from 20 clips \(a class has too few"):
        scores = mtclib.probe(Oracle(), Coded(), shots=[1, 20])
    assert (
        scores["person/content/1"] == scores["action/motion/1"] == scores["action/motion/20"] == 1
    )
    assert "person/content/20" not in scores


def test_a_label_that_cannot_be_tested_is_named():
    one_each = Coded(rows=[(person, person % ACTIONS, 0) for person in range(PEOPLE)])
    with pytest.warns(UserWarning, match="Not probed: person"):
        assert mtclib.probe(Oracle(), one_each)["action/motion"] == 1
    with pytest.raises(ValueError, match="Nothing can be probed"):
        mtclib.probe(Oracle(), Coded(rows=[(0, 0, 0), (1, 1, 0)]))
    with pytest.raises(ValueError, match="needs labels"):
        mtclib.probe(Oracle(), [clip.video for clip in one_each])


def test_compare_shows_the_same_figures():
    model = Oracle(content="01")
    found, scores = headline(model, Coded(), 500, 0), mtclib.probe(model, Coded())
    halves = ("content", "motion")
    assert [found[f"probe/{a}_from_{b}"] for a in halves for b in halves] == four(scores)
    assert found["chance/probe/motion"] == 0.25


def test_the_command_probes_a_labelled_folder_and_draws_its_curves(tmp_path, capsys, puppets):
    lines = ["file,person,action"]
    for person, action in np.ndindex(4, 2):
        driver = puppets.for_scoring()[action]
        name = f"{person}{action}.mp4"
        mtclib.write_video(tmp_path / "clips" / name, puppets.reenact(puppets[person], driver), 15)
        lines.append(f"{name},p{person},a{action}")
    shutil.copy(tmp_path / "clips/00.mp4", tmp_path / "clips/copy.mp4")
    (tmp_path / "clips/labels.csv").write_text("\n".join(lines))
    command = ["probe", "mtcvae-puppets", str(tmp_path / "clips"), "--shots", "1"]
    assert main([*command, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["person/content"] == scores["action/motion"] == 1 > scores["person/motion"]
    assert main([*command, "-o", str(tmp_path / "curves.png")]) == 0
    assert "action, 1-shot" in capsys.readouterr().out
    assert Image.open(tmp_path / "curves.png").width > 500
    assert main([*command, "-o", str(tmp_path / "clips/00.mp4")]) == 1
    assert "ends in .png" in capsys.readouterr().err
