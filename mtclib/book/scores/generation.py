"""What a model's samples keep: over time, and of the half that is given. Chapters 9 and 13."""

from collections import defaultdict

import numpy as np
import torch

from mtclib.data.clips import Clips
from mtclib.evaluation.classifier import Classifier, device_of, load_classifier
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


def kept_scores(
    model: Model, clips: Clips, judge: Classifier, count: int = 200
) -> dict[str, float]:
    """The flow's section C.4: keep one half of a real clip's code, and draw the other.

    ``KEPT/FACTOR`` is how often the sample shows the clip's class, or for a track the correlation
    with the clip's. It should be high for the kept half, and at chance for the drawn one.
    """
    generator, found = torch.Generator().manual_seed(0), defaultdict(list)
    for index in np.random.RandomState(0).permutation(len(clips))[:count].tolist():
        clip = clips[index]
        codes = model.encode(clip.video[None])
        for half in ("content", "motion"):
            kept = {half: getattr(codes, half)}
            seen = clips.relabel(
                judge.read(model.sample(1, codes.frames, generator=generator, **kept)[0])
            )
            for name in clips.content_factors | clips.motion_factors | clips.tracks:
                found[half, name].append((seen[name], clip.factors[name]))
    scores = {}
    for (half, name), pairs in found.items():
        ours, true = (np.ravel(side) for side in zip(*pairs, strict=True))
        alike = np.corrcoef(ours, true)[0, 1] if name in clips.tracks else np.mean(ours == true)
        scores[f"{half}/{name}"] = float(alike)
    return scores
