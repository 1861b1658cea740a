"""Train one experiment, score it, and write its record."""

import json
import platform
from collections.abc import Callable
from dataclasses import asdict
from glob import escape
from pathlib import Path
from statistics import fmean

import torch

from mtclib.book.experiments.catalogue import SHIPPED, Experiment, model_class
from mtclib.book.experiments.recording import recipe, scored_clips, shown_faces, versions
from mtclib.book.scores import papers
from mtclib.book.scores.sources import source_scores
from mtclib.checks import BuiltIn
from mtclib.data.cache import digest
from mtclib.data.clips import Clips
from mtclib.data.expressions import Expressions
from mtclib.evaluation.classifier import fitted_checksum
from mtclib.evaluation.evaluate import evaluate
from mtclib.files import atomic, read_rows
from mtclib.model import Model
from mtclib.models.shuffleflow import ShuffleFlow
from mtclib.runs.checkpoint import LOG, read_checkpoint
from mtclib.runs.saving import load, save
from mtclib.trainer import train
from mtclib.video.sheets import grid
from mtclib.video.write import write_video


def _holds(folder: Path, e: Experiment) -> bool:
    """Whether a folder holds this experiment's run, finished or not."""
    if not (checkpoint := read_checkpoint(folder, model_class(e.model))):
        return False
    header = checkpoint[1]
    stored = header["recipe"] | header["request"]["settings"] | {"steps": header["steps"]}
    return bool(json.loads(json.dumps(recipe(e))).items() <= stored.items())


def folder_of(name: str, e: Experiment, runs: Path) -> Path:
    """Each recipe has its own folder, so a changed one never meets an older run.

    The pairs and the features change only the scores, so they share the weights of one folder. A
    new setting changes a recipe's hash, so an older folder is known by its checkpoint instead.
    """
    made = [versions(e)[key] for key in ("model", "data")]
    name += "" if made == ["1", 1] else f"-v{digest(made)[:6]}"  # a checkpoint lacks these
    stem = f"{name}-"
    for tag in (Path(e.features).stem, f"{e.pairs}pairs"):
        stem = stem.replace(f"-{tag}-", "-")
    folder = runs / f"{stem}{digest([sorted(recipe(e).items()), *made])[:6]}"
    older = (path for start in (f"{name}-", stem) for path in runs.glob(f"{escape(start)}??????"))
    return folder if folder.exists() else next((path for path in older if _holds(path, e)), folder)


def trained(e: Experiment, folder: Path, device: str) -> Model:
    """The experiment's model, after whatever steps the run in ``folder`` still lacks."""
    model: type[Model] | Model = model_class(e.model)
    settings = e.settings
    if e.autoencoder:
        donor = load(BuiltIn(e.autoencoder))
        own = asdict(donor.settings)
        own |= {key: value for key, value in settings.items() if key in own} | {"pretraining": 0.0}
        settings = {key: value for key, value in settings.items() if key not in own}
        torch.manual_seed(e.seed)
        model = ShuffleFlow(**own)
        model.autoencoder.load_state_dict(donor.get_submodule("autoencoder").state_dict())
    return train(
        model,
        BuiltIn(e.data),
        folder,
        preset=e.preset,
        steps=e.steps,
        seed=e.seed,
        device=device,
        settings=settings,
        init=e.init and BuiltIn(e.init),
    )


def run(
    name: str,
    e: Experiment,
    runs: Path,
    records: Path,
    device: str,
    more: Callable[[Model, Clips], dict[str, float]] | None = None,
) -> dict[str, float]:
    """Train or resume under ``runs``, then score the weights as they would ship: in half precision.

    ``more`` gives further scores for the record.
    """
    folder = folder_of(name, e, runs)
    model = trained(e, folder, device)
    halved = folder / f"{name}.safetensors"
    save(model, halved, half=True)
    model, clips = load(halved, device, cls=type(model)), scored_clips(e)
    scores = evaluate(model, clips, pairs=e.pairs)
    if e.data == "expressions":
        scores |= source_scores(model, clips, e.pairs)
    blends = isinstance(clips, Expressions) and clips.people == "blends"  # they show nobody
    if blends and e.seed == 0 and name not in SHIPPED:
        faces = [model.reenact(s, d)[[apex]] for s, d, _, apex in shown_faces(clips)]
        write_video(records / f"{name}.webp", grid([faces]), clips.fps)
    if e.protocol == "codes":
        clips, count = clips.for_scoring(), e.pairs * 3 // 2
        scores |= papers.code_scores(model, clips, count)
        scores |= papers.picture_scores(
            papers.voted(model, clips, count), clips, e.pairs, e.features
        )
        losses = [float(row["loss"]) for row in read_rows(folder / LOG)]
        scores |= {"loss/first": losses[0], "loss/last": fmean(losses[-(len(losses) // 10 + 1) :])}
    if e.protocol == "samples":
        scores |= papers.sample_scores(model, clips, e.pairs)
    scores |= more(model, clips) if more else {}
    gpu = model.device.type == "cuda"
    content = {
        "training": model.history | {"parameters": sum(p.numel() for p in model.parameters())},
        "request": e.settings | {"pairs": e.pairs},
        "versions": versions(e),
        "hardware": {
            "device": torch.cuda.get_device_name() if gpu else f"{platform.machine()} CPU",
            "threads": torch.get_num_threads(),
            "torch": torch.__version__,
        }
        | ({"judge": fit} if (fit := fitted_checksum(clips)) else {}),
        "scores": {key: round(value, 4) for key, value in scores.items()},
    }
    for path in (folder / "record.json", records / f"{name}.json"):
        with atomic(path) as draft:
            draft.write_text(json.dumps(content, indent=1) + "\n", "utf-8")
    return scores
