"""How sharp a model is on camera video, where no true swap exists. Chapter 16."""

import torch

from mtclib.data.clips import Clips
from mtclib.metrics.pictures import sharpness, ssim
from mtclib.models.base import Model


def camera_scores(model: Model, clips: Clips, pairs: int = 100) -> dict[str, float]:
    """The swaps' sharpness against their sources', and the SSIM of drivers that drive themselves.

    Noise would win the first and lose the second.
    """
    sources, drivers = zip(*((s.video, d.video) for s, d, _ in clips.swaps(pairs, 0)), strict=True)
    swaps = torch.cat(list(map(model.reenact, sources, drivers)))
    own = torch.cat(list(map(model.reenact, drivers, drivers)))
    return {
        "camera/sharpness": sharpness(swaps, torch.cat(sources)),
        "camera/ssim": ssim(own, torch.cat(drivers)),
    }
