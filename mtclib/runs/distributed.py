"""The processes that ``torchrun`` starts for one run. Without it, there is one.

Each takes a share of every batch, and their gradients are averaged. Only the first, the leader,
reads and writes the run folder, so machines need not share one. Chapter 15.
"""

import atexit
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mtclib.model import Stage
from mtclib.runs.devices import local_rank

T = TypeVar("T")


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
