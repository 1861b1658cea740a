"""The scores that single chapters show of their own runs."""

from collections import defaultdict
from dataclasses import asdict, replace
from itertools import product
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.evaluation.classifier import load_classifier
from mtclib.evaluation.evaluate import evaluate
from mtclib.model import Model
from mtclib.models.mtcvae import MTCVAE


def drift(model: Model, clips: Clips, pairs: int = 60, seed: int = 0) -> float:
    """How much a swap changes when the content is read from the source's last chunk, not its first.

    It is a root mean square, in grey levels from 0 to 255. Chapter 4.
    """
    squares = []
    for source, driver, _ in clips.swaps(pairs, seed):
        contents = model.encode(source.video[None], pool=False).content
        codes = model.encode(driver.video[None])
        first, last = (model.decode(replace(codes, content=contents[:, k])) for k in (0, -1))
        squares.append((first - last).square().mean())
    return 255 * float(torch.stack(squares).mean().sqrt())


def overlapped_skill(model: MTCVAE, clips: Clips, pairs: int) -> dict[str, float]:
    """The swap skill of the same weights, with a last chunk that overlaps and is not padded."""
    other = MTCVAE(**asdict(model.settings) | {"overlap_tail": True}).to(model.device)
    other.load_state_dict(model.state_dict())
    return {"overlapped/swap_skill": evaluate(other, clips, pairs=pairs)["swap_skill"]}


def lost_factors(model: Model, clips: Clips, pairs: int) -> dict[str, float]:
    """Why a swap gets a factor wrong: it is in neither code, or in the wrong one. Chapter 12.

    ``rebuilt/FACTOR`` is its accuracy in a clip's own reconstruction. ``leaked/FACTOR`` is the
    share of swaps that take it from the wrong clip, among the pairs that differ in it.
    """
    classifier, found = load_classifier(clips, model.device), defaultdict[str, list[bool]](list)
    assert classifier is not None
    for source, driver, _ in clips.swaps(pairs, 0, any_causes=True):
        videos = [model.reenact(source.video, clip.video) for clip in (source, driver)]
        own, swap = map(clips.relabel, classifier.read_batch(torch.stack(videos)))
        for names, wrong in ((clips.content_factors, driver), (clips.motion_factors, source)):
            for name in names:
                found[f"rebuilt/{name}"].append(own[name] == source.factors[name])
                if source.factors[name] != driver.factors[name]:
                    found[f"leaked/{name}"].append(swap[name] == wrong.factors[name])
    return {name: fmean(values) for name, values in found.items()}


def mouth(video: Tensor) -> Tensor:
    """The brightness of the mouth in each frame of a 64-pixel face crop. It falls as lips part."""
    return video[..., 43:53, 26:38].mean((1, 2, 3))


def lip_timing(model: Model, sources: Clips, drivers: Clips) -> float:
    """The correlation of a swap's :func:`mouth` with its driver's. Chapter 14.

    It is the mean over all pairs of different talkers.
    """
    correlations = []
    for source, driver in product(sources, drivers):
        if source.factors["identity"] != driver.factors["identity"]:
            output = model.reenact(source.video, driver.video)
            correlations.append(np.corrcoef(mouth(output), mouth(driver.video))[0, 1])
    return fmean(correlations)
