"""Coloured discs that circle in 12 x 12 frames: data for the models built in chapters 2 to 4.

A clip's content is its colour, and its motion is its path. Random numbers come from PyTorch's
global generator, so a page's one ``torch.manual_seed`` fixes them.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from mtclib.metrics.swaps import swap_skill
from mtclib.video.sheets import grid

SIDE, FRAMES, RADIUS = 12, 12, 2.6


def draw(colours: Tensor, angles: Tensor) -> Tensor:
    """Colours ``(N, 3)`` and angles on the circle ``(N, T)`` to clips ``(N, T, 3, 12, 12)``."""
    pixel, angles = torch.arange(SIDE) - (SIDE - 1) / 2, angles[..., None, None]
    distance = torch.hypot(pixel - 3 * angles.cos(), pixel[:, None] - 3 * angles.sin())
    return torch.sigmoid(3 * (RADIUS - distance))[:, :, None] * colours[:, None, :, None, None]


def factors(count: int, turns: float = 1) -> tuple[Tensor, Tensor]:
    """Random hues, and paths with a random start and direction.

    Every colour's brightest channel is 1. ``turns`` is the share of the circle covered in a clip.
    """
    hues = 2 * math.pi * (torch.rand(count, 1) + torch.arange(3) / 3)
    steps = torch.randn(count, 1).sign() * turns * torch.arange(FRAMES) / FRAMES
    return (0.5 + hues.cos()).clamp(0, 1), 2 * math.pi * (torch.rand(count, 1) + steps)


def clips(count: int, turns: float = 1) -> Tensor:
    """Random clips, without their labels.

    Example:
        >>> clips(5).shape
        torch.Size([5, 12, 3, 12, 12])
    """
    return draw(*factors(count, turns))


def swaps(count: int, turns: float = 1) -> tuple[Tensor, Tensor, Tensor]:
    """Random sources, drivers and true swaps: the source's colour on the driver's path."""
    source, driver = factors(count, turns), factors(count, turns)
    return draw(*source), draw(*driver), draw(source[0], driver[1])


def skill(output: Tensor, source: Tensor, driver: Tensor, truth: Tensor) -> float:
    """The swap skill of chapter 1: 1 for the truth, and at most 0 if an input is ignored."""
    errors = ((x.detach() - truth).square().mean().item() for x in (output, source, driver))
    return swap_skill(*errors)


def centres(clips: Tensor) -> Tensor:
    """Where each frame's disc is: ``(N, T, 2)``, in pixels right of and below the frame's middle.

    Example:
        >>> centres(draw(torch.ones(1, 3), torch.zeros(1, 1))).round().int().tolist()
        [[[3, 0]]]
    """
    pixel, light = torch.arange(SIDE) - (SIDE - 1) / 2, clips.amax(2).square()  # a haze counts less
    moments = torch.stack([light.sum(2) @ pixel, light.sum(3) @ pixel], -1)
    return moments / light.sum((2, 3)).clamp(min=1e-6)[..., None]


def marked(clips: Tensor, truth: Tensor | None = None, trail: int = 4, zoom: int = 6) -> Tensor:
    """Clips enlarged to show. A trail of dots marks where each disc's centre is and has just been,
    and a white ring marks where the disc is in the same frame of ``truth``."""
    clips = clips.detach().cpu()
    large = clips.repeat_interleave(zoom, -1).repeat_interleave(zoom, -2)
    pixel = (torch.arange(SIDE * zoom) + 0.5) / zoom - SIDE / 2

    def distances(videos: Tensor) -> Tensor:  # of each pixel from its frame's disc
        x, y = centres(videos)[..., None, None, None].unbind(2)
        return torch.hypot(pixel - x, pixel[:, None] - y)

    def within(distance: Tensor, radius: float) -> Tensor:
        return (0.5 + zoom * (radius - distance)).clamp(0, 1)

    from_centre = distances(clips)
    for age in reversed(range(min(trail, clips.shape[1]))):
        then, radius = from_centre[:, : clips.shape[1] - age], 0.45 - 0.25 * age / trail
        rimmed = large[:, age:] * (1 - within(then, radius + 0.2))
        large[:, age:] = rimmed.maximum(within(then, radius))
    if truth is None:
        return large
    return large.maximum(within((distances(truth.cpu()) - RADIUS).abs(), 0.15))


def sheet(rows: Sequence[Tensor], zoom: int = 3) -> Tensor:
    """One video to show, with a row for each batch of clips and every pixel enlarged."""
    large = (row.detach().repeat_interleave(zoom, -1).repeat_interleave(zoom, -2) for row in rows)
    return grid([list(row) for row in large])
