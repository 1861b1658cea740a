"""``train``: check a request, open its run folder, and fit the model.

The way to the loss: ``recipe.build`` makes the model, ``loop.steps`` takes the steps, and each step
calls a ``Stage`` of ``model.py``, whose terms are in the model's own file.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import Dataset

from mtclib.checks import check_count
from mtclib.data.clips import as_clips
from mtclib.evaluation.validation import validator
from mtclib.files import explain_full_disk, located
from mtclib.model import Model
from mtclib.runs.checkpoint import read_checkpoint
from mtclib.runs.config import config_text
from mtclib.runs.devices import memory_errors, pick_device
from mtclib.runs.distributed import join_processes
from mtclib.runs.loop import fit
from mtclib.runs.preflight import check_request
from mtclib.runs.recipe import class_of, read_start
from mtclib.runs.request import Request
from mtclib.runs.run_folder import Run
from mtclib.runs.signals import brief_interrupt
from mtclib.runs.watch import Callback, Watcher

LESS_MEMORY = (
    "repeat the command with --set micro_batch=N, which takes each batch in parts of N windows. "
    "A smaller size needs a new run folder."
)


@brief_interrupt()
def train(
    model: str | type[Model] | Model,
    data: str | Path | Dataset[Any],
    out: str | Path,
    *,
    preset: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str | torch.device = "auto",
    settings: Mapping[str, Any] | None = None,
    init: str | Path | Model | None = None,
    val: Dataset[Any] | None = None,
    callback: Callback | None = None,
) -> Model:
    """Train a model without labels. The same call resumes the run, and more ``steps`` extend it.

    A resumed run keeps whatever the call does not state. Under ``torchrun``, the processes
    share each batch.

    Args:
        model: A name such as ``mtcvae``, a class, or an instance, which is trained in place.
        data: A data set's name, a folder of videos, or any ``Dataset`` of clips or videos.
        out: The run folder.
        preset: ``small``, for a laptop and by default, or ``paper``, for a GPU.
        steps: How many steps in all. The default is the run's, or else the preset's.
        seed: Decides the first weights, the windows and the noise. The default is 0.
        device: ``auto``, ``cpu`` or ``cuda``.
        settings: Changes to the preset. A key such as ``data.frames`` reaches the data set.
        init: A trained model, or its name, whose settings, crop and frame rate to start from.
            Its layers are loaded where they match, and a warning names the others.
        val: The clips to validate on. The default is the ``val`` split of a named data set or a
            folder, and the training clips where that has fewer than two or does not exist.
        callback: Called as ``callback(step, scores, model)`` after each validation, in eval mode
            and without gradients. That step is already saved, so it may raise to end the run.

    Returns:
        The last step's model in eval mode, on ``device``.
    """
    if seed is not None:
        check_count("seed", seed, least=0)
    if steps is not None:
        check_count("steps", steps)
    if not (callback is None or callable(callback)):
        raise ValueError(f"callback must be a function of (step, scores, model), not {callback!r}.")
    processes = join_processes(pick_device(device))
    folder, where, cls = located(out), processes.device, class_of(model)
    start = None if init is None else read_start(init, cls)
    record = processes.from_leader(lambda: (read_checkpoint(folder, cls) or (None, {}))[1])
    request = Request(model, data, preset, seed, settings or {}, start, record)
    source = request.data
    held_out = source.held_out if val is None else as_clips(val)

    with memory_errors(LESS_MEMORY), _full_disk(folder), ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[where] if where.type == "cuda" else []))
        torch.manual_seed(request.seed)
        net, optimisation, length, recipe = request.build()
        check_request(net, optimisation, source.clips, held_out, processes)

        run = Run(folder, net, recipe, request.remembered(net, optimisation))
        run.restore(processes.from_leader(lambda: stack.enter_context(run.open(source.clips))))
        run.aim_at(steps or run.steps or length)
        watcher = Watcher(run, held_out, validator(held_out), optimisation.validate_every, callback)
        stack.enter_context(closing(watcher))

        def begin() -> None:
            run.save()
            every = {"seed": request.seed, "steps": run.steps} | asdict(net.settings)
            every |= asdict(optimisation) | request.options
            config = config_text(every, recipe["model"], bool(recipe["init"]))
            run.save_inputs(config, source.clips.file_splits())
            place = where if processes.size == 1 else f"{processes.size} {where.type} processes"
            print(f"Training on {place}, from step {run.step} to {run.steps}.", file=sys.stderr)
            watcher.begin("train" if held_out is source.clips else "val")

        processes.from_leader(begin)
        net.to(where).train()
        fit(run, source.clips, optimisation, request.seed, processes, watcher)
    net.history = processes.from_leader(lambda: net.history)
    return net.eval()


@contextmanager
def _full_disk(folder: Path) -> Iterator[None]:
    """``atomic`` does not write these: folders, locks, Drive's spares, TensorBoard's events."""
    try:
        yield
    except OSError as error:
        explain_full_disk(error, error.filename or folder)
        raise
