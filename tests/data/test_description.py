import json
import random

import numpy as np
import pytest
import torch

from mtclib.data.clips import as_clips
from mtclib.data.description import changed_clip, signature_of

VIDEOS = torch.rand(20, 12, 3, 16, 16, generator=torch.Generator().manual_seed(0))


def stored(data):
    return json.loads(json.dumps(signature_of(as_clips(data))))


@pytest.mark.parametrize("other", [1 - VIDEOS, VIDEOS.flip(0), VIDEOS.flip(1), VIDEOS.flip(4)])
def test_another_data_set_of_the_same_length_is_told_apart(other):
    assert changed_clip(as_clips(list(other)), stored(list(VIDEOS))) == 0


def test_rounding_on_another_machine_is_no_change():
    assert changed_clip(as_clips(list(VIDEOS * (1 - 1e-5))), stored(list(VIDEOS))) is None


@pytest.mark.parametrize(
    "draw",
    [random.random, np.random.rand, lambda: float(torch.rand(())), random.Random(0).random],
)
def test_random_crops_are_no_change_and_the_generators_are_left_alone(draw):
    class Cropped:
        def __len__(self):
            return len(VIDEOS)

        def __getitem__(self, index):
            return VIDEOS[index, int(8 * draw()) :][:4]

    before = random.getstate(), torch.get_rng_state()
    assert changed_clip(as_clips(Cropped()), stored(Cropped())) is None
    assert before[0] == random.getstate() and torch.equal(before[1], torch.get_rng_state())
