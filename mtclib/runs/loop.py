"""The training loop, for every model."""

import math
import time
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mtclib.model import Stage
from mtclib.nn.blocks import inference
from mtclib.nn.optimiser import Optimisation, Optimiser, schedule
from mtclib.runs.distributed import Processes
from mtclib.runs.preflight import checked
from mtclib.runs.progress import Progress
from mtclib.runs.run_folder import Run
from mtclib.runs.signals import deferred_signals
from mtclib.runs.speed import accelerated
from mtclib.runs.watch import Watcher
from mtclib.runs.windows import Windows

CHECKPOINT_SECONDS = 60
START_BATCH = 256

Step = tuple[Stage, Tensor, Optimiser, dict[str, float]]


def reseed(*keys: int) -> None:
    """Each step has a seed of its own, so a resumed run draws what an unbroken one does."""
    torch.manual_seed(np.random.SeedSequence(keys).generate_state(1)[0])


def backward(stage: Stage, batch: Tensor, progress: float, parts: int = 1) -> dict[str, float]:
    """Take the gradient of the weighted loss, and return the loss with its unweighted terms.

    In several ``parts``, the gradients add up, and only one part's activations are held at a time.
    """
    weights, means = stage.weights(progress), Counter[str]()
    for part in batch.tensor_split(parts):
        terms, share = stage.terms(part), len(part) / len(batch)
        if unweighted := sorted(terms.keys() - weights.keys()):
            raise ValueError(f"loss_weights gives no weight to: {', '.join(unweighted)}.")
        loss = torch.stack([weights[name] * term for name, term in terms.items()]).sum()
        (share * loss).backward()
        values = (share * torch.stack([loss, *terms.values()])).tolist()
        means.update(dict(zip(["loss", *terms], values, strict=True)))
    return dict(means)


def steps(
    run: Run, data: Any, settings: Optimisation, seed: int, processes: Processes
) -> Generator[Step, None, None]:
    """Train ``run.model`` from ``run.step`` to ``run.steps``, and pause after every step."""
    for stage, end in run.remaining_stages():
        optimiser, length = Optimiser(stage.parameters, settings), end - run.stage_start
        if run.optimiser:
            optimiser.restore(run.optimiser)
        shared = processes.parallel(checked(stage) if run.step == run.stage_start else stage)
        with (
            closing(Windows(data, run.model, stage.prepare, settings.augment)) as windows,
            accelerated(
                stage.networks, processes.device, settings.mixed_precision, settings.compile
            ),
        ):
            while run.step < end:
                began, done = time.monotonic(), run.step - run.stage_start
                reseed(seed, run.step)
                if stage.start and not done:
                    with torch.no_grad():
                        stage.start(windows.cut(windows.pick(START_BATCH), stage.window))
                clips = processes.share(windows.pick(settings.batch))
                if processes.rank:  # the processes agree on the clips, but not on the noise
                    reseed(seed, run.step, processes.rank)
                batch = windows.cut(clips, stage.window, stage.scattered)
                run.model.zero_grad()
                terms = backward(shared, batch, done / length, settings.parts(len(batch)))
                terms = processes.mean(terms)
                if not math.isfinite(terms["loss"]):
                    raise _diverged(run, f"The loss is not finite at step {run.step + 1}")
                optimiser.step(schedule(done, length))
                run.step, run.seconds = run.step + 1, run.seconds + time.monotonic() - began
                yield stage, batch, optimiser, terms


def fit(
    run: Run, data: Any, settings: Optimisation, seed: int, processes: Processes, watcher: Watcher
) -> None:
    """Take the remaining steps, and log, validate and save between them."""

    def checkpoint() -> None:
        # The last step's loss vouches only for the weights before it.
        with inference(run.model):
            values = [*stage.terms(batch[: settings.micro_batch]).values()]
        if not all(value.isfinite().all() for value in [*values, *run.model.state_dict().values()]):
            raise _diverged(run, f"The loss is not finite after step {run.step}")
        scores = watcher.validate(stage.name)
        run.optimiser = optimiser.state()
        run.save()
        watcher.report(scores, hurry=stop)

    saved, stop = time.monotonic(), False
    with (
        deferred_signals() as signals,
        closing(Progress(run, processes.leads)) as progress,
        closing(steps(run, data, settings, seed, processes)) as training,
    ):
        for stage, batch, optimiser, terms in training:  # noqa: B007
            rounded = {name: f"{value:.6g}" for name, value in terms.items()}
            run.log.append({"step": run.step, "stage": stage.name} | rounded)
            late = time.monotonic() - saved > CHECKPOINT_SECONDS
            stop, late = map(bool, processes.mean({"stop": len(signals), "late": late}).values())
            if stop or late or watcher.due():
                processes.from_leader(checkpoint)
                saved = time.monotonic()
            if stop:
                progress.say(f"Saved at step {run.step}. The same command resumes.")
                break
            progress.update(terms["loss"])
    if stop:  # another process got the signal, or this one's handler let it pass
        raise KeyboardInterrupt


def _diverged(run: Run, what: str) -> FloatingPointError:
    return FloatingPointError(
        f"{what}. The last good weights, of step {run.saved_step}, are in {run.folder}. Start a "
        f"new run from them: --init {run.folder} with a lower --set learning_rate."
    )
