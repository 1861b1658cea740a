"""Do slow work on a file once, and keep the result on disk until the file changes."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import torch
from filelock import FileLock
from torch import Tensor

from mtclib.files import atomic, leaving_no_drafts
from mtclib.text import bar, few_warnings
from mtclib.video.decode import frame_rate
from mtclib.video.read import stream_video
from mtclib.video.stills import frame_files

VERSION = 3  # raise it when decoding or cropping changes
OPEN_MAPS = 20_000  # Linux allows a process 65,530


def cache_folder() -> Path:
    """For downloads, decoded frames and classifiers: ``$MTCLIB_CACHE``, or the user's cache."""
    import pooch

    return Path(os.environ.get("MTCLIB_CACHE") or pooch.os_cache("mtclib")).expanduser()


def writable(folder: Path) -> Path:
    """Make a folder of the cache, or say how to move the cache if it cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(
            f"Cannot write to the cache, in {folder} ({error.strerror}). Set the environment "
            "variable MTCLIB_CACHE to a folder that you can write to."
        ) from error
    return folder


def digest(value: object) -> str:
    """A short hash of plain values."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _parts(source: Path) -> list[Path]:
    return frame_files(source) if source.is_dir() else [source]


def fingerprint(source: Path) -> str:
    """Recognise a video under another name or date, from its size and samples of its bytes."""
    parts, samples = _parts(source), hashlib.sha256()
    for part in parts[:: len(parts) // 3 + 1]:
        with part.open("rb") as file:
            for third in range(3):
                file.seek(part.stat().st_size * third // 3)
                samples.update(file.read(2**14))
    return digest([samples.hexdigest(), [part.stat().st_size for part in parts]])


def cached(source: Path, recipe: object, write: Callable[[Path], None]) -> Path:
    """The file that ``write`` makes of ``source``. Processes that ask at once share the work.

    The file's name holds its own fingerprint, so one that was cut short or overwritten is remade.
    """
    stats = ((part.name, part.stat()) for part in _parts(source))
    state = digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])
    entry = cache_folder() / "frames" / digest([VERSION, str(source.resolve()), recipe])

    def intact() -> Path | None:
        with suppress(OSError):
            files = (path for path in entry.glob(f"{state}-*") if path.is_file())
            return next((path for path in files if path.name.endswith(fingerprint(path))), None)
        return None

    if path := intact():
        return path
    with FileLock(writable(entry.parent) / f"{entry.name}.lock"):
        if path := intact():
            return path
        for stale in writable(entry).iterdir():  # older or damaged, or a killed process's draft
            with suppress(PermissionError):  # Windows keeps a file that is still mapped
                shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        with atomic(entry / state) as draft:
            write(draft)
        return (entry / state).replace(entry / f"{state}-{fingerprint(entry / state)}")


def cached_video(source: Path, size: int, fps: float | None, crop: str, stop: int | None) -> Path:
    """Decode a video into a file of raw frames, for :func:`mapped`."""

    def write(draft: Path) -> None:
        with draft.open("wb") as file:
            for frame in stream_video(source, size, fps, stop=stop, crop=crop):
                file.write(frame.transpose(2, 0, 1).tobytes())

    return cached(source, (size, fps and float(fps), crop, stop), write)


def mapped(path: Path, size: int) -> Tensor:
    """Raw frames as uint8 ``(T, 3, H, W)``. The system reads only the pages that are touched."""
    flat = torch.from_file(str(path), shared=False, size=path.stat().st_size, dtype=torch.uint8)
    return flat.view(-1, 3, size, size)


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
        with few_warnings(3), leaving_no_drafts(), ThreadPoolExecutor(threads) as pool:
            results = bar(pool.map(failure, files), "Decoding", total=len(files))
            try:
                return {file: error for file, error in zip(files, results, strict=True) if error}
            finally:
                pool.shutdown(cancel_futures=True)
