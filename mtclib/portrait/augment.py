"""Random changes to faces and their light, by which a few talkers stand for many. Chapter 17."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.portrait.head import EYES
from mtclib.portrait.warping import places, resized


def relight(videos: Tensor, patches: int = 3) -> Tensor:
    """Show each of the videos ``(B, T, 3, S, S)`` under another lamp, through another camera.

    The lamp's light varies between so many ``patches`` a side.
    """

    def draw(*shape: int) -> Tensor:
        return torch.randn(len(videos), *shape).to(videos.device)

    vivid = (1 + 0.3 * draw(1, 1)).clamp(0.1, 1.3)
    mix = vivid * torch.eye(3, device=videos.device) + (1 - vivid) / 3 + 0.04 * draw(3, 3)
    lamp = 0.35 / patches**0.5 * draw(1, patches, patches) + 0.2 * draw(1, 1, 1) - 0.1
    lamp = resized(lamp, videos.shape[-1]).exp()
    lit = (mix[:, None] @ videos.flatten(3)).view(videos.shape) * lamp[:, None]
    bend = 0.45 * draw(1, 1, 1, 1).clamp(-2, 2)  # of the curve from light to pixel values
    return (lit.clamp_(0, 1) * (1 + bend * (1 - lit))).clamp_(0, 1)


def stretches(count: int, side: int, device: torch.device) -> Tensor:
    """Random smooth flows ``(count, 2, side, side)``, which give a face other proportions."""
    matrix = 0.03 * torch.randn(count, 2, 2) + 0.05 * torch.randn(count, 1, 1) * torch.eye(2)
    flow = torch.einsum("nij,jyx->niyx", matrix, places(5)) + 0.03 * torch.randn(count, 2, 1, 1)
    knots = (flow + 0.018 * torch.randn(count, 2, 5, 5)).to(device)
    return F.interpolate(knots, side, mode="bicubic")


def mirrored(points: Tensor) -> Tensor:
    """Sets of points ``(B, 2, s, s)``, each mirrored or not at random."""
    signs = F.pad(2 * torch.randint(2, (len(points), 1)) - 1, (0, 1), value=1)
    return points * signs[..., None, None].to(points)


def other_eyes(count: int, side: int, device: torch.device) -> Tensor:
    """Flows ``(count, 2, side, side)`` that shift a face's eyes and make them taller or flatter."""
    (x, y), (tall, up) = places(side, device), torch.randn(2, count, 1, 1).clamp(-2, 2).to(device)
    y = y - EYES[0]
    near = (-(x / 0.7).square().square() - (y / 0.2).square()).exp()
    return F.pad((near * (0.015 * up - (0.08 + 0.14 * tall) * y))[:, None], (0, 0, 0, 0, 1, 0))


def other_mouths(videos: int, frames: int, side: int, device: torch.device) -> Tensor:
    """Points ``(videos, frames, 2, side, side)`` from which to fetch a lower face.

    Each video's mouth gets another shape and place, and in each frame it widens, purses or bends
    a little. A few talkers then show motions that they never made.
    """
    x, y = points = places(side, device)
    points = mirrored(points + 2 * stretches(videos, side, device))
    points[:, 1] += 0.06 * torch.randn(videos, 1, 1).to(device) - 0.02
    wide, tall, smile = torch.randn(3, videos, frames, 1, 1).to(device)
    near = (-(x / 0.7).square() - ((y + 0.1) / 0.45).square()).exp()
    flow = [0.06 * wide * x, 0.04 * tall * (y + 0.1) + 0.08 * smile * x.square()]
    return points[:, None] + near * torch.stack(flow, 2)
