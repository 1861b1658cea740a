"""Write frames as an MP4 that browsers play, an animated picture, or a folder of PNG files."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin
from torch import Tensor

from mtclib.checks import check_fps
from mtclib.files import atomic, located
from mtclib.video.colour import BT709, SRGB
from mtclib.video.decode import is_movie
from mtclib.video.read import Frames
from mtclib.video.stills import ANIMATIONS

Shape = tuple[int, int]  # width and height

ANIMATION_PIXELS = 500_000_000  # in all frames, which Pillow holds at four bytes a pixel
WEBP_SIDE = 16_383
# H.264's level 5.1, the highest that Windows decodes, in blocks of 16 x 16 pixels.
BLOCKS_A_SIDE, BLOCKS_A_FRAME, BLOCKS_A_SECOND = 543, 36_864, 983_040
BT601 = 6  # FFmpeg's number for the matrix by which it turns RGB into YUV


def to_pixels(video: Tensor) -> Frames:
    """Turn floats ``(..., 3, H, W)`` in [0, 1] into uint8 ``(..., H, W, 3)``."""
    return (video.detach().movedim(-3, -1) * 255).round().byte().cpu().numpy()


def scaled(shape: Shape, side: int) -> Shape:
    """The same proportions, with ``side`` pixels along the longer side."""
    width, height = (max(round(length * side / max(shape)), 1) for length in shape)
    return width, height


def playable(path: Path, shape: Shape, fps: float) -> Shape:
    """The largest shape, up to this one, at which an MP4 plays everywhere. Shrinking is told."""
    for side in range(max(shape), 0, -1):
        width, height = scaled(shape, side)
        across, down = ceil(width / 16), ceil(height / 16)
        room = min(BLOCKS_A_FRAME, BLOCKS_A_SECOND / fps)
        if max(across, down) <= BLOCKS_A_SIDE and across * down <= room:
            break
    if (width, height) == shape:
        return shape
    width, height = width + width % 2, height + height % 2
    warnings.warn(
        f"{path.name} is shrunk from {shape[0]}x{shape[1]} to {width}x{height}, because many "
        f"players cannot show a larger MP4 at {fps:.4g} frames a second (H.264 level 5.1). "
        "A folder of PNG frames keeps any size.",
        stacklevel=2,
    )
    return width, height


def check_animation(path: Path, shape: Shape, fps: float, frames: int) -> None:
    """Refuse a GIF or a WebP that its format, or the memory, could not hold."""
    (width, height), gif = shape, path.suffix.lower() == ".gif"
    if gif and fps > 100:
        raise ValueError(f"A GIF shows at most 100 frames a second, not {fps:g}. Write an .mp4.")
    if not gif and max(shape) > WEBP_SIDE:
        raise ValueError(f"A WebP has at most {WEBP_SIDE} pixels a side, not {width}x{height}.")
    if frames > (most := ANIMATION_PIXELS // (width * height)):
        raise ValueError(
            f"A {path.suffix} file is built in memory, and may have {most:,} frames of "
            f"{width}x{height}, which {path.name} would pass. Write an .mp4, or smaller frames, "
            "as reenact does with --size."
        )


def _checked(frames: Iterable[Frames | Tensor]) -> Iterator[Frames]:
    first = None
    for frame in frames:
        if isinstance(frame, Tensor) and frame.is_floating_point() and frame.shape[:-2] == (3,):
            if not 0 <= frame.min() <= frame.max() <= 1:
                raise ValueError("Float frames must lie in [0, 1].")
            frame = to_pixels(frame)
        if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8 or frame.shape[2:] != (3,):
            raise ValueError(
                "frames must be a uint8 array (T, H, W, 3) or a float tensor (T, 3, H, W), but a "
                f"frame is {getattr(frame, 'dtype', type(frame))} {tuple(np.shape(frame))}."
            )
        first = first or frame.shape
        if frame.shape != first:
            raise ValueError(f"All frames must have one size, not {first} and {frame.shape}.")
        yield frame
    if first is None:
        raise ValueError("There are no frames to write.")


def _movie(
    path: Path, frames: Iterator[Frames], fps: float, comment: str, sound: Path | None, quick: bool
) -> None:
    import av
    from av.video.reformatter import VideoReformatter

    from mtclib.video.movie import Dubbing

    first, scaler = next(frames), VideoReformatter()  # making one costs more than using it
    height, width = first.shape[:2]
    even = ((0, height % 2), (0, width % 2), (0, 0))  # yuv420p cannot hold odd sizes
    shape = [length + length % 2 for length in playable(path, (width, height), fps)]
    with av.open(str(path.resolve()), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001))
        encoder = stream.codec_context
        encoder.width, encoder.height = shape
        encoder.pix_fmt, encoder.options = "yuv420p", {"crf": "12"}
        # Unless it is told all three, Chromium guesses other colours from 720p on.
        encoder.colorspace, encoder.color_primaries, encoder.color_trc = BT601, BT709, SRGB
        if quick:
            encoder.options |= {"preset": "veryfast", "bf": "0"}  # B-frames cost a third
            encoder.thread_type = "FRAME"  # it encodes while the next frame is drawn
        if comment:
            container.metadata["comment"] = comment
        dubbing = Dubbing(container, sound) if sound and is_movie(sound) else None
        for count, frame in enumerate(chain([first], frames), 1):
            pixels = np.pad(frame, even, "edge") if height % 2 or width % 2 else frame
            picture = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            container.mux(stream.encode(scaler.reformat(picture, shape[0], shape[1], "yuv420p")))
            if dubbing:
                dubbing.until(count / fps)
        container.mux(stream.encode())
        if dubbing:
            dubbing.finish()


def _animation(path: Path, frames: Iterator[Frames], fps: float, comment: str) -> None:
    pictures = list[Image.Image]()
    for picture in map(Image.fromarray, frames):
        pictures.append(picture)
        check_animation(path, picture.size, fps, len(pictures))
    first, *rest = pictures
    # GIF counts hundredths of a second: round the frames' ends, so that errors do not add up.
    tick = 10 if path.suffix.lower() == ".gif" else 1
    ends = np.rint(np.arange(len(rest) + 2) * 1000 / fps / tick).astype(int) * tick
    durations = np.diff(ends).tolist() if rest else int(ends[1])
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = comment
    notes: dict[str, Any] = {"comment": comment, "exif": exif} if comment else {}  # GIF's, WebP's
    first.save(
        path, save_all=True, append_images=rest, duration=durations, loop=0, quality=90, **notes
    )


def _folder(path: Path, frames: Iterator[Frames], fps: float, comment: str) -> None:
    path.mkdir()
    notes = PngImagePlugin.PngInfo()
    if comment:
        notes.add_text("Comment", comment)
    for i, frame in enumerate(frames):
        Image.fromarray(frame).save(path / f"{i:06}.png", pnginfo=notes)


def write_video(
    path: str | Path,
    frames: Frames | Tensor | Iterable[Frames | Tensor],
    fps: float = 25,
    *,
    sound: str | Path | None = None,
    comment: str = "",
    quick: bool = False,
) -> None:
    """Write a video atomically.

    Args:
        path: A ``.mp4``, ``.gif`` or ``.webp`` file. A path with no suffix becomes a folder of PNG
            files, and must be new or empty. An MP4 of odd size gains a row or a column, and one
            that would pass H.264's level 5.1 is shrunk, with a warning. A GIF or WebP may have
            500 million pixels in all.
        frames: uint8 ``(T, H, W, 3)``, a float tensor ``(T, 3, H, W)`` in [0, 1], or an iterator
            over the frames of either.
        fps: Frames a second.
        sound: A video whose sound an MP4 takes, from that video's first picture on.
        comment: Text for the file's metadata.
        quick: Encode an MP4 faster, into a larger and a little less exact file.
    """
    check_fps(fps)
    path = located(path)
    movie = partial(_movie, sound=Path(sound).expanduser() if sound else None, quick=quick)
    writers: dict[str, Callable[..., None]] = {".mp4": movie, "": _folder}
    writers |= dict.fromkeys(ANIMATIONS, _animation)
    suffix = path.suffix.lower()
    if suffix not in writers:
        raise ValueError(f"Cannot write {path}: use .mp4, .gif, .webp, or no suffix for a folder.")
    if suffix and path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if not suffix and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FileExistsError(f"Cannot write frames into {path}: it is not a new or empty folder.")
    with atomic(path if suffix else path.resolve()) as draft:
        writers[suffix](draft, _checked(frames), fps, comment)
