"""Scores that need no labels. Chapter 14 shows how far each can be trusted."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mtclib.data.plain import as_clips
from mtclib.model import Codes, Model

FRAMES = 48  # of each clip that is scored
ACTIVE = 0.01  # the variance of a unit's mean above which it counts (Burda et al., 2016)


def _error(a: Tensor, b: Tensor) -> float:
    return float((a - b).square().mean())


def unlabelled_scores(model: Model, data: Any, pairs: int, seed: int) -> dict[str, float]:
    """Score an excerpt from each of at most ``pairs`` clips. :func:`evaluate` lists the scores."""
    rng, whole, chunked, errors = np.random.RandomState(seed), list[Codes](), [], []
    clips = as_clips(data)
    for index in rng.permutation(len(clips))[: max(pairs, 2)].tolist():
        pixels = clips.pixels(index)
        start = rng.randint(max(len(pixels) - FRAMES, 0) + 1)
        video = pixels[None, start : start + FRAMES] / 255
        whole.append(model.encode(video))
        chunked.append(model.encode(video, pool=False).content[0])
        errors.append(_error(model.decode(whole[-1]), video))
    scores = {"reconstruction_mse": float(np.mean(errors))}
    if len(whole) < 2:
        return scores

    contents, motions = torch.cat(chunked), torch.cat([codes.motion[0] for codes in whole])
    for half, codes in (("content", contents), ("motion", motions)):
        scores[f"active_units/{half}"] = int(
            ((codes - codes.mean(0)).square().mean(0) > ACTIVE).sum()
        )
    within = torch.cat([z - z.mean(0) for z in chunked]).square().sum()
    scores["content_drift"] = float(within / (contents - contents.mean(0)).square().sum())

    # Each error is measured against that of returning the other input's code.
    content, motion = np.zeros(2), np.zeros(2)
    for source, driver in zip(whole, [*whole[1:], whole[0]], strict=True):
        swap = replace(driver, content=source.content, context=source.context)
        again, shared = model.encode(model.decode(swap)), slice(source.motion.shape[1])
        content += [_error(z, source.content) for z in (again.content, driver.content)]
        wanted = driver.motion[:, shared]
        others = again.motion[:, shared], source.motion[:, : wanted.shape[1]]
        motion += [_error(w, wanted) for w in others]
    for half, (error, scale) in (("content", content), ("motion", motion)):
        scores[f"reencoding/{half}"] = float(error / scale) if scale else np.nan
    return {name: value for name, value in scores.items() if np.isfinite(value)}
