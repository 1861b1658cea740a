"""Dense Lucas-Kanade optical flow (Lucas and Kanade, 1981), and its augmentation. Chapter 3."""

import torch
import torch.nn.functional as F
from torch import Tensor

DAMPING = 1e-4  # a flat window keeps its guess, or no flow, instead of dividing by zero


def _box_mean(maps: Tensor, window: int) -> Tensor:
    """Average over a square window, as two products with band matrices: faster than pooling."""

    def band(n: int) -> Tensor:
        index = torch.arange(n, device=maps.device)
        return ((index[:, None] - index).abs() <= window // 2).to(maps.dtype) / window

    return band(maps.shape[-2]) @ maps @ band(maps.shape[-1])


def _warp(image: Tensor, flow: Tensor) -> Tensor:
    """Read ``image`` at each pixel's position plus its flow."""
    height, width = image.shape[-2:]
    x = (torch.arange(width, device=flow.device) + 0.5 + flow[:, 0]) * (2 / width) - 1
    y = (torch.arange(height, device=flow.device)[:, None] + 0.5 + flow[:, 1]) * (2 / height) - 1
    return F.grid_sample(image, torch.stack([x, y], -1), padding_mode="border", align_corners=False)


def _solve(first: Tensor, second: Tensor, window: int, guess: Tensor | None) -> Tensor:
    """The least-squares solution of ``I_x u + I_y v + I_t = 0`` over each window.

    With a ``guess``, the equation is expanded around that flow instead of around zero.
    """
    if guess is not None:
        second = _warp(second, guess)
    mean, dt = F.pad((first + second) / 2, (1, 1, 1, 1), mode="replicate"), second - first
    dx = (mean[..., 1:-1, 2:] - mean[..., 1:-1, :-2]) / 2
    dy = (mean[..., 2:, 1:-1] - mean[..., :-2, 1:-1]) / 2
    if guess is not None:
        dt = dt - dx * guess[:, :1] - dy * guess[:, 1:]
    products = torch.cat([dx * dx, dx * dy, dy * dy, dx * dt, dy * dt], 1)
    xx, xy, yy, xt, yt = _box_mean(products, window).unbind(1)
    xx, yy = xx + DAMPING, yy + DAMPING
    if guess is not None:
        xt, yt = xt - DAMPING * guess[:, 0], yt - DAMPING * guess[:, 1]
    return torch.stack([xy * yt - yy * xt, xy * xt - xx * yt], 1) / (xx * yy - xy * xy)[:, None]


def lucas_kanade(
    first: Tensor, second: Tensor, window: int = 15, levels: int = 3, warps: int = 3
) -> Tensor:
    """How far each pixel moves between two grey pictures.

    Args:
        first: ``(N, 1, H, W)`` in [0, 1].
        second: The next picture, of that shape too.
        window: The odd side of the square that is assumed to move as one.
        levels: Levels of the pyramid. Each one doubles the largest movement that can be found.
        warps: Refinements at each level.

    Returns:
        ``(N, 2, H, W)``: pixels to the right, and pixels down.
    """
    flow = None
    for level in reversed(range(levels)):
        a, b = (F.avg_pool2d(image, 2**level) if level else image for image in (first, second))
        if flow is not None:
            flow = 2 * F.interpolate(flow, a.shape[-2:], mode="bilinear")
        for _ in range(warps):
            flow = _solve(a, b, window, flow)
    if flow is None:
        raise ValueError(f"levels and warps must be at least 1, not {levels} and {warps}.")
    return flow


def jitter(flow: Tensor, strength: float) -> Tensor:
    """Stretch, bend and fade the flow fields ``(N, F, 2, h, w)`` of each chunk at random.

    Flow shows where a body stands, its outline and how textured it is, and all three tell people
    apart. This hides them, and leaves which part moves which way.
    """
    fields = flow.flatten(1, 2)

    def uniform(*shape: int) -> Tensor:
        return strength * (2 * torch.rand(len(flow), *shape) - 1).to(flow.device)

    def smooth(knots: Tensor) -> Tensor:
        return F.interpolate(knots, flow.shape[-2:], mode="bilinear", align_corners=True)

    same = torch.eye(2, 3, device=flow.device)
    matrix = same + uniform(2, 3) * flow.new_tensor([[0.16, 0, 0.08], [0, 0.16, 0.08]])
    points = F.affine_grid(matrix, list(fields.shape), align_corners=False)
    points = points + 0.08 * smooth(uniform(2, 4, 4)).permute(0, 2, 3, 1)
    gain = (0.4 * uniform(1, 1, 1) + 0.7 * smooth(uniform(1, 5, 5))).exp()
    return (gain * F.grid_sample(fields, points, align_corners=False)).view(flow.shape)
