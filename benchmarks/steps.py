"""The time of one training step: ours, and the paper's Algorithm 1 on the same networks."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

import mtclib
from benchmarks.timing import Result, now, seconds
from mtclib.model import Model, Stage
from mtclib.nn.optimiser import Optimisation, Optimiser
from mtclib.runs.speed import accelerated, puppet_batch, untrained
from mtclib.trainer import backward


def algorithm_1(model: mtclib.MTCVAE, windows: Tensor) -> dict[str, Tensor]:
    """The paper's loops, each pass batched over the videos, with one partner for each video.

    To be fair to it, every chunk is encoded only once, and the sums are as cheap as ours.
    """
    return _loops(model, *model.cut(windows))


def _loops(model: mtclib.MTCVAE, chunks: Tensor, flow: Tensor) -> dict[str, Tensor]:
    order, targets = range(model.settings.order), model.decoder.arrange(chunks)
    q_z = [model.content_encoder(chunks[:, k]) for k in order]
    q_w = [model.motion_encoder(flow[:, k]) for k in order]
    z, w = ([q.sample()[:, None] for q in posteriors] for posteriors in (q_z, q_w))
    reconstruction = blind = 0
    for k, j in product(order, order):
        logits = model.decoder(z[j], w[k])
        reconstruction = reconstruction + model.reconstruction(logits, targets[:, k, None])
    for l, j, i in product(order, order, order):
        p, q = (model.decoder(z[n].roll(1, 0), w[l]) for n in (j, i))
        blind = blind + ((p.sigmoid() - q.sigmoid()) * (p - q)).sum() / 2
    terms = {
        "reconstruction": reconstruction,
        "blind": blind,
        "kl_content": sum(q.kl().sum() for q in q_z),
        "kl_motion": sum(q.kl().sum() for q in q_w),
    }
    return {name: total / len(chunks) for name, total in terms.items()}


def _stepper(model: Model, stage: Stage, settings: Optimisation) -> Callable[[], None]:
    """A function that takes one step on puppets, from the batch to the optimiser's update."""
    batch = puppet_batch(model, stage, settings.batch)
    optimiser = Optimiser(stage.parameters, settings)

    def once() -> None:
        model.zero_grad()
        backward(stage, batch, 0.0, settings.parts(len(batch)))
        optimiser.step(0.01)

    return once


def step(
    name: str, preset: str, changes: dict[str, Any], device: str, loop: bool = False, index: int = 0
) -> Result:
    """The time of one step of stage ``index``."""
    model, settings, _ = untrained(name, preset, changes.get("size", 64), "puppets", changes)
    stage = model.to(device).train().stages()[index]
    stage = replace(stage, terms=partial(algorithm_1, model)) if loop else stage
    once = _stepper(model, stage, settings)
    with accelerated(stage.networks, model.device, settings.mixed_precision, settings.compile):
        return {"ms": 1000 * seconds(once, warm_up=1 + settings.compile)}


def race(device: str, rounds: int = 6) -> Result:
    """Milliseconds for three ways to step the 3D networks, and for a matrix product as large.

    The ways take turns, and each keeps its best time, so that a busy machine treats them alike.
    """
    settings, work = Optimisation(batch=4, optimiser="muon"), dict[str, Callable[[], object]]()
    for way in ("Algorithm 1", "PyTorch's layers", "ours"):
        torch.manual_seed(0)
        model = mtclib.MTCVAE(filters=8, cache_flow=True).to(device)
        if way == "ours":
            ours = model
        else:  # PyTorch's layers with their defaults
            for layer in model.modules():
                if isinstance(layer, nn.ReLU):
                    layer.inplace = False
        if way == "Algorithm 1":
            vars(model)["terms"] = partial(_loops, model)
        work[way] = _stepper(model, model.stages()[0], settings)

    with FlopCounterMode(display=False) as counter:
        work["PyTorch's layers"]()
    square = torch.randn(1024, 1024, device=device)
    rows = torch.randn(counter.get_total_flops() // (2 * square.numel()), 1024, device=device)
    work["matrix product"] = lambda: [part @ square for part in rows.split(1024)]

    clock = time.thread_time if device == "cpu" else now
    best = dict.fromkeys(work, math.inf)
    with accelerated([ours], torch.device(device), mixed_precision=False, compiled=False):
        for _, way in product(range(rounds), work):
            began = clock()
            work[way]()
            best[way] = min(best[way], 1000 * (clock() - began))
    return best
