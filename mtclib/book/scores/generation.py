"""Whether a model's samples keep one content over time. Chapter 9."""

import numpy as np
import torch

from mtclib.data.clips import Clips
from mtclib.evaluation.classifier import device_of, load_classifier
from mtclib.model import Model


def steadiness(model: Model, clips: Clips, count: int = 200, seed: int = 0) -> float:
    """The share of 16-frame samples whose first and last four frames show the judge one content."""
    judge, generator = load_classifier(clips, device_of(model)), torch.Generator().manual_seed(seed)
    if judge is None:
        raise ValueError(f"{clips.name} has no judge.")
    same = []
    for _ in range(count):
        video = model.sample(1, frames=16, generator=generator)[0]
        start, end = judge.read(video[:4]), judge.read(video[-4:])
        same.append(all(start[name] == end[name] for name in clips.content_factors))
    return float(np.mean(same))
