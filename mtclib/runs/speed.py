"""The speed of a training step: mixed precision, compilation, and timing it. Chapter 15.

The first two are applied from outside, so that the models stay plain. Only a stage's ``networks``
are touched, and they return float32. So optical flow, KL terms, the sums of the losses and
log-determinants never lose precision.
"""

import copy
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import is_dataclass
from statistics import fmean
from time import perf_counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from mtclib.data.puppets import Puppets
from mtclib.model import Model, Stage
from mtclib.nn.optimiser import Optimisation, Optimiser
from mtclib.runs.recipe import build
from mtclib.runs.toomcook import toom_cook

LONG_PASS = 0.25  # seconds. A pass that takes so long is timed well enough to scale it up.


def native_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def can_compile(device: torch.device) -> bool:
    """Try it: a GPU needs Triton and a card that Triton knows, and a CPU needs a C++ compiler."""
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(2, device=device))
    except Exception as error:
        cause = " ".join(str(error).strip().partition("\n\n")[0].split())[:200]
        warnings.warn(f"Training without compile, which fails here: {cause}", stacklevel=2)
        return False
    return True


def _float32(value: Any) -> Any:
    """Widen the bfloat16 tensors in any nest of tuples, lists, dicts and dataclasses."""

    def widen(leaf: Any) -> Any:
        if is_dataclass(leaf) and hasattr(leaf, "__dict__"):
            vars(leaf := copy.copy(leaf)).update(_float32(vars(leaf)))
        return leaf.float() if isinstance(leaf, Tensor) and leaf.dtype == torch.bfloat16 else leaf

    return tree_map(widen, value)


def _faster(network: nn.Module, device: str, half: bool, compiled: bool) -> Callable[..., Any]:
    plain = network.forward

    def mixed(*inputs: Any, **options: Any) -> Any:
        with torch.autocast(device, torch.bfloat16):
            return _float32(plain(*inputs, **options))

    fast = mixed if half else plain
    fast = torch.compile(fast, dynamic=False) if compiled else fast
    return lambda *inputs, **options: (fast if network.training else plain)(*inputs, **options)


@contextmanager
def accelerated(
    networks: Sequence[nn.Module], device: torch.device, mixed_precision: bool, compiled: bool
) -> Iterator[None]:
    """Inside, the networks train faster. In eval mode, and afterwards, they are as they were."""
    half = mixed_precision and native_bfloat16(device)
    compiled = compiled and len(networks) > 0 and can_compile(device)
    # Once glibc has freed one large block, it keeps smaller ones instead of mapping fresh pages
    # for every activation. A CPU step takes a sixth less.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    with toom_cook(networks), ExitStack() as undo:
        undo.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        torch.backends.cudnn.benchmark = True  # every step has the same shapes
        undo.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)  # tiny gradients slow a CPU down severalfold
        if compiled:
            # Torch compiles one function at most 8 times, and then runs it plainly. Here many
            # networks share one, as do the runs of one process.
            config: Any = torch._dynamo.config
            undo.enter_context(config.patch(recompile_limit=config.accumulated_recompile_limit))
            undo.callback(torch.compiler.reset)
        for network in networks if half or compiled else ():
            vars(network)["forward"] = _faster(network, device.type, half, compiled)
            undo.callback(vars(network).pop, "forward", None)
        yield


def untrained(
    model: str | type[Model],
    preset: str,
    size: int,
    data: str = "",
    changes: dict[str, Any] | None = None,
) -> tuple[Model, Optimisation, int]:
    """A preset's model from seed 0, its settings of training, and its steps. No data is opened."""
    torch.manual_seed(0)
    return build(model, data, size, preset, changes or {})


def puppet_batch(model: Model, stage: Stage, count: int) -> Tensor:
    """A batch for a stage, on the model's device."""
    clips = Puppets(size=model.settings.size, frames=stage.window or model.window)
    videos = [clips[i].video.to(model.device) for i in range(count)]
    with torch.no_grad():
        return torch.stack([stage.prepare(video) if stage.prepare else video for video in videos])


def step_seconds(model: Model, settings: Optimisation) -> float:
    """The time of one training step, averaged over the stages by their shares of the run."""
    stages = [stage for stage in model.train().stages() if stage.share]
    times = [stage_seconds(model, stage, settings) for stage in stages]
    return fmean(times, [stage.share for stage in stages])


def stage_seconds(model: Model, stage: Stage, settings: Optimisation) -> float:
    """The time of one step of a stage. CUDA takes the whole batch, and keeps its peak of memory.

    Elsewhere the batch doubles while a pass is quick. The time is scaled up from there, which
    tends to make it too high.
    """
    optimiser, cuda = Optimiser(stage.parameters, settings), model.device.type == "cuda"
    count = settings.batch if cuda else min(max(model.least_batch, 2), settings.batch)
    few = puppet_batch(model, stage, max(model.least_batch, min(count, 4)))

    def step(count: int) -> tuple[float, float]:
        """The seconds of the pass, which grow with the batch, and of the update, which do not."""
        began = perf_counter()
        for part in few[torch.arange(count) % len(few)].tensor_split(settings.parts(count)):
            total = torch.stack([*stage.terms(part).values()]).sum()
            total.backward()
        if not math.isfinite(total.item()):  # reading a value waits for the device
            raise FloatingPointError(f"In stage {stage.name}, the loss is not finite.")
        passed = perf_counter()
        optimiser.step(0.01)
        model.zero_grad()
        stage.parameters[0].flatten()[0].item()
        return passed - began, perf_counter() - passed

    with accelerated(stage.networks, model.device, settings.mixed_precision, compiled=False):
        while step(count)[0] < LONG_PASS and count < settings.batch:
            count = min(2 * count, settings.batch)
        if cuda:  # the first step chose kernels, and tried workspaces that training never needs
            torch.cuda.reset_peak_memory_stats(model.device)
        passing, updating = step(count)
    return passing * settings.batch / count + updating
