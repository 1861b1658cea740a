"""Training, for every model: cut a batch, compute the loss, go backward, take a step.

``train`` sets a run up, ``fit`` is the loop, and ``backward`` turns a model's loss terms into
gradients. The terms themselves are in each model's own file. Saving, validating and sharing work
between processes are left to ``mtclib.runs``, and none of them changes what a step computes.
"""

import math
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from mtclib.data.clips import Clips, as_clips
from mtclib.evaluation.validation import validator
from mtclib.model import Model, Stage
from mtclib.nn.optimiser import Optimisation, Optimiser, schedule
from mtclib.runs.devices import join_processes, pick_device
from mtclib.runs.preflight import with_checked_terms
from mtclib.runs.request import Request
from mtclib.runs.session import Session, brief_interrupt, open_session
from mtclib.runs.speed import accelerated
from mtclib.runs.watch import Callback
from mtclib.runs.windows import Windows

START_BATCH = 256  # windows from which a stage may initialise its weights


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
        data: A data set's name, a folder of videos, or any ``Dataset`` whose items are clips
            or float32 videos ``(T, 3, H, W)`` in [0, 1].
        out: The run folder. Its ``log.csv`` gets each step's loss and unweighted terms.
        preset: ``small``, for a laptop and by default, or ``paper``, for a GPU.
        steps: How many steps in all. The default is the run's, or else the preset's.
        seed: Decides the first weights, the windows and the noise. The default is 0.
        device: ``auto``, ``cpu`` or ``cuda``.
        settings: Changes to the preset. A key such as ``data.frames`` goes to the data set.
        init: A trained model, or its name, whose settings, crop and frame rate to start from.
            Its layers are loaded where they match, and a warning names the others.
        val: The clips to validate on. The default is the ``val`` split of a named data set or a
            folder, and the training clips where that has fewer than two or does not exist.
        callback: Called as ``callback(step, scores, model)`` after each validation, in eval mode
            and without gradients. That step is already saved, so it may raise to end the run.

    Returns:
        The last step's model in eval mode, on ``device``.
    """
    processes = join_processes(pick_device(device))
    request = Request(model, data, out, preset, steps, seed, settings or {}, init, processes)
    held_out = request.held_out if val is None else as_clips(val)
    with open_session(request, held_out, validator(held_out), callback) as session:
        fit(session.run.model, request.clips, session.settings, request.seed, session)
    return session.run.model.eval()


def fit(model: Model, clips: Clips, settings: Optimisation, seed: int, session: Session) -> None:
    """Take the steps that a run still lacks, one stage after another.

    A stage is a phase of training with its own loss and parameters. Most models have one. The
    normalising flow has two: first its autoencoder, and then the flow on the frozen features.

    Args:
        model: Is trained in place. It comes in training mode, on its device.
        clips: The training videos, from which windows of a few frames are cut.
        settings: The batch size, the learning rate and the optimiser.
        seed: With a step's number, it decides that step's windows and noise.
        session: Holds the run's position, which is stage 0 and step 0 unless it resumes, and the
            processes, of which there is one unless ``torchrun`` started several.
    """
    run, processes, stages = session.run, session.processes, model.stages()
    for index in range(run.stage, len(stages)):
        stage = stages[index]
        first, end = run.enter_stage(index)
        optimiser = Optimiser(stage.parameters, settings)
        if run.optimiser:  # the run resumes in the middle of this stage
            optimiser.restore(run.optimiser)
        # Wrap the stage, to refuse a term with no gradient and to average over the processes.
        objective = processes.parallel(with_checked_terms(stage) if run.step == first else stage)
        with (
            closing(Windows(clips, model, stage.prepare, settings.augment)) as windows,
            accelerated(stage.networks, model.device, settings.mixed_precision, settings.compile),
        ):
            for step in range(run.step, end):
                began = time.monotonic()
                reseed(seed, step)
                if stage.start and step == first:
                    with torch.no_grad():
                        stage.start(windows.cut(windows.pick(START_BATCH), stage.window))

                # 1. The batch: one random window from each of a few random clips, (B, T, 3, H, W).
                # Where a stage caches features of the frames, the window is cut from those.
                chosen = processes.share(windows.pick(settings.batch))
                if processes.rank:  # the processes agree on the clips, but not on the noise
                    reseed(seed, step, processes.rank)
                batch = windows.cut(chosen, stage.window, stage.scattered)

                # 2. The loss and its gradient.
                model.zero_grad()
                progress = (step - first) / (end - first)
                terms = backward(objective, batch, progress, settings.parts(len(batch)))
                terms = processes.mean(terms)
                if not math.isfinite(terms["loss"]):
                    raise run.divergence(f"at step {step + 1}")

                # 3. The update, at a learning rate that rises briefly and later decays.
                optimiser.step(schedule(step - first, end - first))

                # 4. The log, and now and then a validation and a checkpoint.
                run.record_step(stage.name, terms, time.monotonic() - began)
                session.after_step(stage, batch, optimiser, terms["loss"])
                if session.interrupted:
                    return


def backward(stage: Stage, batch: Tensor, progress: float, parts: int = 1) -> dict[str, float]:
    """Add the gradient of ``loss = Σ weight[name] · term[name]`` to the parameters' ``grad``.

    Args:
        stage: Gives the terms and their weights. By default they are the model's ``forward``
            and its ``loss_weights``.
        batch: Windows ``(B, T, 3, H, W)``, or the features that the stage has prepared of them.
        progress: How far the stage has come, from 0 to 1. A weight may depend on it.
        parts: Take the batch in so many parts, to save memory (gradient accumulation).

    Returns:
        The ``loss`` and each unweighted term by name, averaged over the batch.
    """
    weights, means = stage.weights(progress), Counter[str]()
    for part in batch.tensor_split(parts):
        terms = stage.terms(part)
        if unweighted := sorted(terms.keys() - weights.keys()):
            raise ValueError(f"loss_weights gives no weight to: {', '.join(unweighted)}.")
        loss = torch.stack([weights[name] * term for name, term in terms.items()]).sum()
        share = len(part) / len(batch)
        (share * loss).backward()
        values = (share * torch.stack([loss, *terms.values()])).tolist()
        means.update(dict(zip(["loss", *terms], values, strict=True)))  # a Counter adds them up
    return dict(means)


def reseed(*keys: int) -> None:
    """Seed torch afresh for one step, so that a resumed run draws what an unbroken one does."""
    torch.manual_seed(np.random.SeedSequence(keys).generate_state(1)[0])
