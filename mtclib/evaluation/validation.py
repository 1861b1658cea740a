"""Cheap scores of swaps, for watching a run and choosing its best step. Chapter 14.

They need no evaluation classifier, and draw none of torch's random numbers.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.data.clips import Clips, TooFewPairsError
from mtclib.data.plain import as_clips
from mtclib.evaluation.resemblance import resemblance
from mtclib.metrics.swaps import swap_skill
from mtclib.model import Model

FRAMES = 24  # of each clip, at most
BATCH = 4  # swaps at once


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
        starts = [rng.randint(max(len(pixels) - FRAMES, 0) + 1) for pixels in chosen]
        videos = [pixels[t : t + FRAMES] / 255 for pixels, t in zip(chosen, starts, strict=True)]
        rows += [[video, videos[i - shift]] for i, video in enumerate(videos)]
    return rows
