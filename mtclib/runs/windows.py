"""Random training windows from any data set, and a bounded cache of its clips. Chapter 15.

Only the video is read, never a label.
"""

import random
import shutil
from collections.abc import Callable, Hashable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from mtclib.data.cache import cache_folder
from mtclib.data.clips import Clips, as_clips, augment, seeded
from mtclib.model import Model
from mtclib.nn.blocks import inference

MEMORY_BYTES, DISK_BYTES = 64 * 2**20, 8 * 2**30
BLOCK = 256  # frames that are prepared at once
VARIANTS = 16  # augmented or random copies of a clip whose features are cached
PROBED, READINGS = 4, 4  # clips, and readings of each, that tell whether a data set is random


@dataclass(frozen=True)
class OnDisk:
    """A clip in a scratch file. Slicing it reads those frames alone."""

    file: IO[bytes]
    offset: int
    shape: torch.Size
    dtype: torch.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, frames: slice) -> Tensor:
        start, stop, _ = frames.indices(len(self))
        window = torch.empty(stop - start, *self.shape[1:], dtype=self.dtype)
        self.file.seek(self.offset + start * window[0].nbytes)
        self.file.readinto(window.numpy().data)  # type: ignore[attr-defined]
        return window


class Store(dict[Hashable, Tensor | OnDisk]):
    """Fills a quarter of a GPU's free memory, or 64 MB of a CPU's, and then a scratch file.

    The file has no name, so it goes with the process however that ends. What fits in neither place
    is not kept.
    """

    def __init__(self, device: torch.device) -> None:
        gpu = device.type == "cuda"
        self.device, self.file = device, None
        self.room = torch.cuda.mem_get_info(device)[0] // 4 if gpu else MEMORY_BYTES
        self.used = self.disk = 0
        with suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)
            self.file = TemporaryFile(dir=cache_folder(), buffering=0)  # noqa: SIM115
            self.disk = min(shutil.disk_usage(cache_folder()).free // 4, DISK_BYTES)

    def keep(self, key: Hashable, clip: Tensor, spill: bool) -> None:
        """Keep a clip on the device if it fits, or else on disk if ``spill`` allows."""
        if clip.nbytes <= self.room:
            self[key], self.room = clip.to(self.device), self.room - clip.nbytes
        elif spill and self.file and self.used + clip.nbytes <= self.disk:
            with suppress(OSError):  # a full disk only costs time
                self.file.seek(self.used)
                if self.file.write(clip.cpu().contiguous().numpy().data) == clip.nbytes:
                    self[key] = OnDisk(self.file, self.used, clip.shape, clip.dtype)
                    self.used += clip.nbytes

    def close(self) -> None:
        """Free the memory and the file."""
        self.clear()
        if self.file:
            self.file.close()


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
        self.random = is_random(self.data)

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
        with nullcontext() if self.data.from_files and not self.random else seeded(seed):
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
