"""The memory of a training step, counted on tensors that have shapes and no data."""

import weakref
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.timing import Result
from mtclib.models import MODELS
from mtclib.runs.recipe import choose
from mtclib.runs.speed import untrained


class Meter(TorchDispatchMode):
    """Follows the bytes of every ``meta`` tensor that is made inside it, and keeps their peak."""

    def __init__(self) -> None:
        super().__init__()
        self.live: dict[int, int] = {}
        self.now = self.peak = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op == torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            return 0
        output = op(*args, **kwargs or {})
        for tensor in tree_leaves(output):
            if isinstance(tensor, torch.Tensor) and tensor.is_meta:
                self.add(tensor.untyped_storage())
        return output

    def add(self, storage: torch.UntypedStorage) -> None:
        if id(storage) not in self.live:
            self.live[id(storage)] = storage.nbytes()
            self.now += storage.nbytes()
            self.peak = max(self.peak, self.now)
            weakref.finalize(storage, self.drop, id(storage))

    def drop(self, key: int) -> None:
        self.now -= self.live.pop(key)


def counted_memory(name: str, size: int, data: str, changes: dict[str, Any]) -> int:
    """The peak bytes of a ``paper`` step in float32, counted on tensors that have no data.

    They are the batch, the weights, their gradients, Adam's two moments and the activations. A
    device's own workspace comes on top.
    """
    with torch.device("meta"):
        model, settings, _ = untrained(name, "paper", size, data, changes)
    model, peaks = model.to("meta"), []
    for stage in model.stages():
        with Meter() as meter:
            for p in model.parameters():
                meter.add(p.untyped_storage())
            moments = [torch.empty_like(p) for p in 2 * stage.parameters]
            batch = torch.empty(stage.window or model.window, 3, size, size, device="meta")
            with torch.no_grad():
                batch = stage.prepare(batch) if stage.prepare else batch
            batch = batch.expand(settings.batch, *batch.shape).clone()
            for part in batch.tensor_split(settings.parts(settings.batch))[:2]:
                torch.stack([*stage.terms(part).values()]).sum().backward()
        model.zero_grad()
        peaks.append(meter.peak)
        del moments
    return max(peaks)


def step_memory(name: str, data: str, size: int, **changes: Any) -> Result:
    """The peak of a ``paper`` step in float32, in GiB, and the parts in which it takes a batch."""
    _, settings, _ = choose(MODELS[name], data, size, "paper", changes, None)
    gib = counted_memory(name, size, data, changes) / 2**30
    return {"gib": gib, "parts": settings.parts(settings.batch)}
