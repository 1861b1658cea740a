"""The FID column of MTC-VAE's Table I, for the page of what we reproduced.

It needs the extra named fid. Each data set trains the table's five runs under runs, unless they
are there already, which takes about fifteen minutes of one core.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from mtclib.book.experiments.catalogue import RECORDS
from mtclib.book.experiments.execute import folder_of, trained
from mtclib.book.experiments.plan import Request, plan
from mtclib.book.experiments.recording import scored_clips
from mtclib.book.scores.features import INCEPTION, Reader, inception_v3
from mtclib.book.scores.papers import voted
from mtclib.data.clips import Clips
from mtclib.files import atomic
from mtclib.metrics.swaps import frechet_distance
from mtclib.model import Model
from mtclib.runs.devices import pick_device

DATA = ("lpc", "moving-mnist", "dsprites")
FRAMES = 200
RECORD = RECORDS / "fid.json"
RUNS = Path("runs")  # where ``mtclib reproduce`` keeps its own, so that none trains twice


def distances(
    models: dict[str, Model], clips: Clips, read: Reader, frames: int
) -> dict[str, float]:
    """One frame from each swap, against the drivers' frames at the same moments.

    The true swaps show what a perfect model would score on so few frames.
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
    return {name: round(frechet_distance(real, found), 4) for name, found in features.items()}


def of_table(data: str, device: str, frames: int = FRAMES) -> dict[str, float]:
    """Table I's runs on one data set. Their weights do not ship, so this trains the missing."""
    read, models = inception_v3(device), {}
    for line in plan(Request("mtcvae-1", data=[data])):
        ((name, run),) = line.runs.items()
        models[line.label] = trained(run, folder_of(name, run, RUNS), device)
    return distances(models, scored_clips(run), read, frames)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fid", description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=DATA, help="only these")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--ship", action="store_true", help="replace the package's record")
    args = parser.parse_args()
    device = str(pick_device(args.device))
    about = {"device": device, "torch": torch.__version__, "weights": INCEPTION, "frames": FRAMES}
    for data in args.data:
        scores = of_table(data, device)
        print(data, json.dumps(scores, ensure_ascii=False), flush=True)
        if args.ship:
            record = json.loads(RECORD.read_text("utf-8")) | {data: about | {"scores": scores}}
            with atomic(RECORD) as draft:
                draft.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
