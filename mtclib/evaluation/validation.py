"""Cheap scores of swaps, for watching a run and choosing its best step. Chapter 14.

They need no evaluation classifier, and draw none of torch's random numbers. Videos are
``(B, T, 3, H, W)``.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.data.clips import Clips, TooFewPairsError, as_clips, random_window
from mtclib.metrics.swaps import swap_skill
from mtclib.model import Model
from mtclib.nn.optical_flow import lucas_kanade

FRAMES = 24  # of each clip, at most
BATCH = 4  # swaps at once
SIDE = 32  # videos of every size are described at this one


def validator(clips: Any, pairs: int = 16, seed: int = 0) -> Callable[[Model], dict[str, float]]:
    """A function that scores any model on the same few swaps of these clips.

    Its ``score`` is better when higher. That is the ``swap_skill`` where the data set can draw
    the true swap, and elsewhere the :func:`resemblance`.

    Example:
        >>> import mtclib
        >>> validate = validator(mtclib.dataset("puppets", "val"), pairs=4)
        >>> validate(mtclib.load("mtcvae-puppets"))["score"] > 0.5
        True
    """

    @cache
    def questions() -> list[Tensor]:
        return swap_inputs(as_clips(clips), pairs, seed)

    def validate(model: Model) -> dict[str, float]:
        sources, drivers, *truths = questions()
        swaps = torch.cat(list(map(model.reenact, sources.split(BATCH), drivers.split(BATCH))))
        if truths:
            errors = (float(F.mse_loss(video, truths[0])) for video in (swaps, sources, drivers))
            scores = {"swap_skill": swap_skill(*errors)}
        else:
            scores = resemblance(swaps, sources, drivers)
        return {"score": next(iter(scores.values()))} | scores

    return validate


def swap_inputs(clips: Clips, pairs: int, seed: int) -> list[Tensor]:
    """Batches of up to ``pairs`` sources and drivers, and of their true swaps if there are any."""
    rows = _true_swaps(clips, pairs, seed) or _excerpts(clips, pairs, seed)
    frames = min(len(video) for row in rows for video in row)
    return [torch.stack([video[:frames] for video in column]) for column in zip(*rows, strict=True)]


def _true_swaps(clips: Clips, pairs: int, seed: int) -> list[list[Tensor]]:
    rows = []
    with suppress(TooFewPairsError):
        for source, driver, truth in clips.swaps(pairs, seed):
            if truth is None:
                break
            rows.append([video[:FRAMES] for video in (source.video, driver.video, truth)])
    return rows


def _excerpts(clips: Clips, pairs: int, seed: int) -> list[list[Tensor]]:
    """Each excerpt is as often a source as a driver. Few clips get several partners each."""
    rng, rows = np.random.RandomState(seed), list[list[Tensor]]()
    chosen = [clips.pixels(i) for i in rng.permutation(len(clips))[: max(pairs, 2)].tolist()]
    for shift in range(1, max(min(pairs // len(chosen), len(chosen) - 1), 1) + 1):
        videos = [random_window(pixels, FRAMES, rng) / 255 for pixels in chosen]
        rows += [[video, videos[i - shift]] for i, video in enumerate(videos)]
    return rows


def resemblance(swaps: Tensor, sources: Tensor, drivers: Tensor) -> dict[str, float]:
    """How much more the swaps look like their sources, and move like their drivers, than not.

    It needs neither labels nor a true swap. Fixed functions of the pixels describe the colours and
    the movement, so no model grades its own output. Each description gives the :func:`contrast`
    between the right input and the wrong one.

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
    return torch.from_numpy(np.sort(videos.flatten(3).numpy(force=True))).mean(1)  # torch's is slow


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
