"""``reenact_files``: a swap from two files to a third, a block of frames at a time."""

from collections.abc import Callable, Iterator
from itertools import chain, tee
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from mtclib.checks import check_count
from mtclib.files import check_output
from mtclib.model import Model
from mtclib.runs.devices import cpu_threads
from mtclib.runs.saving import load
from mtclib.runs.suitability import rate_for, warn_if_far
from mtclib.video import MAX_SIDE
from mtclib.video.decode import duration, is_photograph
from mtclib.video.read import Frames, read_video, stream_video, to_floats
from mtclib.video.stills import ANIMATIONS
from mtclib.video.write import Shape, check_animation, playable, scaled, to_pixels, write_video

SYNTHETIC = "Synthetic video: made by a model with mtclib reenact. It is not a recording."
LARGE = 512 * 512  # pixels, from which the encoder would be the slowest part


class Job(NamedTuple):
    """The picture of the source, and the frames of the driver and of the result as they come."""

    source: Frames
    driver: Iterator[Frames]
    result: Callable[[Shape], Iterator[Frames]]  # at this width and height
    fps: float
    own_threads: int = 0  # on which it draws. Torch leaves each a core

    @property
    def shape(self) -> Shape:
        """The result's width and height, unless others are asked for."""
        return self.source.shape[1], self.source.shape[0]


def _resized(frame: Frames, shape: Shape) -> Frames:
    if (frame.shape[1], frame.shape[0]) == shape:
        return frame
    return np.asarray(Image.fromarray(frame).resize(shape))


def _swap(net: Model, source: Path, driver: Path, show_driver: bool) -> Job:
    """Both inputs get the model's crop, size and frame rate, and so does the result."""
    size = net.settings.size
    still = read_video(source, size, rate_for(net, source), stop=net.source_frames, crop=net.crop)
    warn_if_far(net, to_floats(still), source)
    frames = stream_video(driver, size, rate_for(net, driver), crop=net.crop)
    frames, shown = tee(frames) if show_driver else (frames, iter(()))
    drawn = net.reenact_stream(to_floats(still), map(to_floats, frames))
    return Job(still[0], shown, lambda to: (_resized(to_pixels(f), to) for f in drawn), net.fps)


def _side_by_side(job: Job) -> tuple[Shape, Callable[[Shape], Iterator[Frames]]]:
    """The shape of the source, the driver and the result in a row, and what draws that row."""
    first, (width, height) = next(job.driver), job.shape
    whole = 2 * width + max(round(first.shape[1] * height / len(first)), 1)

    def rows(shape: Shape) -> Iterator[Frames]:
        panel = max(width * shape[0] // whole, 1), shape[1]
        source, middle = _resized(job.source, panel), (max(shape[0] - 2 * panel[0], 1), shape[1])
        for result, driver in zip(job.result(panel), chain([first], job.driver), strict=True):
            shown = np.asarray(ImageOps.pad(Image.fromarray(driver), middle))
            yield np.hstack([source, shown, result])

    return (whole, height), rows


def reenact_files(
    model: Model | str | Path,
    source: str | Path,
    driver: str | Path,
    out: str | Path,
    *,
    sound: bool = True,
    side_by_side: bool = False,
    size: int | None = None,
) -> None:
    """Write the source's content with the driver's motion. The driver is streamed.

    A warp that learned from face crops, such as ``warp-grid``, animates the face where it is: the
    output has the source's size and the driver's frame rate. For any other model, both inputs get
    its crop, size and frame rate, and a warning tells if it cannot draw the source.

    The output lasts as long as the driver, and its metadata says that it is synthetic. Animate a
    person only with their consent, and present the result as synthetic.

    Args:
        model: A model, or anything that :func:`load` takes.
        source: A video, a picture or a folder of frames. Only its start is read.
        driver: A video or a folder of frames. A still picture is refused.
        out: As for :func:`write_video`. It may not be one of the inputs.
        sound: Give an ``.mp4`` the driver's sound.
        side_by_side: Show the source's first frame, the driver and the result, from left to right.
        size: Scale the output, so that its longer side has this many pixels.
    """
    if size is not None:
        check_count("size", size)
        if size > MAX_SIDE:
            raise ValueError(f"size must be at most {MAX_SIDE}, not {size}.")
    source, driver = Path(source).expanduser(), Path(driver).expanduser()
    # A folder of frames is safe: no video is named like a frame, and a full folder is refused.
    paths = [Path(p).expanduser() for p in (model, source, driver) if not isinstance(p, Model)]
    target = check_output(out, *(path for path in paths if not path.is_dir()))
    if is_photograph(driver):
        raise ValueError(
            f"The driver {driver} is a still picture, so it has no motion to give. The source "
            "comes first and may be a photograph. The driver comes second, and must be a video."
        )
    net = model if isinstance(model, Model) else load(model)
    if animation := net.handling.animation(net, source, driver):
        picture, fps, result = animation
        job = Job(picture, stream_video(driver, fps=fps), result, fps, own_threads=1)
    else:
        job = _swap(net, source, driver, side_by_side)
    shape, draw = _side_by_side(job) if side_by_side else (job.shape, job.result)
    shape = scaled(shape, size or max(shape))
    if target.suffix.lower() == ".mp4":
        shape = playable(target, shape, job.fps)
    elif target.suffix.lower() in ANIMATIONS:
        check_animation(target, shape, job.fps, round(duration(driver, job.fps) * job.fps))
    heard, quick = driver if sound else None, shape[0] * shape[1] > LARGE
    with cpu_threads(max(torch.get_num_threads() - job.own_threads, 1)):
        write_video(target, draw(shape), job.fps, sound=heard, comment=SYNTHETIC, quick=quick)
