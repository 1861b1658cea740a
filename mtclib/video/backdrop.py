"""Give a drawing the fine texture of a still background. Chapter 16."""

import torch
from torch import Tensor

SAME, FINE = 0.01, 0.03  # squared distances between colours, at which a weight falls to 1 / e


def with_backdrop(drawn: Tensor, real: Tensor, redrawn: Tensor) -> Tensor:
    """Add to frames ``(B, T, 3, H, W)`` what a model misses in real frames ``(B, J, 3, H, W)``.

    ``redrawn`` is its drawing of those. A pixel takes their error only where both drawings show
    the same colour, and only if that error is small: a large one is a misplaced limb.
    """
    total, weights = torch.zeros_like(drawn), torch.zeros_like(drawn[:, :, :1])
    for error, there in zip((real - redrawn).split(1, 1), redrawn.split(1, 1), strict=True):
        distance = (drawn - there).square() / SAME + error.square() / FINE
        weight = (-distance.sum(2, keepdim=True)).exp()
        total, weights = total + weight * error, weights + weight
    return (drawn + total / weights.clamp(min=1)).clamp(0, 1)
