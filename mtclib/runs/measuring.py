"""A training step outside any run, its time and its memory. For ``check`` and ``reproduce``."""

import math
import weakref
from statistics import fmean, median
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mtclib.data.puppets import Puppets
from mtclib.model import Model, Stage
from mtclib.nn.optimiser import Optimisation, Optimiser
from mtclib.runs.loop import backward
from mtclib.runs.recipe import build
from mtclib.runs.speed import accelerated

PATIENCE = 1.0  # seconds. A stage is timed for about so long, after its first step.

Changes = dict[str, Any] | None


def untrained(
    model: str | type[Model], preset: str, size: int, data: str = "", changes: Changes = None
) -> tuple[Model, Optimisation, int]:
    """A preset's model from seed 0, its settings of training, and its steps. No data is opened."""
    torch.manual_seed(0)
    return build(model, SimpleNamespace(name=data, size=size), preset, changes or {}, None)


def puppet_batch(model: Model, stage: Stage, count: int) -> Tensor:
    """A batch for a stage, on the model's device."""
    clips = Puppets(size=model.settings.size, frames=stage.window or model.window)
    videos = [clips[i].video.to(model.device) for i in range(count)]
    with torch.no_grad():
        return torch.stack([stage.prepare(video) if stage.prepare else video for video in videos])


def _time(model: Model, stage: Stage, settings: Optimisation, whole: bool) -> tuple[float, int]:
    """The seconds of a step, and the batch from which they were scaled up, unless it is ``whole``.

    A batch that is not whole starts small, and doubles while a pass is quick.
    """
    optimiser = Optimiser(stage.parameters, settings)
    count = settings.batch if whole else min(max(model.least_batch, 2), settings.batch)
    few = puppet_batch(model, stage, max(model.least_batch, min(count, 4)))

    def step(batch: Tensor) -> tuple[float, float]:
        """The seconds of the pass, which grow with the batch, and of the update, which do not."""
        began = perf_counter()
        model.zero_grad()
        loss = backward(stage, batch, 0.0, settings.parts(len(batch)))["loss"]
        passed = perf_counter()
        optimiser.step(0.01)
        stage.parameters[0].flatten()[0].item()  # wait for the device again
        if not math.isfinite(loss):
            raise FloatingPointError(f"In stage {stage.name}, the loss is not finite.")
        return passed - began, perf_counter() - passed

    def windows() -> Tensor:
        return few[torch.arange(count) % len(few)]

    took = step(windows())  # the first step also chooses kernels, and makes the optimiser's state
    if whole:  # choosing them tries out workspaces that training never needs again
        torch.cuda.reset_peak_memory_stats(model.device)
    while count < settings.batch and took[0] < PATIENCE / 4:
        count = min(2 * count, settings.batch)
        took = step(windows())
    batch, times = windows(), [took]
    if whole:
        times = [step(batch) for _ in range(2)]
        while sum(map(sum, times)) < PATIENCE:
            times.append(step(batch))
    elif took[0] < 3 * PATIENCE:  # beside a longer pass, a first step's extra work is small
        times.append(step(batch))
    typical: Any = median if whole else min  # of a CPU's two steps, the first may have been cold
    passing, updating = (typical(column) for column in zip(*times, strict=True))
    return passing * settings.batch / count + updating, count


def step_cost(model: Model, settings: Optimisation, whole: bool) -> tuple[float, int, int]:
    """A step's mean seconds, the least batch timed, and a GPU's peak bytes if ``whole``."""
    stages = [stage for stage in model.train().stages() if stage.share]
    timings, peak = [], 0
    for stage in stages:
        with accelerated(stage.networks, model.device, settings.mixed_precision, compiled=False):
            timings.append(_time(model, stage, settings, whole))
        peak = max(peak, torch.cuda.max_memory_allocated(model.device) if whole else 0)
        model.zero_grad()
    seconds, batches = zip(*timings, strict=True)
    return fmean(seconds, [stage.share for stage in stages]), min(batches), peak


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


def counted_memory(
    name: str | type[Model], size: int, data: str = "", changes: Changes = None
) -> int:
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
