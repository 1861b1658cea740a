"""Equal time, as step counts that are measured once and then fixed. Chapter 11.

The unit is the ``small`` preset of MTC-VAE on puppets, which is sized for 20 minutes of a slow
laptop core. A model gets the steps that take as long, so the counts hold on a faster core too.
"""

import json
import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from mtclib.files import atomic
from mtclib.model import Model, Stage
from mtclib.nn.blocks import inference
from mtclib.nn.optimiser import Optimiser
from mtclib.runs.devices import cpu_threads
from mtclib.runs.recipe import build
from mtclib.runs.speed import accelerated
from mtclib.trainer import backward

MINUTES = 20
FILE = "calibration.json"


def _stepper(model: Model, stage: Stage, settings: Any) -> Callable[[], float]:
    size, optimiser = model.settings.size, Optimiser(stage.parameters, settings)
    batch = torch.rand(settings.batch, stage.window or model.window, 3, size, size)
    if stage.prepare:
        with inference(model):
            batch = torch.stack([stage.prepare(video) for video in batch])

    def step() -> float:
        began = time.process_time()
        model.zero_grad()
        backward(stage, batch, 0.5)
        optimiser.step(0.01)
        return time.process_time() - began

    return step


def measure(model: str | type[Model], data: str, settings: Mapping[str, Any]) -> int:
    """The steps of ``MINUTES``. The two models take turns, so a busy machine slows both."""
    steppers, lengths = [], []
    with torch.random.fork_rng(devices=[]), cpu_threads(1), ExitStack() as stack:
        for kind, name, given in (("mtcvae", "puppets", {}), (model, data, settings)):
            changes = {key: value for key, value in given.items() if not key.startswith("data.")}
            size = changes.get("size", 64)
            net, optimisation, length = build(kind, name, size, "small", changes)
            stack.enter_context(accelerated([net], net.device, False, False))
            steppers += [_stepper(net, stage, optimisation) for stage in net.stages()]
            lengths.append(length)
        times = [[step() for step in steppers] for _ in range(2)]
        while len(times) < 4 or sum(map(sum, times)) < 1.5:
            times.append([step() for step in steppers])
    unit, *stages = map(statistics.median, zip(*times[2:], strict=True))
    step = statistics.fmean(stages, [stage.share for stage in net.stages()])
    return int(float(f"{lengths[0] * unit / step:.2g}"))


def calibration(folder: Path) -> dict[str, int]:
    """The step counts that are kept in a folder of records."""
    path = folder / FILE
    return dict(json.loads(path.read_text("utf-8"))) if path.exists() else {}


def keep(folder: Path, counts: dict[str, int]) -> None:
    """Add step counts to those of a folder of records."""
    with atomic(folder / FILE) as draft:
        draft.write_text(json.dumps(calibration(folder) | counts, indent=1, sort_keys=True) + "\n")
