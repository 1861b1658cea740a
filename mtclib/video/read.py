"""``read_video``: decode, resample by timestamp, and crop."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from mtclib.checks import check_choice, check_count, check_fps
from mtclib.video import DEFAULT_FPS
from mtclib.video.colour import srgb
from mtclib.video.crop import CROPS, square
from mtclib.video.decode import declared_frames, decode

Frames = NDArray[np.uint8]

INSTANT = 1e-9  # seconds: more than the rounding error of a time


def to_floats(frames: Frames) -> Tensor:
    """Turn uint8 ``(..., H, W, 3)`` into floats ``(..., 3, H, W)`` in [0, 1]."""
    return torch.from_numpy(frames).movedim(-1, -3).contiguous() / 255


def resampled(path: Path, fps: float | None, side: int | None) -> Iterator[Image.Image]:
    """Output frame i shows what is on screen in the middle of its interval."""
    index, image = 0, None
    for image, end in decode(path, fps or DEFAULT_FPS, side):
        count = index + 1 if fps is None else max(int((end + INSTANT) * fps + 0.5), index)
        for _ in range(index, count):
            yield image
        index = count
    if image is None:
        raise ValueError(f"Cannot read {path}: it has no frames.")
    if index == 0:  # shorter than half a frame
        yield image


def stream_video(
    path: str | Path,
    size: int | None = None,
    fps: float | None = None,
    start: int = 0,
    stop: int | None = None,
    crop: str = "centre",
) -> Iterator[Frames]:
    """Yield the frames of :func:`read_video` one at a time."""
    check_count("start", start, least=0)
    check_choice("crop", crop, CROPS)
    if size is not None:
        check_count("size", size)
    elif crop != "centre":
        raise ValueError(f"crop={crop!r} needs a size.")
    if fps is not None:
        check_fps(fps)
    if stop is not None:
        check_count("stop", stop, least=start + 1)
    play = partial(resampled, Path(path).expanduser(), fps)
    count = 0
    for image in islice(square(play, crop, size, path) if size else play(None), stop):
        count += 1
        if count > start:
            yield np.array(srgb(image))  # writable, as torch wants
    if count <= start:
        raise ValueError(f"Cannot read {path}: it has only {count} frames, and start is {start}.")


def read_video(
    path: str | Path,
    size: int | None = None,
    fps: float | None = None,
    start: int = 0,
    stop: int | None = None,
    *,
    crop: str = "centre",
) -> Frames:
    """Read a video file, a GIF or WebP, a still picture, or a folder of frames.

    Rotation and non-square pixels are applied, and transparency is drawn on black. A colour
    profile, a wide gamut and HDR are converted to sRGB, which clips what is brighter than white. A
    crop that discards a face, or over 40% of the picture, gets a warning.

    Args:
        path: What to read.
        size: Crop to a square of this many pixels a side.
        fps: Resample by timestamp to this rate. A folder of frames has no rate, and keeps them all.
        start: The first frame to keep, counted after resampling.
        stop: The frame to stop before.
        crop: Which square: the ``centre``, the whole picture in a black ``letterbox``, or a steady
            box around one ``face``.

    Returns:
        uint8 ``(T, H, W, 3)``, sRGB.

    Raises:
        ValueError: If the file is damaged or cut short, has over 8,192 pixels a side, lasts over
            four hours, or would fill half the free memory.
    """
    import psutil

    room, frames = psutil.virtual_memory().available // 2, list[Frames]()
    for frame in stream_video(path, size, fps, start, stop, crop):
        if not frames:
            expected = min(declared_frames(Path(path).expanduser(), fps), stop or np.inf) - start
        if max(expected, len(frames) + 1) * frame.nbytes > room:
            raise ValueError(
                f"{path} would not fit in memory at {frame.shape[1]}x{frame.shape[0]} pixels. "
                "Pass size=, fps= or stop= to read less of it."
            )
        if frames and frame.shape != frames[0].shape:
            raise ValueError(f"{path} changes size at frame {len(frames)}. Pass size= to read it.")
        frames.append(frame)
    return np.stack(frames)
