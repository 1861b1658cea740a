"""Where a model runs: the device, and the processes that ``torchrun`` starts for one run.

Each process takes a share of every batch, and their gradients are averaged. Only the first, the
leader, reads and writes the run folder, so machines need not share one. Chapter 15.
"""

import atexit
import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mtclib.model import Stage

T = TypeVar("T")


def _failure(device: torch.device) -> str | None:
    """Why a kernel does not run on ``device``, or None if it does."""
    try:
        (torch.ones(1, device=device) + 1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).splitlines()[0]
    return None


def local_rank() -> int | None:
    """This process's number on its machine, if ``torchrun`` started it as one of several."""
    several = "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1
    return int(os.environ.get("LOCAL_RANK", 0)) if several else None


def _auto() -> str:
    """``cpu`` if this build of torch has no GPU to run on. A GPU that is busy still counts."""
    found = torch.cuda.is_available()
    if local_rank() is not None:
        world = os.environ["WORLD_SIZE"]
        if found or os.environ.get("LOCAL_WORLD_SIZE", world) != world:
            return "cuda"  # another process may have a GPU, and all must take the same kind
    failure = _failure(torch.device("cuda"))
    if not failure or (found and "no kernel image" not in failure):
        return "cuda"
    if shutil.which("nvidia-smi"):
        warnings.warn(
            f"An NVIDIA driver is installed, but torch cannot use a GPU ({failure}). Using the "
            "CPU; the book's install page says which build of torch fits.",
            stacklevel=3,
        )
    return "cpu"


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve ``auto``, ``cpu``, ``cuda``, ``cuda:N`` or ``mps`` (untested) to a working device.

    Under ``torchrun``, ``auto`` and ``cuda`` mean this process's own GPU.
    """
    kind, colon, index = (_auto() if name == "auto" else str(name)).partition(":")
    if kind not in ("cpu", "cuda", "mps") or (colon and not index.isdigit()):
        raise ValueError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    device = torch.device(kind + colon + index)
    if device == torch.device("cuda") and (rank := local_rank()) is not None:
        device, count = torch.device("cuda", rank), torch.cuda.device_count()
        if 0 < count <= rank:
            raise ValueError(
                f"This machine has {count} GPUs. Start at most {count} processes on it."
            )
    if failure := _failure(device):
        cure = " To run on the CPU instead, pass --device cpu." if name == "auto" else ""
        raise ValueError(f"Device {device} cannot be used: {failure.rstrip('. ')}.{cure}")
    return device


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


class _Terms(nn.Module):
    """A stage as a module, which is what DistributedDataParallel wraps."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.trained, self.stage = nn.ParameterList(stage.parameters), stage

    def forward(self, batch: Tensor) -> dict[str, Tensor]:
        return self.stage.terms(batch)


@dataclass(frozen=True)
class Processes:
    """One process's place among them."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: list[T]) -> list[T]:
        """This process's part of a batch."""
        count = len(items) // self.size
        return items[self.rank * count : (self.rank + 1) * count]

    def parallel(self, stage: Stage) -> Stage:
        """The same stage, with gradients that are averaged over the processes."""
        if self.size == 1:
            return stage
        return replace(
            stage, terms=DistributedDataParallel(_Terms(stage), find_unused_parameters=True)
        )

    def mean(self, values: dict[str, float]) -> dict[str, float]:
        """Each value, averaged over the processes."""
        if self.size == 1:
            return values
        total = torch.tensor(list(values.values()), device=self.device)
        dist.all_reduce(total)
        return dict(zip(values, (total / self.size).tolist(), strict=True))

    def from_leader(self, work: Callable[[], T]) -> T:
        """The leader alone does ``work``, and all get its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome[0] = work()
            except (ValueError, OSError, FloatingPointError) as error:
                outcome[0] = error
        dist.broadcast_object_list(outcome)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return cast(T, outcome[0])


def join_processes(device: torch.device) -> Processes:
    """Meet the other processes, if ``torchrun`` started any. ``device`` is from ``pick_device``."""
    if local_rank() is None:
        return Processes(device)
    if device.type == "cuda":
        if device.index != local_rank():
            raise ValueError("Under torchrun, choose GPUs with CUDA_VISIBLE_DEVICES, not cuda:N.")
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        nccl = device.type == "cuda" and dist.is_nccl_available()  # Windows has only gloo
        dist.init_process_group("nccl" if nccl else "gloo")
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
    return Processes(device, dist.get_rank(), dist.get_world_size())
