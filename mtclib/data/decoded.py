"""The frames of a folder's videos: each file is decoded once, and then mapped from the cache."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from mtclib.data.cache import cached_video, mapped
from mtclib.files import leaving_no_drafts
from mtclib.text import bar
from mtclib.video.decode import frame_rate

OPEN_MAPS = 20_000  # Linux allows a process 65,530


def reading_rate(path: Path, fps: float, filmed: float | None) -> float | None:
    """The rate, by a file's own clock, that gives ``fps`` frames for each second that was filmed.

    ``filmed`` is the file's true rate, if its clock is not to be trusted. None keeps every frame.
    """
    if not filmed:
        return fps
    if fps == filmed or path.is_dir():
        return None
    return fps * frame_rate(path) / filmed


class Decoded:
    """Indexed by a path below ``root``, it gives uint8 ``(T, 3, H, W)``.

    The other arguments are those of :func:`mtclib.read_video` and :func:`reading_rate`.
    """

    def __init__(
        self, root: Path, size: int, fps: float, filmed: float | None, crop: str, stop: int | None
    ) -> None:
        self.root, self.size, self.crop, self.stop = root, size, crop, stop
        self.rates = fps, filmed
        self._cached: dict[str, Path] = {}
        self._maps: dict[str, Tensor] = {}

    def __getitem__(self, file: str) -> Tensor:
        if file in self._maps:
            return self._maps[file]
        if file not in self._cached:
            rate = reading_rate(path := self.root / file, *self.rates)
            self._cached[file] = cached_video(path, self.size, rate, self.crop, self.stop)
        pixels = mapped(self._cached[file], self.size)
        if len(self._maps) < OPEN_MAPS:
            self._maps[file] = pixels
        return pixels

    def failures(self, files: Sequence[str]) -> dict[str, str]:
        """Decode the files in parallel, and give the error of each that cannot be read."""

        def failure(file: str) -> str | None:
            try:
                self[file]
            except (ValueError, PermissionError, FileNotFoundError) as error:
                return str(error)
            return None

        threads = max(torch.get_num_threads(), 2)
        with _few_warnings(), leaving_no_drafts(), ThreadPoolExecutor(threads) as pool:
            results = bar(pool.map(failure, files), "Decoding", total=len(files))
            try:
                return {file: error for file, error in zip(files, results, strict=True) if error}
            finally:
                pool.shutdown(cancel_futures=True)


@contextmanager
def _few_warnings(most: int = 3) -> Iterator[None]:
    """Pass on the first warnings of each kind and count the rest, as every file may give one."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for kind in dict.fromkeys(warning.category for warning in caught):
        messages = [str(warning.message) for warning in caught if warning.category is kind]
        if len(messages) > most:
            messages[most:] = [f"{len(messages) - most} more warnings of this kind are not shown."]
        for message in messages:
            warnings.warn(message, kind, stacklevel=3)
