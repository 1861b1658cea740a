"""Random training windows from any data set. Only the video is read, never a label."""

import random
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mtclib.data.clips import Clips, as_clips, seeded
from mtclib.model import Model
from mtclib.nn.blocks import inference
from mtclib.runs.store import OnDisk, Store
from mtclib.video.augment import augment

BLOCK = 256  # frames that are prepared at once
VARIANTS = 16  # augmented or random copies of a clip whose features are cached
PROBED, READINGS = 4, 4  # clips, and readings of each, that tell whether a data set is random


def check_clip(data: Clips, index: int, model: Model) -> Tensor:
    """One clip's 8-bit frames, if the model can train on them."""
    pixels, size = data.pixels(index), model.settings.size
    if pixels.shape[2:] != (size, size):
        height, width = pixels.shape[2:]
        raise ValueError(f"Clip {index} is {width}x{height}, but the model's size is {size}.")
    if len(pixels) < model.window and not data.loops:
        raise ValueError(
            f"Clip {index} has {len(pixels)} frames, but a training window needs {model.window}."
        )
    return pixels


def is_random(data: Clips) -> bool:
    """Whether reading a clip draws random numbers, as a data set's own crops and flips do."""

    def read(index: int, seed: int) -> tuple[Tensor, bool]:
        with seeded(seed):
            untouched = _next_draws()
        with seeded(seed):
            return data.pixels(index), _next_draws() != untouched

    for index in {i * len(data) // PROBED for i in range(PROBED)}:
        pixels, drew = read(index, 0)
        # Only another reading gives away a generator of its own.
        if drew or not all(torch.equal(read(index, n)[0], pixels) for n in range(1, READINGS)):
            return True
    return False


def _next_draws() -> tuple[float, ...]:
    return random.random(), np.random.rand(), float(torch.rand(()))


class Windows:
    """Cuts batches ``(B, model.window, 3, H, W)``, with torch's global generator.

    A clip is read once and kept, unless the data set is random: then every window reads it afresh.

    Args:
        prepare: Cut the windows from ``prepare(video)``, which is computed once for each clip.
        augmented: Mirror, zoom, shift and tint each window at random.
    """

    def __init__(
        self,
        data: Any,
        model: Model,
        prepare: Callable[[Tensor], Tensor] | None = None,
        augmented: bool = False,
    ) -> None:
        self.model, self.prepare, self.augmented = model, prepare, augmented
        self.data, self.device = as_clips(data), model.device
        self.store = Store(self.device)
        self.ours = self.data is data and type(data).__module__.startswith("mtclib.")
        self.random = not self.ours and is_random(self.data)

    def pick(self, batch: int) -> list[int]:
        """Which clips a batch shows: different ones, as far as there are enough."""
        order = torch.randperm(len(self.data))[:batch].tolist()
        return [order[i % len(order)] for i in range(batch)]

    def cut(self, indices: list[int], length: int | None = None, scattered: bool = False) -> Tensor:
        """One window from each of these clips: at a uniform start, or ``scattered`` over it."""
        length, windows = length or self.model.window, []
        for index in indices:
            clip = self._clip(index)
            frames = len(clip)
            start = int(torch.randint(frames - length + 1 if frames >= length else frames, ()))
            if scattered:
                rows = torch.randperm(frames)[torch.arange(length) % frames].tolist()
                windows.append(torch.cat([clip[i : i + 1] for i in rows]).to(self.device))
            elif frames >= length:
                windows.append(clip[start : start + length].to(self.device))
            else:  # it loops
                windows.append(clip[:][(start + torch.arange(length)) % frames].to(self.device))
        if self.prepare:
            return torch.stack(windows)
        batch = torch.stack(windows).float().div_(255)
        if self.augmented:
            seeds = torch.randint(2**31, (len(batch),)).tolist()
            batch = torch.stack([augment(*pair) for pair in zip(batch, seeds, strict=True)])
        return batch

    def _clip(self, index: int) -> Tensor | OnDisk:
        if self.random and not self.prepare:
            with seeded(int(torch.randint(2**31, ()))):
                return check_clip(self.data, index, self.model)
        seed = index
        if self.prepare and (self.augmented or self.random):
            seed = VARIANTS * index + int(torch.randint(VARIANTS, ()))
        if seed in self.store:
            return self.store[seed]
        # Whether a clip is read or was kept must not shift the step's draws. Reading a file draws
        # nothing, and takes less time than seeding does.
        with nullcontext() if self.ours and self.data.from_files else seeded(seed):
            clip = check_clip(self.data, index, self.model)
        if self.prepare:
            clip = self._prepared(clip, self.prepare, seed if self.augmented else None)
        mapped = self.data.from_files and not self.prepare
        self.store.keep(seed, clip, spill=not mapped)
        return clip

    def _prepared(
        self, pixels: Tensor, prepare: Callable[[Tensor], Tensor], seed: int | None
    ) -> Tensor:
        blocks = []
        for start in range(0, len(pixels), BLOCK):
            with_next = torch.arange(start, min(start + BLOCK, len(pixels)) + 1) % len(pixels)
            video = pixels[with_next].to(self.device) / 255
            with inference(self.model):
                blocks.append(prepare(video if seed is None else augment(video, seed))[:-1])
        return torch.cat(blocks)

    def close(self) -> None:
        """Free what was kept."""
        self.store.close()
