"""Follow a driver: crop its face, split it at its cuts, and read its motion codes. Chapter 17."""

import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby, islice, pairwise, tee
from math import ceil
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mtclib.checks import DriverWarning
from mtclib.nn.blocks import inference
from mtclib.portrait.head import Head
from mtclib.portrait.warping import align, correlation, gaussian_window, resized
from mtclib.video import face, opencv
from mtclib.video.colour import srgb
from mtclib.video.crop import needed_side
from mtclib.video.read import Frames, resampled

if TYPE_CHECKING:
    from mtclib.portrait.warp import Warp

STEP = 8  # frames that are followed and drawn at once
DIM, BRIGHT = 128, 235  # a face's highlights: below this it is dim, and in training they are this
SAME = 0.85  # the correlation above which two face crops show one person in one shot
TROUBLES = (  # in the order of ``Head.trouble``
    "The driver's face is absent, hidden or turned away {}. The picture rests there.",
    "The driver's head tilts further than the model can draw {}. The tilt is held at its limit.",
    "The driver's head moves further than the model can draw {}. Its motion is limited there.",
)


def exposure(crop: Frames) -> float:
    """The gain that gives a dim face crop the light in which the model learned. Otherwise 1."""
    rim = max(len(crop) // 4, 1)
    highlights = float(np.quantile(crop[rim:-rim, rim:-rim].max(2), 0.99))
    return BRIGHT / max(highlights, 10) if highlights < DIM else 1


def follow_face(path: Path, size: int, fps: float) -> Iterator[Frames]:
    """A video's face, in a square that it drags along, so that the square adds no motion.

    Each new face starts upright and well lit. The square is black until the first is seen.
    """
    side, detect, tilt, gain = needed_side("face", size), face.haar(), 0.0, 0.0
    opening, images = (resampled(path, fps, side) for _ in range(2))
    first = face.first_box(opening, detect, path)
    for i, (image, box, found) in enumerate(face.track(images, detect, first, dragged=True)):
        if new := i % face.EVERY == 0 and (found == "new" or (found == "same" and not gain)):
            tilt = face.tilt_of(image, box)
        span = face.MARGIN * box[2]
        (left, dx), (top, dy) = (divmod(centre - span / 2, 1) for centre in box[:2])
        square = Image.fromarray(face.cut(image, int(left), int(top), ceil(span) + 1, tilt))
        square.info = image.info
        crop = np.array(srgb(square.resize((size, size), box=(dx, dy, dx + span, dy + span))))
        if new or gain > 1:  # it falls as the light comes up
            gain = exposure(crop) if new else min(gain, exposure(crop))
        yield opencv().convertScaleAbs(crop, alpha=gain)


class Frame(NamedTuple):
    """A driver's frame."""

    pixels: Tensor  # (1, 3, S, S)
    shot: int = 0  # how many cuts came before it
    hidden: bool = False  # whether something else has taken the place of the shot's face


def _steady(crops: list[Tensor]) -> int:
    """How many crops in a row, after the first, show the same thing as the one before."""
    grey = resized(torch.cat(crops).mean(1, keepdim=True), 32)
    window = gaussian_window(32, 0, 0.6, 0.6, grey.device)
    at_rest = correlation(grey[1:], grey[:-1], grey.new_zeros(len(grey) - 1, 4), window)
    for i, (before, crop) in enumerate(pairwise(crops)):  # most need no aligning, which is slow
        if at_rest[i] <= SAME and correlation(crop, before, align(crop, before), window) <= SAME:
            return i
    return len(at_rest)


def _shots(crops: Iterable[Tensor]) -> Iterator[Frame]:
    """Find the cuts: where a face is unlike what was last seen, and like the next crop."""
    detect, middle = face.haar(), np.array([32, 32, 64 / face.MARGIN])

    @lru_cache(2)  # the last face is asked about for as long as it is hidden
    def shows_face(crop: Tensor) -> bool:
        grey = Image.fromarray((255 * resized(crop, 64)[0].mean(0)).byte().cpu().numpy())
        return any(face.distance(box, middle) < face.JUMP for box in detect(grey))

    shot, steady, last, (stream,) = 0, 0, None, tee(crops, 1)  # a tee of a tee peeks ahead
    for crop in stream:
        last = crop if last is None else last
        if steady := steady or _steady([last, crop, *islice(tee(stream)[1], STEP - 1)]):
            last, steady = crop, steady - 1
        elif shows_face(crop) and _steady([next(tee(stream)[1], crop), crop]):
            shot, last = shot + 1, crop
        yield Frame(crop, shot, hidden=last is not crop and shows_face(last))


def follow(
    model: "Warp", picture: Tensor, driver: Iterable[Tensor], fps: float
) -> Iterator[Tensor]:
    """The motion codes of ``Warp.follow``, a few frames at a time."""

    def shrunk(frame: Tensor) -> Tensor:
        model.check_videos(frame[None, None])
        return resized(frame[None].to(model.device), model.settings.size)

    faces, troubles = model.settings.faces, list[int]()
    frames = (_shots if faces else lambda crops: map(Frame, crops))(map(shrunk, driver))
    for _, shot in groupby(frames, attrgetter("shot")):
        opening = list(islice(shot, model.block_frames))
        choices = torch.cat([frame.pixels for frame in opening if not frame.hidden])
        with inference(model):
            reference = choices[model.reference(picture, choices)][None]
            ajar = model.lips(picture).ajar if faces else 0.0
        head, stream = Head(reference, fps), chain(opening, shot)  # noqa: B031
        while few := [frame.pixels for frame in islice(stream, STEP)]:
            with inference(model):
                now = torch.cat(few)
                poses, trusts = head.find(now) if faces else (None, torch.empty(0))
                w = model.motion(now[None], reference, poses, ajar)[0]
            for t, trust in enumerate(trusts):
                w[t] = head.limit(w[t].clone(), trust)
                troubles.append([*head.trouble.tolist(), True].index(True))
            yield w
    _warn(troubles, fps)


def _warn(troubles: list[int], fps: float) -> None:
    """Give one warning for each kind of trouble that frames had, with the seconds it covers.

    Each frame has the index of its first trouble in ``TROUBLES``, or one past the end.
    """
    for kind, text in enumerate(TROUBLES):
        if len(times := np.flatnonzero(np.equal(troubles, kind)) / fps):
            spans = np.split(times, np.flatnonzero(np.diff(times) > 0.5) + 1)
            said = ", ".join(f"from {t[0]:.2f} to {t[-1] + 1 / fps:.2f} s" for t in spans[:5])
            more = f", and {len(spans) - 5} more times" if len(spans) > 5 else ""
            warnings.warn(text.format(said + more), DriverWarning, stacklevel=3)
