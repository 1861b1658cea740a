import pytest
import torch

import mtclib
from mtclib.book.scores.sources import apex, neutral, source_scores


def test_a_source_is_cut_to_its_first_frame_or_around_its_apex():
    video = -(torch.arange(20.0) - 12).abs().view(20, 1, 1, 1)
    assert torch.equal(apex(video), video[10:15])
    assert torch.equal(apex(video[:13]), video[8:13])
    assert torch.equal(neutral(video), video[:1].expand(5, 1, 1, 1))


class Still:
    device = torch.device("cpu")

    def reenact(self, source, driver):
        return source[..., 2:3, :, :, :].expand_as(driver)


def test_a_model_that_holds_its_source_still_is_worse_from_the_apex():
    scores = source_scores(Still(), mtclib.dataset("expressions", "val"), pairs=8)
    assert scores["neutral/accuracy/person"] == scores["apex/accuracy/person"] == 1
    assert scores["apex/accuracy/expression"] == 0
    assert scores["apex/swap_skill"] < -1 < scores["neutral/swap_skill"]


def test_the_scores_of_two_batches_are_those_of_one_swap_at_a_time():
    clips = mtclib.dataset("expressions", "val")
    scores = source_scores(Still(), clips, pairs=18)
    usual = mtclib.evaluate(lambda s, d: Still().reenact(neutral(s), d), clips, pairs=18)
    for name in ("swap_skill", "accuracy/expression"):
        assert scores[f"neutral/{name}"] == pytest.approx(usual[name], abs=1e-4)
    gaps = [(apex(s.video)[2] - s.video[0]).abs().mean() for s, _, _ in clips.swaps(18, seed=0)]
    assert scores["apex/change"] == pytest.approx(255 * float(sum(gaps)) / 18, rel=1e-4)
