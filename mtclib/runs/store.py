"""Keep what was drawn or computed for a clip, in bounded memory. Chapter 15."""

import shutil
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

import torch
from torch import Tensor

from mtclib.data.cache import cache_folder

MEMORY_BYTES, DISK_BYTES = 64 * 2**20, 8 * 2**30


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
