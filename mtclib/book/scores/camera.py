"""How sharp a model is on camera video, where no true swap exists. Chapter 16."""

from dataclasses import replace

import torch
from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.evaluation.evaluate import Reenact, evaluate
from mtclib.metrics.swaps import sharpness, ssim
from mtclib.model import Model


def _pictures(reenact: Reenact, clips: Clips, pairs: int) -> dict[str, float]:
    sources, drivers = zip(*((s.video, d.video) for s, d, _ in clips.swaps(pairs, 0)), strict=True)
    swaps = torch.cat(list(map(reenact, sources, drivers)))
    own = torch.cat(list(map(reenact, drivers, drivers)))
    return {
        "camera/sharpness": sharpness(swaps, torch.cat(sources)),
        "camera/ssim": ssim(own, torch.cat(drivers)),
    }


def camera_scores(model: Model, clips: Clips, pairs: int = 100) -> dict[str, float]:
    """The swaps' sharpness against their sources', and the SSIM of drivers that drive themselves.

    Noise would win the first and lose the second. A context carries pixels around the codes, so a
    model that can draw without it is scored that way too, under ``alone/``.
    """

    def alone(source: Tensor, driver: Tensor) -> Tensor:
        content = model.encode(source[None, : model.source_frames]).content
        return model.decode(replace(model.encode(driver[None]), content=content, context=None))[0]

    scores = _pictures(model.reenact, clips, pairs)
    if not model.needs_context and model.encode(clips[0].video[None]).context is not None:
        again = evaluate(alone, clips, pairs=pairs) | _pictures(alone, clips, pairs)
        scores |= {f"alone/{name}": value for name, value in again.items()}
    return scores
