"""The FID column of MTC-VAE's Table I, for ``python -m benchmarks.claims``."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

import mtclib
from mtclib.book.experiments.catalogue import TITLES
from mtclib.book.experiments.execute import folder_of, trained
from mtclib.book.experiments.plan import Request, plan
from mtclib.book.experiments.recording import scored_clips
from mtclib.book.scores.features import INCEPTION, Reader, inception_v3
from mtclib.book.scores.papers import voted
from mtclib.data.clips import Clips
from mtclib.metrics.swaps import frechet_distance
from mtclib.model import Model

RIVALS = ("tcvae", "dsvae", "svglp", "mtcvae")  # Table I's models, which all ship for puppets
FRAMES = 200
RUNS = Path("runs")  # where ``mtclib reproduce`` keeps its own, so that none trains twice


def distances(
    models: dict[str, Model], clips: Clips, read: Reader, frames: int
) -> dict[str, dict[int, list[float]]]:
    """One frame from each swap, against the drivers' frames at the same moments.

    The true swaps show what a perfect model would score. Each list holds the distances of
    separate parts of the sample: the whole, its halves and its quarters.
    """
    clips = clips.for_scoring()
    models = {name: voted(model, clips) for name, model in models.items()}
    rng, pictures = np.random.RandomState(0), defaultdict(list)
    for source, driver, truth in clips.swaps(frames, seed=0):
        videos = {name: model.reenact(source.video, driver.video) for name, model in models.items()}
        moment = rng.randint(len(driver.video))
        for name, video in (videos | {"true swaps": truth, "real": driver.video}).items():
            pictures[name].append(video[moment].clone())
    features = {name: read(torch.stack(found)) for name, found in pictures.items()}
    real = features.pop("real")
    return {
        name: {
            frames // n: list(map(frechet_distance, real.chunk(n), found.chunk(n)))
            for n in (1, 2, 4)
        }
        for name, found in features.items()
    }


def of_shipped(device: str, frames: int = FRAMES) -> dict[str, Any]:
    """The shipped models of puppets."""
    models = {TITLES[kind]: mtclib.load(f"{kind}-puppets", device) for kind in RIVALS}
    found = distances(models, mtclib.dataset("puppets", "test"), inception_v3(device), frames)
    return {"weights": INCEPTION, "frames": frames, "puppets": found}


def of_table(data: str, device: str, frames: int = FRAMES) -> dict[str, Any]:
    """Table I's runs on one data set. Their weights do not ship, so this trains the missing."""
    read, models = inception_v3(device), {}
    for line in plan(Request("mtcvae-1", data=[data])):
        ((name, run),) = line.runs.items()
        models[line.label] = trained(run, folder_of(name, run, RUNS), device)
    found = distances(models, scored_clips(run), read, frames)
    return {"weights": INCEPTION, "frames": frames, data: found}
