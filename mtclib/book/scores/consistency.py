"""How steady a chunked model's swaps are over time. Chapters 4 and 12."""

from dataclasses import replace

import torch
from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.model import Model


def reenact_chunkwise(model: Model, source: Tensor, driver: Tensor) -> Tensor:
    """Swap two videos of one length, reading the content afresh from each chunk of the source."""
    contents = model.encode(source[None], pool=False).content
    return model.decode(replace(model.encode(driver[None]), content=contents))[0]


def drift(model: Model, clips: Clips, pairs: int = 60, seed: int = 0) -> float:
    """How much a swap changes when the content is read from the source's last chunk, not its first.

    It is a root mean square, in grey levels from 0 to 255.
    """
    squares = []
    for source, driver, _ in clips.swaps(pairs, seed):
        contents = model.encode(source.video[None], pool=False).content
        codes = model.encode(driver.video[None])
        first, last = (model.decode(replace(codes, content=contents[:, k])) for k in (0, -1))
        squares.append((first - last).square().mean())
    return 255 * float(torch.stack(squares).mean().sqrt())
