"""How steady a chunked model's swaps are over time. Chapters 4 and 12."""

from dataclasses import replace

import torch
from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.metrics.swaps import boundary_jump
from mtclib.model import Model


def reenact_chunkwise(model: Model, source: Tensor, driver: Tensor) -> Tensor:
    """Swap two videos of one length, reading the content afresh from each chunk of the source."""
    contents = model.encode(source[None], pool=False).content
    return model.decode(replace(model.encode(driver[None]), content=contents))[0]


def consistency(model: Model, clips: Clips, pairs: int = 60, seed: int = 0) -> dict[str, float]:
    """Measure, on clips whose true swap can be drawn, in grey levels from 0 to 255:

    - ``flicker``: the root-mean-square change of the error from one frame to the next;
    - ``drift``: the root-mean-square change of the output when the content is read from the
      source's last chunk instead of its first;
    - ``jump``: :func:`boundary_jump`, a ratio, where chunks have an inside.
    """
    errors, drifts = [], []
    for source, driver, truth in clips.swaps(pairs, seed):
        if truth is None:
            raise ValueError(f"{clips.name} cannot draw the true swap.")
        errors.append(model.reenact(source.video, driver.video) - truth)
        contents = model.encode(source.video[None], pool=False).content
        codes = model.encode(driver.video[None])
        first, last = (model.decode(replace(codes, content=contents[:, k])) for k in (0, -1))
        drifts.append((first - last).square().mean())
    error = torch.stack(errors)
    scores = {
        "flicker": 255 * float(error.diff(dim=1).square().mean().sqrt()),
        "drift": 255 * float(torch.stack(drifts).mean().sqrt()),
    }
    return scores | (
        {"jump": boundary_jump(error.numpy(), model.stride)} if model.stride > 1 else {}
    )
