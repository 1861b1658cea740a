"""Move the pixels of pictures ``(N, C, S, S)``, and measure how a head has moved. Chapter 17.

A picture spans -1 to 1. A flow ``(N, 2, s, s)`` says, for each pixel of the result, how far away
in x and y its colour is fetched from. It may be coarser than the picture.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

LEVELS = (16, 16, 16, 40, 40, 40)  # the side of the pictures at each step of ``align``
UPPER_FACE = (-0.03, 0.42, 0.3)  # the window over the eyes and the nose: its y, width and height
WIDE = 1.5  # the side of the square that moves in a photograph, in face crops


def places(side: int, device: torch.device | None = None) -> Tensor:
    """The x and y of each pixel's centre: ``(2, side, side)``."""
    axis = (2 * torch.arange(side, device=device) + 1) / side - 1
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"))


def resized(x: Tensor, side: int) -> Tensor:
    """Square pictures or maps at another size."""
    if x.shape[-1] == side:
        return x
    if x.shape[-1] == 2 * side and not x.requires_grad:  # the same as pooling, in a sixth the time
        rows = x[..., ::2, :] + x[..., 1::2, :]
        return (rows[..., ::2] + rows[..., 1::2]) / 4
    if x.shape[-1] % side == 0:
        return F.avg_pool2d(x, x.shape[-1] // side)
    return F.interpolate(x, side, mode="bilinear", antialias=x.shape[-1] > side)


def fetch(x: Tensor, points: Tensor, mode: str = "bilinear", outside: str = "border") -> Tensor:
    """The colours of ``x`` at ``points``, ``(N, 2, h, w)``. Outside lie its border, or zeros."""
    return F.grid_sample(x, points.movedim(1, -1), mode, outside, align_corners=False)


def pull(x: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """``x(p + flow(p))``, at the size of ``x``."""
    return fetch(x, places(x.shape[-1], x.device) + resized(flow, x.shape[-1]), mode)


def pose_flow(pose: Tensor, points: Tensor) -> Tensor:
    """How far a pose ``(N, 4)``, of x, y, roll and growth, moves each of ``points``."""
    (dx, dy, roll, grow), (x, y) = pose.T[..., None, None], points.unbind(-3)
    return torch.stack([dx + grow * x - roll * y, dy + grow * y + roll * x], 1)


def inverse_pose(pose: Tensor) -> Tensor:
    """The poses ``(N, 4)`` that undo ``pose``: they move every point back."""
    dx, dy, roll, grow = pose.T
    area = (1 + grow).square() + roll.square()
    cos, sin = (1 + grow) / area, -roll / area
    return torch.stack([sin * dy - cos * dx, -cos * dy - sin * dx, sin, cos - 1], 1)


def composed(maps: Tensor, flow: Tensor) -> Tensor:
    """The maps that do what ``maps`` do, and then pull the result along a flow."""
    flow = resized(flow, maps.shape[-1])
    return pull(maps, flow) + F.pad(flow, (0, 0, 0, 0, 0, maps.shape[1] - 2))


def dilations(mask: Tensor) -> Tensor:
    """A mask ``(N, 1, s, s)`` in a ``WIDE`` square, grown by 0 to 15 cells: ``(N, 16, 48, 48)``."""
    rim, margin = 2, round(32 * (WIDE - 1) / 2)  # nothing was learnt at the rim, which never moves
    masks = [F.pad(resized(mask, 32)[..., rim:-rim, rim:-rim], [margin + rim] * 4, "replicate")]
    for _ in range(15):
        masks.append(F.max_pool2d(masks[-1], 3, 1, 1))
    return torch.cat(masks, 1)


def feathered(masks: Tensor, flow: Tensor) -> Tensor:
    """Soften a mask, given as its ``dilations``, so that ``mask * flow`` folds nothing over.

    The mask's edge becomes a slope that is longer than the flow. A small flow leaves it as it is.
    """
    cells = 1.5 * flow.abs().sum(1, keepdim=True) * flow.shape[-1] / 2 + 1e-6
    distances = torch.arange(masks.shape[1], device=flow.device).view(-1, 1, 1)
    return (masks - distances / cells).amax(1, keepdim=True)


def ramp(x: Tensor, length: float | Tensor) -> Tensor:
    """From 0 where ``x`` is 0, to 1 where it reaches ``length``."""
    return (x / length).clamp(0, 1)


def gaussian_window(side: int, y: float, wide: float, high: float, device: torch.device) -> Tensor:
    """A Gaussian window ``(side, side)`` around the point (0, y), which sums to 1."""
    across, down = places(side, device)
    window = (-(across / wide).square() - ((down - y) / high).square()).clamp(min=-20).exp()
    return window / window.sum()


def standardised(grey: Tensor, window: Tensor) -> Tensor:
    """Grey pictures with a mean of 0 and a spread near 1 under the window, in any light."""
    centred = grey - (grey * window).sum((2, 3), keepdim=True)
    return centred / ((centred.square() * window).sum((2, 3), keepdim=True).sqrt() + 0.01)


def solve(matrix: Tensor, values: Tensor) -> Tensor:
    """``x`` with ``matrix @ x = values``, for positive definite matrices ``(N, k, k)``.

    This is Gauss and Jordan's elimination. ONNX has no counterpart of ``torch.linalg.solve``.
    """
    rows = torch.cat([matrix, values[..., None]], 2)
    for i, own in enumerate(torch.eye(values.shape[1], device=values.device)):
        pivot = rows[:, i, None] / rows[:, i, None, i, None]
        rows = rows - (rows[..., i, None] - own[:, None]) * pivot
    return rows[..., -1]


def align(
    frames: Tensor, reference: Tensor, start: Tensor | None = None, most: Tensor | float = 0.5
) -> Tensor:
    """The pose ``(N, 4)`` by which the middle of each frame has moved from its reference.

    This is Lucas and Kanade's method with four unknowns. Pixels that fit badly, such as those of
    a blink, count for less. The search begins at rest, or at the pose ``start``. No number of
    the pose passes ``most``.
    """
    pose, greys = frames.new_zeros(len(frames), 4), [x.mean(1, True) for x in (frames, reference)]
    pose, unknowns = pose if start is None else pose + start, torch.eye(4, device=frames.device)
    bound = torch.as_tensor(most).to(frames)
    for side in sorted(set(LEVELS)):
        window = gaussian_window(side, *UPPER_FACE, frames.device)
        points = places(side, frames.device)
        now, then = (resized(grey, side) for grey in greys)
        then = standardised(then, window)
        edged = F.pad(then, (1, 1, 1, 1), "replicate")
        across, down = (
            edged[..., 1:-1, 2:] - edged[..., 1:-1, :-2],
            edged[..., 2:, 1:-1] - edged[..., :-2, 1:-1],
        )
        slope = torch.cat([across, down], 1) * side / 4
        # How each unknown changes each pixel: the Jacobian.
        effects = torch.einsum("ndyx,kdyx->nkyx", slope, pose_flow(unknowns, points))
        for _ in range(LEVELS.count(side)):
            miss = standardised(fetch(now, points + pose_flow(pose, points)), window) - then
            typical = (miss.square() * window).sum((2, 3), keepdim=True)
            weighted = effects * window / (1 + miss.square() / (2 * typical + 1e-4))
            normal = weighted.flatten(2) @ effects.flatten(2).mT + 1e-3 * unknowns
            step = solve(normal, (weighted * miss).sum((2, 3)))
            pose = torch.clamp(pose - step, -bound, bound)
    return pose


def correlation(frames: Tensor, other: Tensor, pose: Tensor, window: Tensor) -> Tensor:
    """The correlation ``(N,)`` of detail under a window, once frames are moved back by ``pose``."""
    points = places(len(window), frames.device)
    now, then = (resized(x.mean(1, True), len(window)) for x in (frames, other))
    blur = F.normalize(torch.ones_like(window).triu(-3).tril(3), p=1)  # the mean of 7 neighbours
    now = fetch(now, points + pose_flow(pose, points))
    now, then = (x - blur @ x @ blur.T for x in (now, then))
    product, first, second = ((x * window).sum((1, 2, 3)) for x in (now * then, now**2, then**2))
    return product / (first * second + 1e-12).sqrt()
