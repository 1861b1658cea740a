import json

import pytest
import torch

import mtclib
from mtclib.data.clips import SPLITS, as_clips
from mtclib.data.expressions import BLENDS
from mtclib.data.face_art import POSE, posed
from mtclib.data.faces import blend_split, chances, london_split


def test_blended_people_belong_to_one_split_and_have_a_true_swap():
    splits = [mtclib.dataset("faces", split, size=32, frames=2, clips=2) for split in SPLITS]
    assert len({clip.factors["person"] for clips in splits for clip in clips}) == 6
    a, b = splits[2]
    assert a.video.shape == (2, 3, 32, 32) and torch.equal(splits[2].reenact(a, a), a.video)
    swap = splits[2].reenact(a, b)
    assert 0 < (swap - a.video).abs().mean() < (swap - b.video).abs().mean()


def test_no_training_clip_shows_a_person_who_is_kept_out(monkeypatch):
    train, val, test = (set(london_split(split)) for split in SPLITS)
    assert (len(train), len(val), len(test), len(train | val | test)) == (86, 8, 8, 102)
    blends = [set(b["photographs"]) for b in json.loads(BLENDS.with_suffix(".json").read_text())]
    assert all(blends[i] <= train for i in blend_split("train"))
    assert not any(blends[i] & test for i in blend_split("val"))
    asked, real = [], mtclib.data.faces.face
    monkeypatch.setattr("mtclib.data.faces.face", lambda who, *_: asked.append(who) or real(0, 32))
    clips = mtclib.dataset("talkers", size=32, frames=1)
    assert all(clips[i].video.shape == (1, 3, 32, 32) for i in range(0, 80, 2))
    assert len(set(asked)) > 20 and set(asked) <= train


def test_a_swap_is_between_two_people():
    swaps = [*mtclib.dataset("faces", "val", size=16, frames=1, clips=22).swaps(60, 0)]
    assert len(swaps) == 60 and all(a.factors["person"] != b.factors["person"] for a, b, _ in swaps)
    filmed = mtclib.dataset("talkers", size=32, frames=1, clips=2, held_out=9)
    assert next(filmed.swaps(1, 0)).truth is None


def test_a_plain_data_sets_factors_do_not_decide_its_pairs():
    clips = as_clips([mtclib.Clip(torch.rand(2, 3, 8, 8), {"person": 0}) for _ in range(2)])
    assert len([*clips.swaps(2, 0)]) == 2


def test_a_blink_changes_the_eyes_alone():
    rest, blink = mtclib.dataset("faces").render(0, posed(shut=[0, 1]))
    rows = (blink - rest).abs().amax((0, 2)).gt(0.02).nonzero() / 128
    assert 0.36 < rows.min() < 0.42 < rows.max() < 0.45


@pytest.mark.parametrize("held_out", [0, 3])
def test_a_model_remembers_which_filmed_talkers_it_trained_on(held_out):
    history = mtclib.dataset("talkers", held_out=held_out).provenance(set())
    assert mtclib.dataset("grid").select(None).overlap(history) == 10 - held_out


def test_every_unseen_clip_is_a_test_clip():
    clips = mtclib.dataset("grid-unseen")
    assert (len(clips), clips.split, clips.crop) == (8, "test", "face")
    assert clips.files == mtclib.dataset("grid-unseen", "test").files
    assert clips.content_factors == {"identity": ("s30", "s33", "s34")}
    assert len(mtclib.dataset("grid-unseen", "val")) == len(clips.select("train")) == 0


def test_nothing_trains_on_the_unseen_talkers(tmp_path):
    for data in ("grid-unseen", mtclib.dataset("grid-unseen", "test")):
        with pytest.raises(ValueError, match="grid-unseen is kept for final scores"):
            mtclib.train("warp", data, tmp_path / "run", steps=1)
    assert not (tmp_path / "run").exists()


def test_a_blink_is_picked_more_often_than_other_frames():
    poses = torch.zeros(40, len(POSE))
    poses[20:22, POSE.index("shut")] = 1
    poses[:, POSE.index("gaze")] = torch.linspace(0, 0.02, 40)
    picked = chances(mtclib.dataset("faces").render(0, poses))
    assert picked.sum() == pytest.approx(1) and picked.min() >= 0.75 / 40
    assert picked[20:22].sum() == pytest.approx(0.25 + 2 * 0.75 / 40, abs=0.01)


def test_a_still_face_has_its_frames_picked_evenly():
    torch.testing.assert_close(chances(torch.ones(8, 3, 48, 48)).float(), torch.full([8], 1 / 8))
