"""Repeat runs of the book, with the scores and the animations that single chapters show of them.

With --ship, the results replace the package's records and weights.
"""

import argparse
import shutil
from collections import defaultdict
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from mtclib import MTCVAE, Model, ShuffleFlow, dataset, evaluate, write_video
from mtclib.book.experiments.catalogue import (
    BLIND,
    EXPERIMENTS,
    PAPERS_DATA,
    RECORDS,
    SHIPPED,
    ZOO,
    Experiment,
)
from mtclib.book.experiments.execute import folder_of, run
from mtclib.book.experiments.plan import every_run
from mtclib.book.experiments.recording import shown_swaps
from mtclib.checks import BuiltIn, check_choice
from mtclib.data.clips import Clips
from mtclib.evaluation.classifier import fit_classifier, load_classifier
from mtclib.evaluation.evaluate import unlabelled_scores
from mtclib.runs.saving import PRETRAINED
from mtclib.video.sheets import grid

ANIMATED = {*PAPERS_DATA, "flow-seed0", "unshuffled-seed0"}  # a chapter plays their `shown_swaps`
JUDGED = ("puppets", "expressions", "sprites", "c-dsprites", "dsprites", "moving-mnist", "lpc")


def drift(model: Model, clips: Clips, pairs: int = 60, seed: int = 0) -> float:
    """How much a swap changes when the content is read from the source's last chunk, not its first.

    It is a root mean square, in grey levels from 0 to 255. Chapter 4.
    """
    squares = []
    for source, driver, _ in clips.swaps(pairs, seed):
        contents = model.encode(source.video[None], pool=False).content
        codes = model.encode(driver.video[None])
        first, last = (model.decode(replace(codes, content=contents[:, k])) for k in (0, -1))
        squares.append((first - last).square().mean())
    return 255 * float(torch.stack(squares).mean().sqrt())


def overlapped_skill(model: MTCVAE, clips: Clips, pairs: int) -> dict[str, float]:
    """The swap skill of the same weights, with a last chunk that overlaps and is not padded."""
    other = MTCVAE(**asdict(model.settings) | {"overlap_tail": True}).to(model.device)
    other.load_state_dict(model.state_dict())
    return {"overlapped/swap_skill": evaluate(other, clips, pairs=pairs)["swap_skill"]}


def lost_factors(model: Model, clips: Clips, pairs: int) -> dict[str, float]:
    """Why a swap gets a factor wrong: it is in neither code, or in the wrong one. Chapter 12.

    ``rebuilt/FACTOR`` is its accuracy in a clip's own reconstruction. ``leaked/FACTOR`` is the
    share of swaps that take it from the wrong clip, among the pairs that differ in it.
    """
    classifier, found = load_classifier(clips, model.device), defaultdict[str, list[bool]](list)
    assert classifier is not None
    for source, driver, _ in clips.swaps(pairs, 0, any_causes=True):
        videos = [model.reenact(source.video, clip.video) for clip in (source, driver)]
        own, swap = map(clips.relabel, classifier.read_batch(torch.stack(videos)))
        for names, wrong in ((clips.content_factors, driver), (clips.motion_factors, source)):
            for name in names:
                found[f"rebuilt/{name}"].append(own[name] == source.factors[name])
                if source.factors[name] != driver.factors[name]:
                    found[f"leaked/{name}"].append(swap[name] == wrong.factors[name])
    return {name: fmean(values) for name, values in found.items()}


def mouth(video: Tensor) -> Tensor:
    """The brightness of the mouth in each frame of a 64-pixel face crop. It falls as lips part."""
    return video[..., 43:53, 26:38].mean((1, 2, 3))


def lip_timing(model: Model, sources: Clips, drivers: Clips) -> float:
    """The correlation of a swap's :func:`mouth` with its driver's. Chapter 14.

    It is the mean over all pairs of different talkers.
    """
    correlations = []
    for source, driver in product(sources, drivers):
        if source.factors["identity"] != driver.factors["identity"]:
            output = model.reenact(source.video, driver.video)
            correlations.append(np.corrcoef(mouth(output), mouth(driver.video))[0, 1])
    return fmean(correlations)


def scores(name: str, e: Experiment, model: Model, clips: Clips) -> dict[str, float]:
    """What single chapters show of a run, beside the scores of its table."""
    found = dict[str, float]()
    if isinstance(model, MTCVAE) and e.data == "puppets" and not model.settings.overlap_tail:
        found |= overlapped_skill(model, clips, e.pairs)
    if name in BLIND and e.data == "puppets":
        longer = dataset(BuiltIn("puppets"), "test", size=model.settings.size, frames=45)
        found["drift"] = drift(model, longer, pairs=40)
    if name in PAPERS_DATA:
        found |= lost_factors(model, clips, e.pairs)
    if name in ZOO:
        found |= unlabelled_scores(model, clips, pairs=100, seed=0)
    if isinstance(model, ShuffleFlow) and e.data == "c-dsprites":
        videos = torch.stack([clips[i].video for i in range(100)])
        found["elbo"] = float(model.elbo(videos, torch.Generator().manual_seed(0)).mean())
    if e.data == "grid":
        found["known/lip_timing"] = lip_timing(model, dataset(BuiltIn("grid"), "train"), clips)
    return found


def animation(name: str, e: Experiment, model: Model, clips: Clips) -> Tensor | None:
    """Outputs only: filmed faces and the Sprites art are not ours to ship."""
    if name in ("mtcvae-grid", "shuffleflow-grid"):
        known = dataset(BuiltIn("grid"), "train")
        sources = [known[0], known[1], known[2], known[3], clips[1]]
        return grid([[model.reenact(source.video, clips[0].video) for source in sources]])
    if name in ("mtcvae-sprites", "shuffleflow-sprites"):
        chosen = [clips[i * (len(clips) // 6 + 2) % len(clips)].video for i in range(6)]
        return grid([[model.reenact(source, driver) for driver in chosen] for source in chosen])
    if name == "flow-conditional":  # chapter 13's small shapes, which drive its large ones
        some = list(dataset(BuiltIn(e.data), "test", frames=32, clips=150))
        small, large = ([c.video for c in some if c.factors["size"] == k][:16] for k in (0, 5))
        return grid([list(map(model.reenact, large, small))])
    if name in ANIMATED:  # rows: the swaps, and the reconstructions of their sources and drivers
        swaps = shown_swaps(e.data, any_causes=name in PAPERS_DATA)
        pairs = [(source.video, driver.video) for source, driver, _ in swaps]
        rows = [(0, 1), (0, 0), (1, 1)] if name in PAPERS_DATA else [(0, 1)]
        return grid([[model.reenact(pair[i], pair[j]) for pair in pairs] for i, j in rows])
    return None


def for_chapters(
    name: str, e: Experiment, records: Path, model: Model, clips: Clips
) -> dict[str, float]:
    """Write a run's animation into ``records``, and return its further scores."""
    if (video := animation(name, e, model, clips)) is not None:
        write_video(records / f"{name}.webp", video, clips.fps)
    return scores(name, e, model, clips) if name in EXPERIMENTS else {}


def main() -> None:
    judges = {f"judge-{data}": data for data in JUDGED}
    parser = argparse.ArgumentParser("python -m tools.records", description=__doc__)
    add = parser.add_argument
    listed = f"a run that mtclib reproduce TABLE --dry-run lists, or {', '.join(judges)}"
    add("names", nargs="+", metavar="NAME", help=listed)
    add("-o", "--out", type=Path, default="runs", help="where runs and records go")
    add("--device", default="auto")
    add("--ship", action="store_true")
    args = parser.parse_args()

    records, weights = (RECORDS, PRETRAINED) if args.ship else (args.out / "records",) * 2
    runs = every_run(records)
    try:
        for name in args.names:
            check_choice("run", name, [*runs, *judges])
    except ValueError as error:
        parser.error(str(error).partition(" Choose from")[0])
    for name in args.names:
        file = f"{name}.safetensors"
        if name in judges:
            fit_classifier(dataset(BuiltIn(judges[name])), weights / file)
            continue
        e = runs[name]
        more = partial(for_chapters, name, e, records)
        print(name, run(name, e, args.out, records, args.device, more), flush=True)
        if name in SHIPPED:
            shutil.copy(folder_of(name, e, args.out) / file, weights)


if __name__ == "__main__":
    main()
