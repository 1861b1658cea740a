import torch

import mtclib
from mtclib.book.scores.sources import apex, neutral, source_scores


def test_a_source_is_cut_to_its_first_frame_or_around_its_apex():
    video = -(torch.arange(20.0) - 12).abs().view(20, 1, 1, 1)
    assert torch.equal(apex(video), video[10:15])
    assert torch.equal(apex(video[:13]), video[8:13])
    assert torch.equal(neutral(video), video[:1].expand(5, 1, 1, 1))


def test_a_model_that_holds_its_source_still_is_worse_from_the_apex():
    class Still:
        def reenact(self, source, driver):
            return source[2].expand_as(driver)

    scores = source_scores(Still(), mtclib.dataset("expressions", "val"), pairs=8)
    assert scores["neutral/accuracy/person"] == scores["apex/accuracy/person"] == 1
    assert scores["apex/accuracy/expression"] == 0
    assert scores["apex/swap_skill"] < -1 < scores["neutral/swap_skill"]
