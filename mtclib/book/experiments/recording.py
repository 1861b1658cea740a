"""A run's record: a JSON file, and often a small animation. It is stale once its recipe changes."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from torch import Tensor

from mtclib.book.experiments.catalogue import EXPERIMENTS, RECORDS, Experiment, model_class
from mtclib.book.experiments.plan import every_run
from mtclib.book.scores.sources import apex, apex_frame
from mtclib.checks import BuiltIn, check_choice
from mtclib.data import DATASETS, dataset
from mtclib.data.clips import Clips, Swap
from mtclib.evaluation.classifier import classifier_version
from mtclib.model import Model
from mtclib.models import MODELS
from mtclib.nn.optimiser import Optimisation
from mtclib.runs.recipe import SPEED_KEYS, choose
from mtclib.runs.run_folder import source_digest
from mtclib.runs.saving import load
from mtclib.video.read import read_video, to_floats

SCORING = 1  # raise it when a score changes its meaning
TRAINING_ONLY = ("clips", "actions", "frames")  # options of the data that scoring does not repeat


@cache
def _shipped(name: str) -> Model:
    return load(BuiltIn(name))


def recipe(e: Experiment) -> dict[str, Any]:
    """The settings that the run would have today."""
    cls, start = model_class(e.model), e.init or e.autoencoder
    data = {key: value for key, value in e.settings.items() if key.startswith("data.")}
    changes = {key: value for key, value in e.settings.items() if key not in data}
    changes |= {"pretraining": 0.0} if e.autoencoder else {}
    size = changes.get("size", getattr(DATASETS[e.data], "default_size", 64))
    own, optimisation, steps = choose(
        cls, e.data, size, e.preset, changes, _shipped(start) if start else None
    )
    found = asdict(cls.Settings(**own)) | asdict(optimisation) | data
    found |= {"seed": e.seed, "steps": e.steps or steps, "data.name": e.data}
    # These settings act on parts that a warp has only for faces.
    unused = () if found.get("faces", True) else ("mouth_share", "lip_gap", "brows")
    return {key: value for key, value in found.items() if key not in (*SPEED_KEYS, *unused)}


def scored_clips(e: Experiment) -> Clips:
    """The held-out clips of an experiment."""
    options = {k.removeprefix("data."): v for k, v in e.settings.items() if k.startswith("data.")}
    options = {key: value for key, value in options.items() if key not in TRAINING_ONLY}
    options |= {"size": e.settings["size"]} if "size" in e.settings else {}
    return dataset(BuiltIn(e.data), "val" if e.protocol == "trial" else "test", **options)


def versions(e: Experiment) -> dict[str, Any]:
    """Of the code, the clips and the judge. A reader's model is known by a hash of its source."""
    cls, clips = model_class(e.model), DATASETS[e.data]
    own = "" if cls in MODELS.values() else f"+{source_digest([cls])}"
    return {
        "model": f"{cls.version}{own}",
        "data": clips.version,
        "judge": classifier_version(e.data),
        "scoring": SCORING,
    }


def staleness(e: Experiment, content: dict[str, Any]) -> list[str]:
    """How a record differs from what the run would be today. A setting that is newer than the
    record counts as having had its default."""
    defaults = asdict(model_class(e.model).Settings()) | asdict(Optimisation())
    old = defaults | content["training"] | content["request"]
    old |= {f"{key} version": value for key, value in content["versions"].items()}
    new = {key: None for key in content["request"] if key.startswith("data.")} | recipe(e)
    new |= {f"{key} version": value for key, value in versions(e).items()}
    new = json.loads(json.dumps(new | {"pairs": e.pairs}))
    return [f"{k} was {old.get(k)}, now {v}" for k, v in new.items() if old.get(k) != v]


def read_record(path: Path) -> dict[str, Any]:
    """A record's ``training`` history, ``request``, ``versions``, ``hardware`` and ``scores``."""
    try:
        content = json.loads(path.read_text("utf-8"))
        return {
            key: content[key] for key in ("training", "request", "versions", "hardware", "scores")
        }
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} is not a whole record. Delete it to score the run again."
        ) from error


def record(name: str) -> dict[str, Any]:
    """The package's record of a run of any table. A stale one is refused."""
    runs = EXPERIMENTS if name in EXPERIMENTS else every_run()  # planning takes a second
    check_choice("record", name, [key for key in runs if (RECORDS / f"{key}.json").exists()])
    content = read_record(RECORDS / f"{name}.json")
    if changes := staleness(runs[name], content):
        raise ValueError(f"The record of {name} is stale: {'; '.join(changes)}.")
    return content


def seed_scores(prefix: str, score: str) -> list[float]:
    """One score of the runs ``PREFIX-seed0`` to ``PREFIX-seed2``."""
    return [record(f"{prefix}-seed{seed}")["scores"][score] for seed in range(3)]


def benchmark() -> dict[str, Any]:
    """The recorded parts of ``python -m benchmarks``, and the ``hardware`` of each."""
    return dict(json.loads((RECORDS / "benchmark.json").read_text("utf-8")))


def lips(name: str = "lips") -> dict[str, Any]:
    """A benchmark of ``warp-grid`` on strangers: ``lips``, ``lips-smiles`` or ``emotions``."""
    return dict(json.loads((RECORDS / f"{name}.json").read_text("utf-8")))


def shown_swaps(data: str, any_causes: bool = False) -> list[Swap]:
    """The swaps in every recorded animation: the first four that seed 0 draws.

    With ``any_causes``, a pair need not share the content on which its motion depends.
    """
    return list(dataset(BuiltIn(data), "test").swaps(4, 0, any_causes))


def recorded_animation(name: str) -> Tensor:
    """A recorded run's animation, ``(T, 3, H, W)``."""
    return to_floats(read_video(RECORDS / f"{name}.webp"))


def recorded_cells(name: str) -> Tensor:
    """The videos that a recorded animation tiles, ``(rows, columns, T, 3, 64, 64)``."""
    return recorded_animation(name).unfold(2, 64, 66).unfold(3, 64, 66).permute(2, 3, 0, 1, 4, 5)


def shown_faces(clips: Clips) -> Iterator[tuple[Tensor, Tensor, Tensor, int]]:
    """Seed 0's first six swaps: the source's ``apex``, driver, truth, and the driver's apex."""
    for source, driver, truth in clips.swaps(6, seed=0):
        assert truth is not None
        yield apex(source.video), driver.video, truth, apex_frame(driver.video)


def recorded_faces(name: str, records: Path = RECORDS) -> dict[str, list[Tensor]]:
    """The ``source``, ``driver``, ``truth`` and ``output`` of six swaps, as videos of one frame.

    The sources are caught at their apex. Each run on ``expressions`` with seed 0 keeps these
    outputs, unless it is on the photographs, or its weights ship.
    """
    request = read_record(records / f"{name}.json")["request"]
    clips = scored_clips(Experiment("expressions", request))
    frames = [(s[2:3], d[[t]], truth[[t]]) for s, d, truth, t in shown_faces(clips)]
    sources, drivers, truths = map(list, zip(*frames, strict=True))
    outputs = to_floats(read_video(records / f"{name}.webp")).unfold(3, clips.size, clips.size + 2)
    return {
        "source": sources,
        "driver": drivers,
        "truth": truths,
        "output": [*outputs.movedim(3, 0)],
    }
