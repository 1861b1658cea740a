"""Make a neutral photograph talk, blink and nod, with the renderer of ``expressions``. Chapter 17.

The face is framed as ``crop="face"`` frames one. A pose holds a strength for each of ``POSE``.
"""

import copy
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mtclib.data import expression_art as art
from mtclib.data.expression_art import Points
from mtclib.portrait.warping import fetch, places, ramp, resized

SPAN, LEVEL = 0.274, 0.42  # the distance between the pupils, and their height
CELLS = 80  # a side of the grid on which a warp is solved

# The moves of speech, in the units of ``art.MOVES``. A smile alone keeps the lips shut.
MOVES: dict[str, dict[str, tuple[float, float]]] = {
    **art.MOVES,
    "open": {
        **{"corner": (-2, 8), "upper lip": (0, -1), "lower lip": (0, 22), "lower side": (-1, 19)},
        **{"chin": (0, 18), "jaw": (-1, 11)},
    },
    "wide": {"corner": (8, 0), "upper side": (5, 0), "lower side": (5, 0), "cheek": (2, 0)},
    "sneer": {"upper lip": (0, -8), "upper side": (0, -7), "corner": (0, -1), "nostril": (0, -1)},
    "pout": {"lower lip": (0, 10), "lower side": (0, 8), "chin": (0, 2)},
    "smile": {
        **{"lower lid": (0, -2), "nostril": (3, -2), "cheek": (5, -6), "corner": (11, -10)},
        **{"upper lip": (2, -1), "upper side": (7, -4), "lower lip": (2, -1)},
        **{"lower side": (7, -4)},
    },
    "brow": {"inner brow": (0, -8), "mid brow": (0, -9), "outer brow": (0, -7)},
}
POSE = (*MOVES, "shut", "gaze", "x", "y", "roll", "yaw", "pitch")
LIDS = (  # of each eye, from left to right: the upper lid's landmarks, and the lower's
    ([18, 19, 20, 21, 22], [18, 28, 29, 30, 22]),
    ([23, 24, 25, 26, 27], [23, 31, 32, 33, 27]),
)


def _spot(x: Tensor, y: Tensor, wide: float, high: float) -> Tensor:
    return (-(x / wide).square() - (y / high).square()).clamp(min=-20).exp()


def _fields(before: Points, after: Points) -> Tensor:
    """Fields like ``art.warp_field``'s, solved for many frames at once: ``after`` is ``(T, N, 2)``.

    That function's exact values fix the pixels of ``expressions``, so it keeps its own solver.
    """
    rim = places(2).flatten(1).T * 1.4 + 0.5  # four points outside the picture, which hold still
    knots = torch.cat([torch.tensor(after).float(), rim.expand(len(after), -1, -1)], 1)
    offsets = torch.cat([torch.tensor(before).float(), rim]) - knots
    kernel = torch.cdist(knots.double(), knots.double()) - 0.002 * torch.eye(knots.shape[1])
    weights = torch.linalg.solve(kernel, offsets.double()).float()
    grid = (places(CELLS).flatten(1).T + 1) / 2
    fields = [(torch.cdist(grid, k) @ w).T for k, w in zip(knots, weights, strict=True)]
    return torch.stack(fields).view(-1, 2, CELLS, CELLS)


class Face:
    """A photograph with its landmarks in pixels, to be drawn ``size`` pixels wide."""

    def __init__(self, photograph: Image.Image, marks: Points, size: int) -> None:
        self.size, self.side = size, size * -(-128 // size)  # lashes and teeth need 128 pixels
        self.picture, self.marks = art.upright(photograph, marks, self.side * 3 // 2, SPAN, LEVEL)
        self.shifts = np.stack([art.shifts(self.marks, move, SPAN) for move in MOVES.values()])

    def draw(self, poses: Tensor, bite: float = 0.06, shade: float = 1.0) -> Tensor:
        """Frames ``(T, 3, size, size)`` for poses ``(T, len(POSE))``. All zeros is the photograph.

        ``bite`` and ``shade`` are the length and the brightness of the teeth.
        """
        p = dict(zip(POSE, poses.float().T[..., None, None], strict=True))
        shift = np.tensordot(poses[:, : len(MOVES)].double().numpy(), self.shifts, 1)
        fields = _fields(art.anchors(self.marks), art.anchors(self.marks + shift))
        frames = art.warp(self._with_eyes(p["shut"], p["gaze"]), fields)
        opened = ((shift[:, 101, 1] - shift[:, 96, 1]) / (0.02 * SPAN)).clip(0, 1)
        art.paint_mouth(frames, self.marks, shift, opened, SPAN, bite, shade * art.ENAMEL)

        # Follow each pixel back to where it is on the head at rest. The shoulders stay behind.
        x, y = places(self.side)
        free = ramp(1.25 - y, 0.4)
        x, y = x - free * (p["x"] - p["roll"] * (y - 0.6)), y - free * (p["y"] + p["roll"] * x)
        depth = _spot(x, y - 0.1, 0.5, 0.75) + 0.35 * _spot(x, y - 0.15, 0.12, 0.18)
        points = torch.stack([x - p["yaw"] * depth, y - p["pitch"] * depth], 1)
        return resized(fetch(frames, points), self.size).clamp(0, 1)

    def bearded(self, rng: np.random.RandomState) -> "Face":
        """The same face with a random moustache, and perhaps a beard around its lips."""
        (x, y), u = places(self.picture.shape[-1]), rng.uniform
        top, bottom = 2 * self.marks[[90, 106], 1] - 1
        droop = y - top + u(0.02, 0.05) - u(0.5, 3) * x**2
        hair = u(1, 2.5) * _spot(x, droop, u(0.15, 0.27), u(0.025, 0.05))
        hair += max(u(-1, 2), 0) * _spot(x, y - bottom - u(0.12, 0.2), u(0.15, 0.35), 0.1)
        strands = 1 + 0.25 * torch.tensor(rng.randn(*x.shape)).float()
        other = copy.copy(self)
        other.picture = self.picture * (1 - u(0.4, 0.8) * hair.clamp(max=1) * strands).clamp(0, 1)
        return other

    def _with_eyes(self, shut: Tensor, gaze: Tensor) -> Tensor:
        """The picture in each frame, with its irises moved and its upper lids drawn over them."""
        side, marks = self.picture.shape[-1], 2 * self.marks - 1
        rows = slice(round(side * (LEVEL - 0.07)), round(side * (LEVEL + 0.04)))
        x, y = places(side)[:, rows]
        across, down = torch.zeros(2, len(shut), *x.shape)
        for lids in LIDS:
            upper, lower = (torch.tensor(np.interp(x[0], *marks[lid].T)).float() for lid in lids)
            edge = upper + shut * (lower - upper)
            covered = ramp(edge - y + 1.5 / side, 2 / side)
            stretch = ramp(y - upper + 0.06, 0.045 + edge - upper)  # the lashes keep their height
            down -= covered * stretch * (edge - upper)
            across -= (1 - covered) * gaze * ramp(lower - y, 0.015) * ramp(lower - upper, 0.04)
        frames = self.picture.repeat(len(shut), 1, 1, 1)
        frames[:, :, rows] = fetch(frames, torch.stack([x + across, y + down], 1))
        return frames


def posed(**columns: Any) -> Tensor:
    """Poses from some of their columns, as in ``posed(open=[0, 0.5], smile=1)``. The rest are 0."""
    strengths = (torch.as_tensor(columns.get(name, 0)).float().view(-1) for name in POSE)
    return torch.stack(torch.broadcast_tensors(*strengths), 1)


def chatter(rng: np.random.RandomState, times: Tensor) -> Tensor:
    """The poses ``(T, len(POSE))`` of someone who talks, blinks and nods, at these seconds."""

    def wave(hertz: float) -> Tensor:  # of about unit variance
        rates, phases = torch.from_numpy(rng.uniform([[0.5], [0.0]], [[1.5], [2 * np.pi]], (2, 3)))
        return 0.8 * (2 * np.pi * hertz * rates * times[:, None] + phases).sin().sum(1)

    speech, lively, restless = wave(2.2), rng.uniform(0.7, 1.3), rng.uniform(0.2, 1)
    voiced, beat = ramp(speech + 0.5, 0.7), times / rng.uniform(0.9, 1.6) + rng.uniform()
    columns = [
        *[0 * times] * len(art.MOVES),
        0.35 * lively * (speech + 0.2).clamp(0, 2.2),
        0.45 * lively * wave(1.3),
        0.25 * voiced * (wave(1.5) + 0.7).clamp(0, 2.5),
        0.2 * voiced * (wave(1.5) + 0.5).clamp(0, 2.5),
        0.1 * (wave(0.4) + 0.5),
        0.2 * wave(0.5),
        (1.6 - 11 * (beat % 1 - 0.5).abs()).clamp(0, 1).maximum(0.1 * wave(0.5)),
        0.008 * wave(0.4),
        *(restless * reach * wave(0.45) for reach in (0.025, 0.025, 0.04, 0.025, 0.02)),
    ]
    return (torch.stack(columns, 1) * (5 * times[:, None]).clamp(max=1)).float()  # rest at first
