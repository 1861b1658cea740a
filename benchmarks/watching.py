"""What one validation costs, with its checkpoint and picture, against the steps between two."""

from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.steps import step
from benchmarks.timing import Result, seconds
from mtclib.data.clips import as_clips
from mtclib.data.puppets import Puppets
from mtclib.evaluation.validation import validator
from mtclib.runs.recipe import build
from mtclib.runs.run_folder import Run
from mtclib.runs.watch import LEAST_INTERVAL, Watcher


def _look(watcher: Watcher) -> None:
    scores = watcher.validate("main")
    watcher.run.save()
    watcher.report(scores, previews=False)


def watching(name: str, device: str) -> Result:
    """The share of a ``small`` run on puppets, with true swaps and with label-free scores.

    ``short`` is the label-free share at the least interval, which a shortened run has.
    """
    val = Puppets("val")
    model, _, steps = build(name, "puppets", val.size, "small", {})
    shares = [stage.share for stage in model.to(device).stages()]
    times = [step(name, "small", {}, device, index=i)["ms"] / 1000 for i in range(len(shares))]
    sets: dict[str, Any] = {"truth": val, "label_free": [val[i].video for i in range(16)]}
    result, pace = {}, fmean(times, shares)
    for kind, clips in sets.items():
        with TemporaryDirectory() as folder:
            run = Run(Path(folder), model, {}, {})
            run.steps = steps
            with closing(Watcher(run, as_clips(clips), validator(clips), None, None)) as watcher:
                watcher.begin("val")
                run.step = watcher.every
                cost = seconds(partial(_look, watcher), budget=0, warm_up=1)
        count = -(-steps // watcher.every)
        result |= {kind: count * cost / (count * cost + steps * pace), f"{kind}_seconds": cost}
    return result | {"short": cost / (cost + LEAST_INTERVAL * pace), "step_ms": 1000 * pace}
