import pytest

import mtclib
from mtclib.book.scores.diagnosis import overlapped_skill


def test_overlapping_gives_back_the_skill_that_padding_loses():
    clips, shipped = mtclib.dataset("puppets", "val"), mtclib.load("mtcvae-puppets")
    padded = mtclib.MTCVAE(**vars(shipped.settings) | {"overlap_tail": False})
    padded.load_state_dict(shipped.state_dict())
    good, bad = (mtclib.evaluate(m, clips, pairs=2)["swap_skill"] for m in (shipped, padded))
    assert overlapped_skill(padded, clips, 2)["overlapped/swap_skill"] == pytest.approx(good)
    assert bad < good
