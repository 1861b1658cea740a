"""Decode pictures with Pillow: one photograph, an animation, or a folder of frames."""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from threading import Lock

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from mtclib.video import check_limits, opencv
from mtclib.video.colour import opaque

Timed = Iterator[tuple[Image.Image, float]]  # each picture, and the second at which it ends
Page = Image.Image | NDArray[np.floating]

TIFFS = {".tif", ".tiff"}
STILLS = TIFFS | {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".ppm", ".pgm"),
    *(".heic", ".heif", ".hif", ".avif"),
}
ANIMATIONS = {".gif", ".webp"}
FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF", "HEIF")  # Pillow's names
PHOTOGRAPHS = ("MPO", "HEIF")  # whose further pictures are gain maps, depth or previews

_opening = Lock()  # all threads share the filters of warnings


def frame_files(folder: Path) -> list[Path]:
    """The pictures in ``folder``, with frame2 before frame10."""

    def natural(path: Path) -> list[str]:
        return [part.zfill(20) for part in re.split(r"(\d+)", path.name.lower())]

    shown = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted((path for path in shown if path.suffix.lower() in STILLS), key=natural)


def _open(path: Path) -> Image.Image:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    # Our own limit is lower than Pillow's, and is checked before anything is decoded.
    with _opening, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        return Image.open(path, formats=FORMATS)


def is_picture(path: Path) -> bool:
    """Whether the file's contents are a picture or an animated one, whatever its name."""
    try:
        with _open(path):
            return True
    except UnidentifiedImageError:
        return path.suffix.lower() in TIFFS


def _colour_floats(path: Path) -> Iterator[tuple[Page, float]]:
    """Pillow opens float TIFFs only in 32-bit grey."""
    cv2 = opencv()
    found, pages = cv2.imdecodemulti(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if not found or pages[0].dtype.kind != "f":
        raise ValueError(f"{path.name} is damaged, or a kind of TIFF that cannot be decoded")
    for page in pages:
        check_limits(page.shape[1], page.shape[0])
        yield (page if page.ndim == 2 else page[..., [2, 1, 0, 3][: page.shape[2]]]), 0


def _pages(path: Path) -> Iterator[tuple[Page, float]]:
    """The upright pictures in one file, each with the seconds that it states, or 0."""
    try:
        image = _open(path)
    except UnidentifiedImageError:
        if path.suffix.lower() not in TIFFS or not path.stat().st_size:
            raise
        yield from _colour_floats(path)
        return
    with image:
        pages = [image] if image.format in PHOTOGRAPHS else ImageSequence.Iterator(image)
        poster = int(image.info.get("default_image", 0))  # an APNG's, for viewers that cannot play
        for page in islice(pages, poster, None):
            check_limits(*page.size)
            upright = ImageOps.exif_transpose(page)
            seconds = page.info.get("duration", 0) / 1000
            yield (np.asarray(upright) if upright.mode == "F" else upright), seconds


def _white(pages: Iterator[tuple[Page, float]]) -> float:
    """Floats state no scale. It is chosen for the whole video, so a dark frame stays dark."""
    ranges = np.array([(p.min(), p.max()) for p, _ in pages if isinstance(p, np.ndarray)])
    low, high = ranges.min(), ranges.max()
    white = 1 if high < 16 else 255
    if -0.25 * white <= low and high <= 1.5 * white:  # sharpening overshoots
        return white
    raise ValueError(f"its floats run from {low:g} to {high:g}. Scale them to lie in [0, 1]")


def _played(pages: Callable[[], Iterator[tuple[Page, float]]], fps: float) -> Timed:
    end, white = 0.0, cache(lambda: _white(pages()))
    for page, seconds in pages():
        if isinstance(page, np.ndarray):
            page = Image.fromarray((page * (255 / white())).clip(0, 255).round().astype(np.uint8))
        end += seconds or 1 / fps
        yield opaque(page), end


def decode_picture(path: Path, fps: float) -> Timed:
    """A photograph, an animation, or a stack of pages, which plays at ``fps``."""
    return _played(lambda: _pages(path), fps)


def decode_folder(folder: Path, fps: float) -> Timed:
    """One frame from each picture in a folder."""
    first, paths = None, frame_files(folder)
    check_limits(seconds=len(paths) / fps)
    frames = _played(lambda: ((next(_pages(path))[0], 0) for path in paths), fps)
    for i, (path, (frame, _)) in enumerate(zip(paths, frames, strict=True)):
        first = first or frame.size
        if frame.size != first:
            raise ValueError(f"{path.name} has size {frame.size}, but the first frame {first}")
        yield frame, (i + 1) / fps
