"""The talking photograph's samples: two of the blended people, of whom one talks and blinks."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

import mtclib
from mtclib.data.expression_art import PARTS, Expression, Points, sway, upright, warp, warp_field
from mtclib.data.expressions import blended_people
from mtclib.video.write import to_pixels

PHOTOGRAPH, DRIVER = 17, 23  # their numbers among the blends
FPS, SECONDS = 25, 4
# When each movement peaks, in seconds, and its strength. At 1 the jaw drops as in surprise.
SYLLABLES = {0.5: 0.5, 0.8: 0.3, 1.05: 0.6, 1.4: 0.35, 2.3: 0.65, 2.6: 0.3, 2.85: 0.45, 3.2: 0.6}
BLINKS = {1.8: 1.0, 3.6: 1.0}
NOSE = 54  # a landmark on its ridge, above the tip


def _pulses(peaks: dict[float, float], time: Points) -> Points:
    """A smooth bump of a third of a second at each peak."""
    nearness = (1 - abs(time[:, None] - [*peaks]) / 0.17).clip(0)
    return np.sin(np.pi / 2 * nearness) ** 2 @ [*peaks.values()]


def _blinking(picture: Tensor, marks: Points, amounts: Points) -> Tensor:
    """A frame for each amount by which the upper lids have come down to the lower."""
    shut = marks.copy()
    shut[PARTS["upper lid"]] += 0.9 * (marks[PARTS["lower lid"]] - marks[PARTS["upper lid"]])
    held = [*range(18, 34), *range(44, 125)]  # the lids, and what lies around them
    field = warp_field(marks[held], shut[held], 128)
    return warp(picture, torch.tensor(amounts).float().view(-1, 1, 1, 1) * field)


def talking(person: int) -> Tensor:
    """A loop that starts at rest. The mouth is that of surprise, under eyes that only blink."""
    picture, marks = upright(*blended_people()[person], 256, span=0.25, level=0.44)
    time = np.arange(FPS * SECONDS) / FPS
    frames = Expression(picture, marks, "surprise").render(_pulses(SYLLABLES, time))
    nose = int(256 * marks[NOSE, 1])
    frames[..., :nose, :] = _blinking(picture, marks, _pulses(BLINKS, time))[..., :nose, :]
    turns = 2 * np.pi * np.outer(time / SECONDS, (1, 2, 3))
    return sway(frames, np.sin(turns) * (0.04, 0.006, 0.008)).clamp(0, 1)


def write_samples(folder: Path) -> None:
    photograph, _ = upright(*blended_people()[PHOTOGRAPH], 384, span=0.23, level=0.46)
    Image.fromarray(to_pixels(photograph)).save(folder / "photograph.png")
    mtclib.write_video(folder / "driver.mp4", talking(DRIVER), FPS)
