"""A score of swaps that needs neither labels nor a true swap. Chapter 14.

A swap should have its source's colours and its driver's movement. Fixed functions of the pixels
describe both, so no model grades its own output. Videos are ``(B, T, 3, H, W)``.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.nn.optical_flow import lucas_kanade

SIDE = 32  # videos of every size are described at this one


def resemblance(swaps: Tensor, sources: Tensor, drivers: Tensor) -> dict[str, float]:
    """How much more the swaps look like their sources, and move like their drivers, than not.

    Each description gives the :func:`contrast` between the right input and the wrong one.

    Returns:
        ``resemblance/content``, the contrast of the :func:`colours`; ``resemblance/motion``, the
        mean contrast of the :func:`optical_flow` and of its :func:`places`; and ``resemblance``,
        their product, or the lower if either is negative. A copy of an input scores -1, and an even
        blend of the two 0. A true swap stays below 1, because two bodies never move quite alike.
    """
    videos = [_shrunk(video, SIDE) for video in (swaps, sources, drivers)]
    content = contrast(*map(colours, videos))
    swap, source, driver = map(optical_flow, videos)
    how, where = contrast(swap, driver, source), contrast(*map(places, (swap, driver, source)))
    motion = (how + where) / 2
    return {
        "resemblance": min(content, motion) if content < 0 or motion < 0 else content * motion,
        "resemblance/content": content,
        "resemblance/motion": motion,
    }


def contrast(swap: Tensor, right: Tensor, wrong: Tensor) -> float:
    """``(far - near) / (far + near)``, of the squared distances to ``wrong`` and to ``right``.

    Example:
        >>> [contrast(torch.tensor(x), torch.ones(()), torch.zeros(())) for x in (1.0, 0.5, 0.0)]
        [1.0, 0.0, -1.0]
    """
    near, far = (float((swap - other).square().sum()) for other in (right, wrong))
    return (far - near) / (far + near) if far + near else 0.0


def colours(videos: Tensor) -> Tensor:
    """The quantiles of each channel, averaged over the frames. They ignore where things are."""
    return videos.flatten(3).sort().values.mean(1)


def optical_flow(videos: Tensor) -> Tensor:
    """From each frame to the next, ``(B, T, 2, h, w)``. The last frame's is 0."""
    grey = videos.mean(2, keepdim=True)
    later = torch.cat([grey[:, 1:], grey[:, -1:]], 1)
    flow = lucas_kanade(grey.flatten(0, 1), later.flatten(0, 1), window=5, levels=2, warps=1)
    return _shrunk(flow.unflatten(0, videos.shape[:2]), SIDE // 2)


def places(flow: Tensor) -> Tensor:
    """Where each video moves at all, whenever and however far: a map of length 1, ``(B, h w)``.

    It tells a wave from a bow, which the optical flow itself may not if their timing agrees.
    """
    return F.normalize(flow.square().mean((1, 2)).sqrt().flatten(1), eps=1e-4)


def _shrunk(videos: Tensor, side: int) -> Tensor:
    return F.adaptive_avg_pool2d(videos.flatten(0, 1), side).unflatten(0, videos.shape[:2])
