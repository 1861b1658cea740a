"""One recording as a data set, split by time."""

import shutil

import numpy as np
import pytest

import mtclib
from mtclib.data.clips import SPLITS
from mtclib.data.description import clips_for

FRAMES = 600


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A recording whose frames spell their own number, in black and white stripes."""
    root = tmp_path_factory.mktemp("recording")
    bits = np.arange(FRAMES)[:, None] >> np.arange(16) & 1
    video = np.broadcast_to((255 * bits).repeat(4, 1)[:, None, :, None], (FRAMES, 64, 64, 3))
    mtclib.write_video(root / "talk.mp4", video.astype(np.uint8), 25)
    return root


def shown(clips):
    """The numbers of each clip's frames."""
    stripes = (clip.video[:, 0, 16, 1::2].round().numpy() for clip in clips)
    return [bits @ 2 ** np.arange(16) for bits in stripes]


def least_gap(splits):
    frames = [np.concatenate(shown(clips)) for clips in splits]
    return min(abs(frames[i][:, None] - frames[i - 1]).min() for i in range(3))


@pytest.mark.parametrize("options", [{}, {"frames": 10}, *({"fold": k} for k in range(1, 5))])
def test_every_split_gets_clips_with_a_second_between_splits(folder, options):
    splits = [mtclib.dataset(folder, split, size=32, **options) for split in SPLITS]
    assert min(map(len, splits)) >= 2 and len(splits[0]) > 2 * len(splits[2])
    assert all((np.diff(frames) == 1).all() for clips in splits for frames in shown(clips))
    assert least_gap(splits) > 25


def test_the_file_itself_may_be_named_and_a_part_is_named_by_its_time(folder):
    test = mtclib.dataset(folder / "talk.mp4", "test", size=32)
    assert test.files == ["talk.mp4@20.48-21.76", "talk.mp4@21.76-23.04"]
    assert shown(test)[0][0] == 20.48 * 25


def test_a_copy_is_cut_at_the_same_places(folder, tmp_path):
    for name in "ab":
        shutil.copy(folder / "talk.mp4", tmp_path / f"{name}.mp4")
    splits = mtclib.dataset(tmp_path).splits
    assert len(splits) == 32 and all(splits["a" + part[1:]] == splits[part] for part in splits)


def test_it_stays_whole_on_request_and_among_other_videos(folder, videos):
    assert mtclib.dataset(folder, split_by="file").files == ["talk.mp4"]
    shutil.copy(folder / "talk.mp4", videos)
    assert len(mtclib.dataset(videos)) == 4
    assert mtclib.dataset(videos, split_by="time").files[2:4] == ["2.mp4", "talk.mp4@0.00-1.28"]


def test_a_part_that_is_too_short_names_the_option(folder):
    with pytest.raises(ValueError, match=r"Each part of .* has 32 frames.*data\.frames"):
        mtclib.dataset(folder, size=32).check(40)


def test_a_model_trains_on_it_and_is_scored_on_the_rest(folder, tmp_path):
    settings = {"size": 32, "maps": 4, "batch": 2, "data.frames": 20, "data.val_share": 0.2}
    model = mtclib.train("mtcvae", folder, tmp_path, steps=1, settings=settings)
    splits, history = clips_for(model, str(folder), None), model.history
    assert [clips.overlap(history) for clips in splits] == [history["data.clips"], 0, 0]
    assert least_gap(splits) > 25
    assert len(clips_for(model, str(folder), "train", split_by="file")[0][0].video) == FRAMES
    assert mtclib.dataset(folder, split_by="file").overlap(history) == 1
    assert mtclib.dataset(folder, "test", fold=3).overlap(history) == 2, "cut at other places"


def test_a_new_recording_is_encoded_whole(folder, model):
    assert [clips.files for clips in clips_for(model, str(folder), None)] == [[], [], ["talk.mp4"]]
