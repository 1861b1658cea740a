"""Score swaps between talking faces, which have no action labels and no true swap. Chapter 14."""

from itertools import product

import numpy as np
from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.evaluation.classifier import device_of, load_classifier
from mtclib.model import Model


def mouth(video: Tensor) -> Tensor:
    """The brightness of the mouth in each frame of a 64-pixel face crop. It falls as lips part."""
    return video[..., 43:53, 26:38].mean((1, 2, 3))


def face_scores(model: Model, sources: Clips, drivers: Clips) -> dict[str, float]:
    """Over all pairs of different talkers: the source's identity, and the driver's lips.

    ``lip_timing`` is the correlation of the output's :func:`mouth` with the driver's, and
    ``lip_range`` the ratio of their standard deviations.
    """
    judge, rows = load_classifier(sources, device_of(model)), []
    assert judge is not None
    for source, driver in product(sources, drivers):
        if source.factors["identity"] != driver.factors["identity"]:
            output = model.reenact(source.video, driver.video)
            ours, theirs = mouth(output), mouth(driver.video)
            same = judge.read(output)["identity"] == source.factors["identity"]
            rows.append((same, np.corrcoef(ours, theirs)[0, 1], float(ours.std() / theirs.std())))
    means = np.mean(rows, 0).tolist()
    return dict(zip(("identity", "lip_timing", "lip_range"), means, strict=True))
