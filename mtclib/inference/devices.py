"""Choosing where to run, and saying so when its memory runs out."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def _failure(device: torch.device) -> str | None:
    """Why a kernel does not run on ``device``, or None if it does."""
    try:
        (torch.ones(1, device=device) + 1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).splitlines()[0]
    return None


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve ``auto``, ``cpu``, ``cuda``, ``cuda:N`` or ``mps`` (untested) to a working device."""
    if name == "auto":
        failure = _failure(torch.device("cuda"))
        if failure and shutil.which("nvidia-smi"):
            warnings.warn(
                f"An NVIDIA driver is installed, but torch cannot use a GPU ({failure}). Using the "
                "CPU; the book's install page says which build of torch fits.",
                stacklevel=2,
            )
        return torch.device("cpu" if failure else "cuda")
    kind, colon, index = str(name).partition(":")
    if kind not in ("cpu", "cuda", "mps") or (colon and not index.isdigit()):
        raise ValueError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    if failure := _failure(torch.device(name)):
        raise ValueError(f"Device {name} cannot be used: {failure}")
    return torch.device(name)


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """Give PyTorch this many threads, and then as many as it had."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def memory_errors(cure: str) -> Iterator[None]:
    """Turn each way in which torch runs out of memory into a ``MemoryError`` of one line."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        text = str(error)
        gpu = isinstance(error, torch.OutOfMemoryError) or "out of memory" in text  # cuda, mps
        main = any(sign in text for sign in ("DefaultCPUAllocator", "bad_alloc", "bad allocation"))
        # Python's own says nothing, and NumPy's names an array. Any other is already ours.
        main |= isinstance(error, MemoryError) and (not text or "Unable to allocate" in text)
        if not (main or (gpu and isinstance(error, RuntimeError))):
            raise
        raise MemoryError(
            f"The {'machine' if main else 'GPU'} ran out of memory. Close what else uses it, or "
            f"{cure}"
        ) from error
