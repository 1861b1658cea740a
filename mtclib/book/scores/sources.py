"""Swaps from sources that are caught at one moment of an expression. Chapter 4."""

from collections import defaultdict
from itertools import islice
from statistics import fmean

import torch
from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.evaluation.classifier import load_classifier
from mtclib.metrics.swaps import swap_skill
from mtclib.model import Model


def neutral(video: Tensor) -> Tensor:
    """The first frame, held for five."""
    return video[[0] * 5]


def apex_frame(video: Tensor) -> int:
    """The frame that differs most from the first."""
    return int((video - video[0]).square().sum((1, 2, 3)).argmax())


def apex(video: Tensor) -> Tensor:
    """The five frames around the apex."""
    middle = min(max(apex_frame(video), 2), len(video) - 3)
    return video[middle - 2 : middle + 3]


def source_scores(model: Model, clips: Clips, pairs: int) -> dict[str, float]:
    """The scores of ``evaluate`` when the model sees only a ``neutral`` source, or its ``apex``.

    Swap skill keeps the whole source clip in its denominator, so the figures compare directly.
    ``apex/change`` is the mean difference between the two swaps, in grey levels of 255.
    """
    classifier, swaps = load_classifier(clips, model.device), clips.swaps(pairs, seed=0)
    assert classifier is not None
    found, errors = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    while batch := list(islice(swaps, 16)):
        videos = ((source.video, driver.video, truth) for source, driver, truth in batch)
        sources, drivers, truths = map(torch.stack, zip(*videos, strict=True))
        outputs = {
            cut.__name__: model.reenact(torch.stack([*map(cut, sources)]), drivers)
            for cut in (neutral, apex)
        }
        for name, output in (outputs | {"source": sources, "driver": drivers}).items():
            errors[name] += (output - truths).square().flatten(1).mean(1).tolist()
        for name, output in outputs.items():
            for (source, driver, _), seen in zip(batch, classifier.read_batch(output), strict=True):
                for factor, giver in (("person", source), ("expression", driver)):
                    found[f"{name}/accuracy/{factor}"].append(seen[factor] == giver.factors[factor])
        change = 255 * (outputs["apex"] - outputs["neutral"]).abs()
        found["apex/change"] += change.flatten(1).mean(1).tolist()
    return {name: fmean(values) for name, values in found.items()} | {
        f"{name}/swap_skill": swap_skill(errors[name], errors["source"], errors["driver"])
        for name in outputs
    }
