"""Dense optical flow: ours, and OpenCV's pyramidal Lucas-Kanade at every pixel."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.timing import Result, seconds
from mtclib.nn.optical_flow import lucas_kanade

PAIRS, SIDE, BATCH = 64, 64, 16


def shifted_noise() -> tuple[Tensor, Tensor, Tensor]:
    """Pairs of 8-bit pictures of smooth noise, and the shift of 1 to 3 pixels between them."""
    torch.manual_seed(0)
    noise = F.interpolate(torch.rand(PAIRS, 1, 20, 20), 2 * SIDE, mode="bicubic").clamp(0, 1)
    angle, length = 2 * torch.pi * torch.rand(PAIRS), 1 + 2 * torch.rand(PAIRS)
    shift = length[:, None] * torch.stack([angle.cos(), angle.sin()], 1)

    def middle(offset: Tensor) -> Tensor:
        matrix = torch.cat([torch.eye(2).expand(PAIRS, 2, 2) / 2, offset[..., None] / SIDE], 2)
        points = F.affine_grid(matrix, [PAIRS, 1, SIDE, SIDE], align_corners=False)
        return (255 * F.grid_sample(noise, points, align_corners=False)).round().byte()

    return middle(0 * shift), middle(-shift), shift[..., None, None]


def flow(warps: int | None) -> Result:
    """Pairs a second, and the mean error in pixels: ours, or without ``warps`` OpenCV's.

    Both get 3 levels and a window of 15.
    """
    cv2.setNumThreads(1)
    first, second, truth = shifted_noise()
    grid = np.indices((SIDE, SIDE), np.float32)[::-1].reshape(2, -1).T.copy()

    def opencv() -> Tensor:
        found = [
            cv2.calcOpticalFlowPyrLK(a, b, grid, None, winSize=(15, 15), maxLevel=2)[0] - grid
            for a, b in zip(first[:, 0].numpy(), second[:, 0].numpy(), strict=True)
        ]
        return torch.from_numpy(np.stack(found)).mT.unflatten(2, (SIDE, SIDE))

    def ours() -> Tensor:
        batches = zip(first.split(BATCH), second.split(BATCH), strict=True)
        return torch.cat([lucas_kanade(a / 255, b / 255, warps=warps) for a, b in batches])

    work = ours if warps else opencv
    torch.empty(31 * 2**20, dtype=torch.uint8)  # the trainer's hint to the allocator
    error = (work() - truth).norm(dim=1)
    inside = float(error[:, 8:-8, 8:-8].mean())
    return {
        "per_second": PAIRS / seconds(work, warm_up=0),
        "error": float(error.mean()),
        "error_inside": inside,
    }
