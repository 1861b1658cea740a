import json
from itertools import combinations

import numpy as np
import pytest
import torch

import mtclib
from mtclib.data.clips import SPLITS
from mtclib.data.description import clips_for
from mtclib.data.expression_art import LEVEL, SPAN, upright, warp, warp_field
from mtclib.data.expressions import BLENDS, NAMES, london_photograph


def pairs(clips):
    return {(person, expression) for person, expression, _ in clips.rows}


def pair(clip):
    return clip.factors["person"], clip.factors["expression"]


@pytest.mark.parametrize("scenario", ["soft", "appearance", "motion"])
def test_every_pair_is_in_one_split_and_is_tested_in_one_fold(scenario):
    tested = []
    for fold in range(6):
        splits = [
            pairs(mtclib.dataset("expressions", s, fold=fold, scenario=scenario)) for s in SPLITS
        ]
        assert sum(map(len, splits)) == len(set.union(*splits)) == 52 * 6 and all(splits)
        train, val, test = splits
        tested += test
        for column, held in enumerate(("appearance", "motion")):
            new = {row[column] for row in test} - {row[column] for row in train | val}
            assert new == ({row[column] for row in test} if scenario == held else set())
    assert len(set(tested)) == len(tested) == 52 * 6


@pytest.mark.parametrize("scenario", ["soft", "appearance", "motion"])
@pytest.mark.parametrize("split", ["val", "test"])
def test_a_swap_asks_for_a_held_out_pair_that_its_inputs_do_not_show(scenario, split):
    options = {"scenario": scenario, "frames": 3}
    clips, train, test = (
        mtclib.dataset("expressions", s, **options) for s in (split, "train", "test")
    )
    for source, driver, truth in clips.swaps(6, seed=1):
        (person, shown), (other, wanted) = pair(source), pair(driver)
        assert {(person, wanted), (other, wanted)} <= pairs(clips)
        assert person != other and shown != wanted
        assert split == "test" or pair(source) not in pairs(test)
        assert source.factors["take"] not in {take for *_, take in train.rows}
        assert torch.equal(truth, clips.clip(person, wanted, driver.factors["take"]).video)


def test_a_clip_goes_from_neutral_to_its_own_apex_and_back():
    clips = mtclib.dataset("expressions")
    videos = [clips.clip(3, expression, take=7).video for expression in range(6)]
    for video in videos:
        assert video.shape == (20, 3, 64, 64)
        torch.testing.assert_close(video[[0, -1]], videos[0][[0, 0]], atol=1 / 250, rtol=0)
    for a, b in combinations(videos, 2):
        apart = (a - b).square().mean((1, 2, 3))
        assert 6 <= apart.argmax() <= 12 and apart.max() > 5e-4


def test_teeth_show_only_between_parted_lips():
    clips = mtclib.dataset("expressions", size=128)
    for expression, name in enumerate(NAMES):
        mouth = clips.clip(8, expression, take=0).video[:, :, 88:104, 56:72].amin(1)  # dark skin
        assert mouth[0].max() < 0.5
        assert (mouth.max() > 0.55) == (name not in ("anger", "sadness"))


def test_the_pixels_are_frozen():
    """Shipped models and records depend on them. Raise ``version`` if they must change."""
    clips = mtclib.dataset("expressions", "test")
    videos = torch.stack([clips[i].video for i in range(6)]).double()
    assert videos.mean().item() == pytest.approx(0.455057, abs=2e-5)
    assert videos.diff(dim=1).square().mean().item() == pytest.approx(7.2471e-05, rel=2e-3)


def test_a_warp_carries_a_dot_with_its_landmark():
    picture = torch.zeros(3, 64, 64)
    picture[:, 19:21, 15:17] = 1
    before = np.array([[16, 20], [50, 50]]) / 64
    moved = warp(picture, warp_field(before, before + np.array([[4, 6], [0, 0]]) / 64)[None])[0, 0]
    centre = [(moved.sum(axis) @ (torch.arange(64) + 0.5) / moved.sum()).item() for axis in (0, 1)]
    assert centre == pytest.approx([20, 26], abs=0.4)  # pixels beside it move a little less


def test_no_blend_is_one_person_and_no_two_share_more_than_half():
    groups = [
        set(face["photographs"]) for face in json.loads(BLENDS.with_suffix(".json").read_text())
    ]
    assert [len(group) for group in groups] == [4] * 52
    assert max(len(a & b) for a, b in combinations(groups, 2)) == 2


def test_the_london_photographs_are_animated_like_the_blends():
    _, marks = upright(*london_photograph("001_03"), 64)
    assert marks[:2].ravel() == pytest.approx([0.5 - SPAN / 2, LEVEL, 0.5 + SPAN / 2, LEVEL])
    clips = mtclib.dataset("expressions", "test", people="london", size=32)
    assert len(clips) == len(clips.content_factors["person"]) == 102
    assert clips[101].video.shape == (20, 3, 32, 32) and clips[101].video.std(0).max() > 0.05
    model = mtclib.MTCVAE(size=32, filters=1)
    model.history = {f"data.{key}": value for key, value in clips.describe().items()}
    assert clips_for(model, "expressions", "test")[0].people == "london"
    assert clips.classifier == "expressions-london" and "data.classifier" not in model.history


def test_another_fold_has_trained_on_these_answers():
    def history(**options):
        described = mtclib.dataset("expressions", **options).describe()
        return {f"data.{key}": value for key, value in described.items()}

    test = mtclib.dataset("expressions", "test")
    assert [test.overlap(history(fold=fold)) for fold in (0, 1)] == [0, 52]
    assert test.overlap(history(fold=1, people="london")) == 0
