"""Decode a video file, an animated picture or a folder of frames, as a player would show it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from mtclib.video import DEFAULT_FPS, MAX_SIDE, check_limits
from mtclib.video.stills import (
    ANIMATIONS,
    STILLS,
    Timed,
    decode_folder,
    decode_picture,
    frame_files,
    is_picture,
)

if TYPE_CHECKING:
    from mtclib.video.movie import Movie

# Suffixes that promise a video. A file with any other is known by what is in it.
MOVIES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".mxf", ".mjpeg", ".mjpg"),
}


def _open_movie(path: Path) -> "AbstractContextManager[Movie]":
    from mtclib.video.movie import open_movie  # PyAV loads only when there is a movie

    return open_movie(path)


def is_movie(path: Path) -> bool:
    """Whether it is FFmpeg that reads this path."""
    return not path.is_dir() and (path.suffix.lower() in MOVIES or not is_picture(path))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    try:
        yield
    except Image.DecompressionBombError as error:
        raise ValueError(
            f"Cannot read {path}: it is too large, and the limit is {MAX_SIDE} pixels a side."
        ) from error
    except (OSError, ValueError, EOFError, SyntaxError) as error:
        raise ValueError(f"Cannot read {path}: {str(error).strip().rstrip('.')}.") from error


def why_not_video(path: Path) -> str | None:
    """Why a file is not a video, in a few words, or None if it is one.

    A damaged file with a video's suffix counts as one, so that reading it reports the damage.
    """
    if path.suffix.lower() in MOVIES | ANIMATIONS:
        return None
    if path.suffix.lower() in STILLS:
        return "a still picture"
    if not path.is_file():
        return "not a file"

    try:
        with _open_movie(path) as movie:
            if movie.kind == "image2" or movie.kind.endswith("_pipe") or movie.stream.frames == 1:
                return "a still picture"
            return None if getattr(movie.stream.codec_context, "width", 0) else "not a video"
    except ValueError as error:
        return "no video stream" if "no video stream" in str(error) else "not a video"


def _pictures(path: Path, fps: float, side: int | None) -> Timed:
    if is_movie(path):
        with _open_movie(path) as movie:
            yield from movie.pictures(side)
    else:
        yield from decode_folder(path, fps) if path.is_dir() else decode_picture(path, fps)


def decode(path: Path, fps: float, side: int | None = None) -> Timed:
    """Yield each picture with the second at which it ends. It still needs :func:`srgb`.

    Args:
        path: What to read.
        fps: The rate of input that states none.
        side: Pictures may shrink, as long as their shorter side keeps this many pixels.
    """
    with _reading(path):
        for picture, end in _pictures(path, fps, side):
            check_limits(seconds=end)
            yield picture, end


def is_photograph(path: Path) -> bool:
    """Whether the file is a picture that does not move, whatever its name."""
    with _reading(path):
        if path.is_dir() or is_movie(path):
            return False
        return len(list(islice(decode_picture(path, DEFAULT_FPS), 2))) == 1


def duration(path: Path, fps: float = DEFAULT_FPS) -> float:
    """The seconds that a video lasts, whatever its header says. A movie is not decoded."""
    with _reading(path):
        if path.is_dir():
            return len(frame_files(path)) / fps
        if not is_movie(path):
            return max(end for _, end in decode_picture(path, fps))

        with _open_movie(path) as movie:
            return max(movie.ends(), default=0.0)


def frame_rate(path: Path) -> float:
    """A video's own frames a second. If that varies, the rate that most of its frames have."""
    stated = DEFAULT_FPS
    with _reading(path):
        if is_movie(path):
            with _open_movie(path) as movie:
                ends, stated = list(movie.ends()), 1 / movie.interval
        else:
            ends = [] if path.is_dir() else [end for _, end in decode_picture(path, stated)]
    gaps = np.diff([0, *ends])
    if not (gaps := gaps[gaps > 0]).size:
        return stated
    usual = np.sort(gaps)[len(gaps) // 2]
    rate = 1 / float(gaps[abs(gaps - usual) <= 0.0101].mean())  # GIF rounds times to 0.01 s
    return stated if abs(rate / stated - 1) < 0.01 else round(rate, 3)


def declared_frames(path: Path, fps: float | None) -> float:
    """How many frames to expect, without decoding them; 0 where the format does not say."""
    if not is_movie(path):
        return len(frame_files(path)) if path.is_dir() else 0

    with _open_movie(path) as movie:
        return movie.declared * float(fps or movie.stream.average_rate or 0)
