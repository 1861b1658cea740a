import numpy as np
import pytest
import torch

import mtclib
from mtclib.data.description import clips_for
from mtclib.data.splits import split_files

NAMES = ["dsprites", "moving-mnist", "lpc"]


@pytest.mark.parametrize("scenario", ["soft", "appearance", "motion"])
@pytest.mark.parametrize("name", NAMES)
def test_five_folds_test_each_clip_once_and_a_holdout_is_never_trained_on(name, scenario):
    tested = []
    for fold in range(5):
        clips = mtclib.dataset(name, fold=fold, scenario=scenario)
        train, val, test = (clips.members(s, fold, scenario) for s in ("train", "val", "test"))
        assert sorted([*train, *val, *test]) == list(range(10_000)) and 1000 < len(test) < 3500
        if scenario != "soft":
            classes = clips.held_out(clips.table)[scenario]
            assert set(classes[test]).isdisjoint(classes[[*train, *val]])
        tested += list(test)
    assert sorted(tested) == list(range(10_000))


@pytest.mark.parametrize("name", NAMES)
def test_a_clip_that_drives_itself_is_itself_and_shows_in_every_frame(name):
    clips = mtclib.dataset(name, "test", size=32, clips=60)
    for clip in clips:
        assert torch.equal(clips.reenact(clip, clip), clip.video)
        assert clip.video.flatten(1).amax(1).min() > 0.2 and clip.video.max() <= 1 + 1e-6


def test_digits_take_14_different_paths_and_stay_whole():
    paths = {}
    for clip in mtclib.dataset("moving-mnist", clips=150):
        ink = clip.video.sum((1, 2, 3))
        assert (ink == ink[0]).all() and set(clip.video.unique().tolist()) == {0, 1}
        steps = np.diff(16 * clip.factors["position"], axis=0).round().astype(int).tobytes()
        assert paths.setdefault(clip.factors["motion"], steps) == steps
    assert len(set(paths.values())) == 14


def test_a_shape_glides_on_a_line_or_an_arc_and_comes_back():
    clips, row = mtclib.dataset("dsprites"), {"x0": 5, "y0": 10, "x1": 25, "y1": 10, "speed": 1}
    line, arc = (15.5 * (clips.derive(row | {"trajectory": k})["position"] + 1) for k in (0, 1))
    np.testing.assert_allclose(line[[0, 5, 10, 15]], [[5, 10], [15, 10], [25, 10], [15, 10]])
    np.testing.assert_allclose(arc[[0, 5, 10]], [[5, 10], [15, 16], [25, 10]])


def test_lpc_has_21_motions_and_17_hairstyles():
    clips = mtclib.dataset("lpc")
    assert len(set(clips.held_out(clips.table)["motion"])) == 21
    bare = clips[0].factors | {"hat": 0, "body": 0}
    looks = {clips.render(bare | {"hair": k}, bare).numpy().tobytes() for k in range(17)}
    assert len(looks) == 17


@pytest.mark.parametrize(("scenario", "factor"), [("appearance", "shirt"), ("motion", "actions")])
def test_puppet_holdouts(scenario, factor):
    def seen(split):
        clips = mtclib.dataset("puppets", split, size=16, frames=3, scenario=scenario, clips=80)
        return {
            int(v) for c in (*clips, clips.for_scoring()[0]) for v in np.ravel(c.factors[factor])
        }

    assert (seen("train"), seen("test")) == ({1, 2, 3, 4}, {0, 5})


def test_a_folders_folds_test_each_file_once(tmp_path):
    labels = {f"{i}.mp4": {} for i in range(20)}
    folds = [split_files(labels, [], "file", 0.1, 0.2, fold) for fold in range(5)]
    assert all([splits[file] for splits in folds].count("test") == 1 for file in labels)
    mtclib.write_video(tmp_path / "a.mp4", torch.rand(2, 3, 16, 16))
    with pytest.raises(ValueError, match="from 0 to 4"):
        mtclib.dataset(tmp_path, fold=5)


def test_a_model_is_scored_on_its_own_fold_and_warned_of_another(tmp_path):
    settings = {"size": 32, "data.fold": 2, "data.clips": 8}
    model = mtclib.train("mtcvae", "dsprites", tmp_path, steps=1, settings=settings)
    assert clips_for(model, "dsprites", "test")[0].overlap(model.history) == 0
    assert mtclib.dataset("dsprites", "test", fold=0).overlap(model.history) == 2


def test_a_shirt_has_its_habits_in_training_only():
    def pairs(split):
        options = {"size": 16, "frames": 4, "actions": 2, "scenario": "habits", "clips": 100}
        found = [clip.factors for clip in mtclib.dataset("puppets", split, **options)]
        return {(f["shirt"], action) for f in found for action in f["actions"]}

    assert pairs("train") == {(shirt, (shirt + k) % 6) for shirt in range(6) for k in (0, 1)}
    assert len(pairs("val")) > 30 and len(pairs("test")) > 30
    with pytest.raises(ValueError, match="habits"):
        mtclib.dataset("dsprites", scenario="habits")
