import json
import random
import shutil

import numpy as np
import pytest
import torch

from mtclib import dataset
from mtclib.data.clips import SPLITS, as_clips
from mtclib.data.description import UNUSABLE, changed_clip, signature_of, summarise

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


def test_a_folder_is_counted_without_stopping_at_a_bad_file(videos):
    shutil.copy(videos / "0.mp4", videos / "3.mp4")
    (videos / "bad.mp4").write_text("cut")
    (videos / "notes.txt").write_text("Filmed in spring.")
    rows = "0,ana,train\n1,ben,test\n2,#N/A,test\n3,ana,train\nbad,ben,train\n"
    (videos / "labels.csv").write_text("file,person,split\n" + rows)
    found = json.loads(json.dumps(summarise([dataset(videos, s, fps=15) for s in SPLITS])))
    assert found["splits"]["clips"] == {"train": 3, "val": 0, "test": 2}
    assert found["splits"]["frames"] == {"train": 30, "val": 0, "test": 30}
    people = {name: list(counts.values()) for name, counts in found["label person"].items()}
    assert people == {"(none)": [0, 0, 1], "ana": [2, 0, 0], "ben": [1, 0, 1]}
    assert found["copies of one video"] == ["0.mp4, 3.mp4"]
    assert list(found["left out"]) == ["notes.txt"]
    assert len(found[UNUSABLE]) == 1 and "bad.mp4" in found[UNUSABLE][0]


def test_a_drawn_set_has_labels_and_no_files():
    found = summarise([dataset("puppets", "val", frames=1, clips=5)])
    assert sum(counts["val"] for counts in found["label hat"].values()) == 5
    assert not any(found[key] for key in ("left out", "copies of one video", UNUSABLE))
    assert found["splits"] == {"clips": {"val": 5}}
