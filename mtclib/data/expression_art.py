"""Give a neutral photograph an expression, by moving its landmarks and painting the open mouth.

Landmarks are the 189 of the London set. Positions are ``(x, y)`` in shares of the picture's side.
"""

from functools import cache
from typing import Any

import numpy as np
import scipy  # it loads each of its parts on first use
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

Points = NDArray[np.float64]

SPAN, LEVEL = 0.36, 0.36  # the distance between the pupils, and their height
KEYS, COARSE = 5, 64  # a warp is solved at so many strengths, on so many pixels a side

UPPER, LOWER = [87, 94, 95, 96, 97, 98, 93], [87, 99, 100, 101, 102, 103, 93]  # where lips meet
PARTS = {
    "inner brow": [75, 76, 77, 78],
    "mid brow": [73, 74, 84, 79, 80, 85],
    "outer brow": [71, 72, 83, 81, 82, 86],
    "upper lid": [19, 20, 21, 24, 25, 26],
    "lower lid": [28, 29, 30, 31, 32, 33],
    "nostril": [62, 63, 67, 68],
    "nose tip": [55, 170, 172],
    "cheek": [159, 160, 162, 163, 165, 166, 168, 169],
    "corner": [87, 93],
    "upper lip": [89, 90, 91, 95, 96, 97],
    "upper side": [88, 92, 94, 98],
    "lower lip": [100, 101, 102, 105, 106, 107],
    "lower side": [99, 103, 104, 108],
    "chin": [128, 129, 130, 174, 175, 176, 177, 178],
    "jaw": [127, 131],
}
# These follow their neighbours. Any other landmark that an expression does not name holds still.
LOOSE = [*range(2, 18), *range(34, 50), 64, 65, 69, 70, *range(145, 159), 161, 171, 173]
LOOSE += range(179, 185)

# How far each part moves outwards and down, in hundredths of the distance between the pupils.
MOVES: dict[str, dict[str, tuple[float, float]]] = {
    "anger": {
        **{"inner brow": (-6, 10), "mid brow": (-4, 6), "outer brow": (-2, 0)},
        **{"upper lid": (0, 2), "lower lid": (0, -2), "corner": (-5, 3), "chin": (0, -3)},
        **{"upper side": (-3, 1), "lower side": (-3, 1)},
    },
    "disgust": {
        **{"inner brow": (-3, 8), "mid brow": (0, 6), "outer brow": (0, 3), "upper lid": (0, 3)},
        **{"lower lid": (0, -4), "nostril": (3, -8), "nose tip": (0, -5), "cheek": (0, -6)},
        **{"upper lip": (0, -11), "upper side": (1, -9), "corner": (0, 2)},
    },
    "fear": {
        **{"inner brow": (-3, -13), "mid brow": (-2, -9), "outer brow": (0, -2)},
        **{"upper lid": (0, -3), "corner": (9, 10), "upper side": (5, 1), "upper lip": (0, -1)},
        **{"lower lip": (2, 17), "lower side": (6, 17), "chin": (0, 11), "jaw": (1, 6)},
    },
    "happiness": {
        **{"lower lid": (0, -3), "nostril": (3, -2), "cheek": (5, -7), "corner": (11, -11)},
        **{"upper lip": (2, -7), "upper side": (7, -9), "lower lip": (2, 8)},
        **{"lower side": (7, 2), "chin": (0, 5), "jaw": (1, 2)},
    },
    "sadness": {
        **{"inner brow": (-2, -10), "mid brow": (0, -1), "outer brow": (0, 5)},
        **{"upper lid": (0, 2), "corner": (2, 10), "upper side": (0, 3), "lower side": (0, 3)},
        **{"upper lip": (0, -1), "lower lip": (0, -1), "chin": (0, -3)},
    },
    "surprise": {
        **{"inner brow": (0, -13), "mid brow": (0, -15), "outer brow": (0, -11)},
        **{"upper lid": (0, -3), "corner": (-5, 11), "upper lip": (0, -2), "upper side": (-2, 0)},
        **{"lower lip": (0, 27), "lower side": (-3, 23), "chin": (0, 23), "jaw": (-2, 15)},
    },
}
# Where one tooth ends and the next begins, outwards from the middle, in the pupils' distance.
TEETH = torch.tensor([0.0, 0.125, 0.22, 0.3, 0.36, 0.41])
THROAT, TONGUE, ENAMEL = torch.tensor([[42, 16, 18], [132, 62, 64], [212, 200, 184]]) / 255


def upright(
    photograph: Image.Image, marks: Points, side: int, span: float = SPAN, level: float = LEVEL
) -> tuple[Tensor, Points]:
    """Cut out a square ``(3, side, side)`` with level pupils. ``marks`` come in pixels."""
    points = marks @ [1, 1j]  # as complex numbers, so that one product turns and scales them
    scale, left = (points[1] - points[0]) / span, complex(0.5 - span / 2, level)
    fine = side * int(np.ceil(2 * abs(scale) / side))  # pixels, which are then averaged
    step, origin = scale / fine, points[0] - scale * left
    affine = (step.real, -step.imag, origin.real, step.imag, step.real, origin.imag)
    cut = photograph.transform(
        (fine, fine), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC
    )
    pixels = np.array(cut.resize((side, side), Image.Resampling.LANCZOS))
    moved = (points - origin) / scale
    return torch.from_numpy(pixels).permute(2, 0, 1) / 255, np.stack([moved.real, moved.imag], 1)


@cache
def _places(side: int) -> Tensor:
    """The position of each pixel: ``(side, side, 2)``."""
    axis = (torch.arange(side) + 0.5) / side
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)


def warp_field(before: Points, after: Points, side: int = COARSE) -> Tensor:
    """How far away each pixel is fetched, so that ``before`` lands on ``after``: ``(2, S, S)``."""
    rim = np.array([(x, y) for x in (-0.2, 0.5, 1.2) for y in (-0.2, 0.5, 1.25) if x != y or x < 0])
    fit = scipy.interpolate.RBFInterpolator(
        np.r_[after, rim], np.r_[before - after, 0 * rim], kernel="linear", smoothing=0.002
    )
    return torch.from_numpy(fit(_places(side).view(-1, 2).numpy()).T).float().view(2, side, side)


def fetch(pictures: Tensor, places: Tensor) -> Tensor:
    """Read pictures ``(T, 3, S, S)`` at places ``(T, S, S, 2)``."""
    return F.grid_sample(pictures, 2 * places - 1, padding_mode="border", align_corners=False)


def warp(picture: Tensor, fields: Tensor) -> Tensor:
    """A picture ``(3, S, S)``, or one for each, under the fields ``(T, 2, s, s)``."""
    side = picture.shape[-1]
    offsets = F.interpolate(fields, side, mode="bilinear").permute(0, 2, 3, 1)
    return fetch(picture.expand(len(fields), -1, -1, -1), _places(side) + offsets)


def _lips(marks: Points) -> Points:
    """The inner edges of the upper and the lower lip, as smooth curves: ``(..., 2, 19, 2)``."""
    spline = scipy.interpolate.CubicSpline(range(7), marks[..., [UPPER, LOWER], :], -2, "natural")
    return np.array(spline(np.arange(19) / 3))


def anchors(marks: Points) -> Points:
    """The points that steer a warp: the landmarks that are not ``LOOSE``, and the lips' edges."""
    held = np.setdiff1d(range(marks.shape[-2]), LOOSE + UPPER + LOWER)
    return np.concatenate([marks[..., held, :], *np.moveaxis(_lips(marks), -3, 0)], -2)


def shifts(marks: Points, moves: dict[str, tuple[float, float]], span: float = SPAN) -> Points:
    """How far each landmark goes in one of ``MOVES``."""
    shift = np.zeros_like(marks)
    for part, move in moves.items():
        shift[PARTS[part]] = np.multiply(move, span / 100)
    shift[:, 0] *= np.tanh((marks[:, 0] - marks[96, 0]) / (0.05 * span))  # outwards
    return shift


class Expression:
    """One photograph ``(3, S, S)`` with its landmarks, on the way to one of ``MOVES``."""

    def __init__(self, picture: Tensor, marks: Points, name: str) -> None:
        self.picture, self.marks, self.shift = picture, marks, shifts(marks, MOVES[name])
        before, after = anchors(marks), anchors(marks + self.shift)
        strengths = np.linspace(0, 1, KEYS)[1:]
        fields = [warp_field(before, before + s * (after - before)) for s in strengths]
        self.fields = torch.stack([torch.zeros_like(fields[0]), *fields])

    def render(self, strengths: Points) -> Tensor:
        """A frame for each strength, from 0 for neutral to 1 for the apex: ``(T, 3, S, S)``."""
        nearness = 1 - (torch.tensor(strengths)[:, None] * (KEYS - 1) - torch.arange(KEYS)).abs()
        frames = warp(self.picture, torch.tensordot(nearness.relu().float(), self.fields, 1))
        opened = (strengths > 0) & (self.shift[101, 1] - self.shift[96, 1] > 0.01 * SPAN)
        if opened.any():
            paint_mouth(frames, self.marks, np.multiply.outer(strengths, self.shift), opened)
        return frames


def paint_mouth(
    frames: Tensor,
    marks: Points,
    shift: Points,
    opened: NDArray[Any],
    span: float = SPAN,
    bite: float = 0.06,
    enamel: Tensor = ENAMEL,
) -> None:
    """Fill the gap between the lips, in each frame as far as it is ``opened``, from 0 to 1.

    The upper teeth stay put and end at ``bite``. The rest goes with the jaw. Lengths are in the
    pupils' distance, from where the middles of the shut lips meet.
    """
    side, origin, lips = frames.shape[-1], marks[[96, 101]].mean(0), _lips(marks + shift)
    (left, top), (right, bottom) = lips.min((0, 1, 2)) * side - 2, lips.max((0, 1, 2)) * side + 3
    box = np.s_[int(top) : int(bottom), int(left) : int(right)]
    x, y = ((_places(side)[box] - torch.tensor(origin).float()) / span).unbind(-1)

    def step(distance: Tensor, blur: float = 0.0) -> Tensor:
        return (0.5 + distance / (blur + 1 / (side * span))).clamp(0, 1)

    edges = [[np.interp(x[0], *lip.T) for lip in both] for both in (lips - origin) / span]
    upper, lower = torch.tensor(np.array(edges)).float()[:, :, None, None].unbind(1)
    jaw = torch.tensor(shift[:, 129, 1] / span).float().view(-1, 1, 1, 1)

    def teeth(outwards: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
        """A row's colour, and how much of a pixel it covers, at a ``depth`` behind its edge."""
        between = (-(((outwards[..., None] - TEETH) / 0.014) ** 2)).exp().sum(-1)
        light = (1 - 0.22 * between) * (1 - 0.8 * (outwards / 0.46) ** 3).clamp(min=0.15)
        return enamel[:, None, None] * light, step(depth - 0.006 * between, 0.01)

    tongue = step(y - 0.55 * jaw - 0.05 - 1.2 * x**2, 0.12)
    inside = THROAT[:, None, None].lerp(TONGUE[:, None, None], tongue)
    colour, cover = teeth(1.3 * x.abs(), y - 0.95 * jaw - 0.01 + 0.2 * x**2)
    inside = inside.lerp(0.72 * colour, cover)
    inside = inside.lerp(*teeth(x.abs(), bite - 0.35 * x**2 - y))
    inside = inside * (1 - 0.55 * (-(y - upper).relu() / 0.025).exp())  # the lip's shadow

    parted = step(lower - upper - 0.03, 0.03) * torch.tensor(opened).float().view_as(jaw)
    frames[(..., *box)].lerp_(inside, step(y - upper, 0.01) * step(lower - y, 0.01) * parted)


def sway(frames: Tensor, poses: Points) -> Tensor:
    """Roll each frame about the neck, in radians, and shift it: ``poses`` is ``(T, 3)``."""
    roll, shift = torch.tensor(poses).float()[:, None, None].split([1, 2], -1)
    neck = torch.tensor([0.5, 0.8])
    offsets = _places(frames.shape[-1]) - neck
    across = offsets.flip(-1) * torch.tensor([-1, 1])
    return fetch(frames, neck + shift + roll.cos() * offsets + roll.sin() * across)
