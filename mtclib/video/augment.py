"""Turn a video or its flow into a slightly different one. Chapters 11 and 14."""

import torch
import torch.nn.functional as F
from torch import Tensor

ZOOM, SHIFT, TINT = 0.1, 0.06, 0.15  # the largest changes, as shares of the side and of a colour


def augment(video: Tensor, seed: int) -> Tensor:
    """Mirror, zoom, shift and tint float frames ``(T, 3, H, W)``.

    All frames get the same change: one that varied in time would be motion.
    """
    draws = 2 * torch.rand(7, generator=torch.Generator().manual_seed(seed)) - 1
    mirror, zoom, x, y = draws[:4].tolist()
    scale = 1 + ZOOM * zoom
    matrix = [[-scale if mirror < 0 else scale, 0, 2 * SHIFT * x], [0, scale, 2 * SHIFT * y]]
    stacked = video.reshape(1, -1, *video.shape[2:])
    points = F.affine_grid(video.new_tensor([matrix]), list(stacked.shape), align_corners=False)
    moved = F.grid_sample(stacked, points, padding_mode="border", align_corners=False)
    gains = (1 + TINT * draws[4:, None, None]).to(video.device)
    return (moved.view(video.shape) * gains).clamp(0, 1)
