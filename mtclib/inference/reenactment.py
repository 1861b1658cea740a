"""``reenact_files``: a swap from two files to a third, a block of frames at a time."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from mtclib.files import check_output
from mtclib.inference.saving import load
from mtclib.inference.suitability import warn_if_far
from mtclib.models.base import Model, inference
from mtclib.models.warp import Warp
from mtclib.video.decode import frame_rate
from mtclib.video.portrait import Portrait, follow_face
from mtclib.video.read import Frames, read_video, stream_video, to_floats
from mtclib.video.write import to_pixels, write_video

SYNTHETIC = "Synthetic video: made by a model with mtclib reenact. It is not a recording."
LARGE = 512 * 512  # pixels, from which the encoder would be the slowest part


class Job(NamedTuple):
    """The picture of the source, and the frames of the driver and of the result as they come."""

    source: Frames
    driver: Iterable[Frames]
    result: Iterable[Frames]
    fps: float


def _floats(frames: Iterable[Frames]) -> Iterator[Tensor]:
    return (to_floats(frame[None])[0] for frame in frames)


def _swap(net: Model, source: Path, driver: Path, show_driver: bool) -> Job:
    """Both inputs get the model's crop, size and frame rate, and so does the result."""
    size = net.settings.size
    still = read_video(source, size, net.fps, stop=net.source_frames, crop=net.crop)
    warn_if_far(net, to_floats(still), source)
    frames = stream_video(driver, size, net.fps, crop=net.crop)
    frames, shown = tee(frames) if show_driver else (frames, iter(()))
    result = net.reenact_stream(to_floats(still), _floats(frames))
    return Job(still[0], shown, map(to_pixels, result), net.fps)


def _portrait(net: Warp, source: Path, driver: Path) -> Job:
    """The face moves where it is in the photograph, at the driver's own frame rate."""
    portrait, fps = Portrait(read_video(source, stop=1)[0], source), frame_rate(driver)
    faces = _floats(follow_face(driver, net.settings.size, fps))
    picture = to_floats(portrait.crop[None]).to(net.device)

    def result() -> Iterator[Frames]:
        with inference(net):
            read = net.read(picture)
        with ThreadPoolExecutor(1) as painter:  # it draws a few frames while the next are read
            drawn: Iterable[Frames] = ()
            for w in net.follow(picture, faces, fps):
                with inference(net):
                    maps = net.wide_maps(read, w[None])
                earlier, drawn = drawn, painter.map(portrait.drawn, maps)
                yield from earlier
            yield from drawn

    return Job(portrait.photo, stream_video(driver, fps=fps), result(), fps)


def _side_by_side(job: Job) -> Iterator[Frames]:
    height, shape = len(job.source), None
    for result, driver in zip(job.result, job.driver, strict=True):
        shape = shape or (max(round(driver.shape[1] * height / len(driver)), 1), height)
        shown = np.asarray(ImageOps.pad(Image.fromarray(driver), shape))
        yield np.hstack([job.source, shown, result])


def reenact_files(
    model: Model | str | Path,
    source: str | Path,
    driver: str | Path,
    out: str | Path,
    *,
    sound: bool = True,
    side_by_side: bool = False,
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
        driver: A video or a folder of frames.
        out: As for :func:`write_video`. It may not be one of the inputs.
        sound: Give an ``.mp4`` the driver's sound.
        side_by_side: Show the source's first frame, the driver and the result, from left to right.
    """
    source, driver = Path(source).expanduser(), Path(driver).expanduser()
    # A folder of frames is safe: no video is named like a frame, and a full folder is refused.
    paths = [Path(p).expanduser() for p in (model, source, driver) if not isinstance(p, Model)]
    target = check_output(out, *(path for path in paths if not path.is_dir()))
    net = model if isinstance(model, Model) else load(model)
    if isinstance(net, Warp) and net.settings.faces and net.crop == "face":
        job = _portrait(net, source, driver)
    else:
        job = _swap(net, source, driver, side_by_side)
    frames = _side_by_side(job) if side_by_side else job.result
    heard, quick = driver if sound else None, job.source[..., 0].size > LARGE
    write_video(target, frames, job.fps, sound=heard, comment=SYNTHETIC, quick=quick)
