"""What is checked before training, so that a mistake costs seconds and gets a clear message."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import psutil
import torch
from torch import Tensor

from mtclib.data.clips import Clips, seeded
from mtclib.model import Model, Stage
from mtclib.nn.optimiser import Optimisation
from mtclib.runs.devices import Processes
from mtclib.runs.windows import check_clip


def check_request(
    model: Model, settings: Optimisation, clips: Clips, held_out: Clips, processes: Processes
) -> None:
    """Refuse a batch or clips on which the model cannot train. Nothing has been written yet."""
    _check_batch(model, settings, len(clips), processes.size)
    _check_memory(model, settings, settings.batch // processes.size, processes.device)
    clips.check(model.window)
    check_clip(clips, 0, model)
    if held_out is not clips:
        if len(held_out) < 2:
            raise ValueError(f"A swap needs two validation clips, but val has {len(held_out)}.")
        with seeded(0):
            model.check_videos(held_out.pixels(0)[None, :1] / 255)
    trained = {id(p) for stage in model.stages() for p in stage.parameters}
    if idle := [k for k, p in model.named_parameters() if p.requires_grad and id(p) not in trained]:
        warnings.warn(
            f"No stage trains {', '.join(idle[:4])}{' and others' * (len(idle) > 4)}. Add them to "
            "a stage's parameters, or freeze them with requires_grad_(False).",
            stacklevel=3,
        )


def _check_batch(model: Model, settings: Optimisation, clips: int, processes: int) -> None:
    least, batch = model.least_batch, settings.batch
    if min(batch, clips) < least:
        raise ValueError(
            f"This loss pairs {least} different clips, but batch is {batch} and the training "
            f"split has {clips}."
        )
    if batch % processes or batch < least * processes:
        raise ValueError(
            f"{processes} processes need equal shares of batch={batch}, of at least {least} each. "
            f"Try --set batch={processes * max(-(-batch // processes), least)}."
        )
    if (share := batch // processes) // settings.parts(share) < least:
        raise ValueError(
            f"This loss pairs {least} different clips, but micro_batch={settings.micro_batch} "
            f"leaves a part of the {share} windows with fewer. Raise micro_batch."
        )


def _check_memory(model: Model, settings: Optimisation, batch: int, device: torch.device) -> None:
    """Refuse a batch whose frames alone do not fit. Linux would kill the process without a word."""
    frames = batch * (model.stages()[0].window or model.window)
    needed = frames * 3 * model.settings.size**2 * torch.float32.itemsize
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory
    else:
        room = psutil.virtual_memory().total + psutil.swap_memory().total
    if needed > room:
        raise ValueError(
            f"batch={settings.batch} needs at least {needed / 2**30:,.0f} GiB of memory, but the "
            f"{device.type} has {room / 2**30:.0f} GiB. Lower batch."
        )


def with_checked_terms(stage: Stage) -> Stage:
    """The same stage, which refuses its first terms if one of them can train nothing."""
    first = True

    def terms(batch: Tensor) -> dict[str, Tensor]:
        nonlocal first
        found = stage.terms(batch)
        if first:
            _check_terms(stage, found)
        first = False
        return found

    return replace(stage, terms=terms)


def _check_terms(stage: Stage, terms: Any) -> None:
    if not isinstance(terms, Mapping):
        raise ValueError(f"The loss must be a dict of terms by name, not a {type(terms).__name__}.")
    schedule = [stage.weights(progress) for progress in (0.0, 0.5, 0.999)]
    for name, term in terms.items():
        if not isinstance(term, Tensor) or term.ndim:
            kind = tuple(term.shape) if isinstance(term, Tensor) else type(term).__name__
            raise ValueError(f"The loss term {name!r} must be a tensor of shape (), not {kind}.")
        counts = term != 0 and any(weights.get(name) for weights in schedule)  # or it is off
        if counts and not _depends_on(term, {id(p) for p in stage.parameters}):
            raise ValueError(
                f"The loss term {name!r} has no gradient for the parameters of stage "
                f"{stage.name!r}, so it would train nothing. encode, decode, reenact and detach "
                "all drop gradients: call the networks themselves. To only log it, weigh it by 0."
            )


def _depends_on(term: Tensor, parameters: set[int]) -> bool:
    """Whether the autograd graph leads from the term to one of the parameters, given by id."""
    nodes, seen = [term.grad_fn], set()
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            if id(getattr(node, "variable", None)) in parameters:
                return True
            seen.add(node)
            nodes += [following for following, _ in node.next_functions]
    return id(term) in parameters
