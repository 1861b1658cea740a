"""Whether clips, or a source, are like those that a model learned from."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from mtclib.checks import kind_of
from mtclib.data.cache import fingerprint, reading_rate
from mtclib.data.clips import Clips
from mtclib.model import Model
from mtclib.video.crop import square
from mtclib.video.read import Frames, read_video, to_floats

# Limits on ``unexplained``. The command line's page has the shipped models' figures. From a source
# that does not move, a model that reads optical flow cannot tell the pose, so it is allowed more.
FAR, FAR_IF_STILL = 0.25, 1.0
STILL = 0.01  # a source that has less of its variance in time does not move
FLAT = 1e-3  # the least variance, so that a blank picture divides by something


def rate_for(model: Model, file: str | Path) -> float | None:
    """The ``fps`` for :func:`read_video` that shows a file at the speed of the model's training.

    A file's own clock is trusted, unless training met that file and knew better.
    """
    path, filmed = Path(file).expanduser(), model.history.get("data.filmed_fps")
    met = {mark.partition("@")[0] for mark in model.history.get("data.splits", {})}
    known = filmed and path.is_file() and fingerprint(path) in met
    return reading_rate(path, model.fps, filmed if known else None)


def prepare(model: Model, video: str | Path | Frames) -> Tensor:
    """Bring a file, or uint8 frames ``(T, H, W, 3)``, to the model's crop, size and frame rate."""
    size = model.settings.size
    if isinstance(video, str | Path):
        return to_floats(read_video(video, size, rate_for(model, video), crop=model.crop))
    if not (isinstance(video, np.ndarray) and video.dtype == np.uint8 and video.shape[3:] == (3,)):
        raise ValueError(f"Expected a path or a uint8 array (T, H, W, 3), not {kind_of(video)}.")
    pictures = square(lambda _: map(Image.fromarray, video), model.crop, size, "the array")
    return to_floats(np.stack([np.asarray(picture) for picture in pictures]))


def check_preprocessing(model: Model, clips: Clips) -> None:
    """Refuse video files that were cropped otherwise than the model's, and warn of another rate."""
    if not clips.from_files:
        return
    if clips.crop != model.crop:
        raise ValueError(
            f"These clips have crop={clips.crop}, but the model learned from crop={model.crop}. "
            "Open them with the model's crop, or set model.crop if it is wrong."
        )
    if clips.fps != model.fps:
        warnings.warn(
            f"These clips have {clips.fps:g} frames a second, but the model learned from "
            f"{model.fps:g}, so their motion has another speed.",
            stacklevel=3,
        )


def unexplained(model: Model, video: Tensor) -> float:
    """The error of a video ``(T, 3, H, W)`` that drives itself, over that of its mean colour."""
    error = (model.reenact(video, video) - video).square().mean()
    return float(error / video.var((0, 2, 3)).mean().clamp(min=FLAT))


def warn_if_far(model: Model, source: Tensor, name: object) -> None:
    """Warn if the model cannot redraw the source, for then no swap will look like it."""
    moves = source.var(0, correction=0).mean() > STILL * source.var((0, 2, 3)).mean()
    limit = FAR if moves and len(source) >= model.source_frames else FAR_IF_STILL
    if (error := unexplained(model, source)) > limit:
        warnings.warn(
            f"The model cannot draw {name}: its own copy is wrong by {error:.0%} of the "
            "picture's variance. The swap will look like the model's training clips. Train on "
            "videos like this one, or for longer.",
            stacklevel=3,
        )
