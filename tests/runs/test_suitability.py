import warnings

import pytest
import torch

import mtclib
from mtclib.runs.saving import shipped


def warns(model, source):
    from mtclib.runs.suitability import warn_if_far

    with warnings.catch_warnings(record=True, action="always") as caught:
        warn_if_far(model, source, "the source")
    return bool(caught)


def some(name, count):
    clips = mtclib.dataset(name, "test")
    return [clips[i * len(clips) // count].video for i in range(count)]


# The warp draws the source's own pixels, so no source is far from it.
@pytest.mark.parametrize("name", [name for name in shipped() if name != "warp-grid"])
def test_the_limit_parts_a_shipped_models_own_clips_from_others(name):
    from mtclib.runs.suitability import unexplained

    model = mtclib.load(name)
    data, frames = model.history["data.name"], model.source_frames
    own = [video[:frames] for video in some(data, 8)]
    others = [other for other in ("puppets", "sprites", "weizmann") if other != data]
    foreign = [video[:frames] for other in others for video in some(other, 2)]
    assert max(unexplained(model, video) for video in own) < 0.1
    assert min(unexplained(model, video) for video in foreign) > 0.4
    still = own[0][:1]
    assert not any(warns(model, video) for video in (*own[:2], still, still.expand_as(own[0])))
    assert warns(model, foreign[-1]) and warns(model, foreign[-1][:1])


def test_reenact_warns_of_a_source_that_the_model_cannot_draw(model, videos, tmp_path):
    torch.manual_seed(0)
    mtclib.write_video(tmp_path / "snow.mp4", torch.rand(15, 3, 64, 64), fps=15)
    with pytest.warns(UserWarning, match=r"cannot draw .*snow\.mp4"):
        mtclib.reenact_files(model, tmp_path / "snow.mp4", videos / "1.mp4", tmp_path / "out.mp4")
    assert len(mtclib.read_video(tmp_path / "out.mp4")) == 15
    with warnings.catch_warnings(action="error", category=UserWarning):
        mtclib.reenact_files(model, videos / "0.mp4", videos / "1.mp4", tmp_path / "out.mp4")
