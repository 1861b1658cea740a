"""Open the data of a run, describe it for the model's history, and open it again to score."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from mtclib.data import DATASETS, dataset, which
from mtclib.data.clips import SPLITS, Clips, as_clips, seeded
from mtclib.data.folder import Folder
from mtclib.data.splits import known_splits

if TYPE_CHECKING:
    from mtclib.model import Model

SPLIT_OPTIONS = {"split_by", "val_share", "test_share", "fold"}  # they split the files afresh
CLIPS, FRAMES, SUMS = 16, 8, 4  # how much of a data set is in its signature
TOLERANCE = 0.5  # in grey levels, of 255
TRIES = 24  # readings that must all be alike, and unlike the old one, for a clip to have changed
DRAWN_CLIPS = 200  # reading a label means drawing the clip, unless the clips are files
UNUSABLE = "unusable, so training would refuse"

Signature = list[list[float] | None]  # None stands for a clip that differs between readings


def _folder(name: str | Path, options: Mapping[str, Any]) -> Folder:
    return cast(Folder, dataset(name, **options))


def _kind(name: str | Path) -> type[Clips]:
    return Folder if isinstance(name, Path) else DATASETS[name]


def _keeping(folder: Folder, splits: Mapping[str, str] | None) -> Folder:
    if not splits or splits == folder.splits:
        return folder
    if not all((folder.root / file).exists() for file in splits if splits[file] == "train"):
        return folder  # renamed, or other videos: the run's recipe tells which
    warnings.warn(
        "The run keeps the files and the split that it began with. A new run would get others.",
        stacklevel=2,
    )
    return folder.keeping(splits)


def open_data(
    data: Any, options: Mapping[str, Any], splits: Mapping[str, str] | None = None
) -> tuple[Clips, Clips]:
    """Open a data set's name, a folder or any ``Dataset`` for training.

    Args:
        options: Those of :func:`dataset`.
        splits: The files that a resumed run began with, and the split of each.

    Returns:
        The clips to train on, and those to validate on. Those are the training clips again, if
        there are fewer than two validation clips or the data is given as an object.
    """
    clips: Clips
    val: Clips | None = None
    if isinstance(data, str | Path):
        if "split" in options:
            raise ValueError("Training reads the train split. Pass a data set to use another.")
        data = which(data, options)
        if _kind(data).from_files:
            folder = _keeping(_folder(data, options), splits)
            clips, val = folder.select("train"), folder.select("val")
        else:
            clips, val = dataset(data, "train", **options), dataset(data, "val", **options)
    elif options:
        raise ValueError(f"data.{next(iter(options))} needs a data set's name, not an object.")
    else:
        clips = _keeping(data, splits) if isinstance(data, Folder) else as_clips(data)
    if clips.test_only:
        raise ValueError(f"{clips.name} is kept for final scores, so nothing may train on it.")
    if not len(clips):
        raise ValueError("The training data must have a length, and at least one clip.")
    return clips, val if val is not None and len(val) > 1 else clips


def clips_for(model: "Model", name: str | Path, split: str | None, **options: Any) -> list[Clips]:
    """Open one split, or all three for None, in the way that a model's training did.

    Files keep the split that they had in the run, whatever their name or folder is today, and a
    file that the run never met is a test clip. Options that split the files afresh turn that off.

    Args:
        options: Those of :func:`dataset`. They win over the model's.
    """
    name, history, splits = which(name, options), model.history, [split] if split else SPLITS
    own: dict[str, Any] = {"size": model.settings.size}
    if history.get("data.name") == name:  # the test clips of another fold were trained on
        keys = _kind(name).kept_options
        own |= {key: history[f"data.{key}"] for key in keys if f"data.{key}" in history}
    if not _kind(name).from_files:
        return [dataset(name, part, **own | options) for part in splits]

    own |= {"fps": model.fps, "crop": model.crop}
    known = history.get("data.splits", {})
    unsplit = {"split_by": "file", "val_share": 0, "test_share": 0}
    clips = _folder(name, own | options | unsplit)
    if met := any(known_splits(clips.fingerprints, known).values()):
        own |= history.get("data.options", {})
        if options.get("split_by", "time") != "time":
            own.pop("frames", None)  # the length of the parts
    if history.get("data.name") == name or (met and "data.filmed_fps" in history):
        own["filmed_fps"] = history.get("data.filmed_fps", 0)
    if len(clips.labels) == 1 and "split" not in clips.classes and (met or not split):
        own.setdefault("split_by", "file")  # it is cut only if the run cut it, or to be scored
    clips = _folder(name, own | options)
    if options.keys() & SPLIT_OPTIONS or ("split" in clips.classes and not known):
        known = None
    return [clips.select(part, known) for part in splits]


def _sample(clips: Clips) -> list[int]:
    """Folders need no signature, as their description recognises every file."""
    count = 0 if clips.from_files else min(len(clips), CLIPS)
    return np.linspace(0, len(clips) - 1, count).round().astype(int).tolist()


def _read(clips: Clips, index: int) -> list[float]:
    with seeded(index):
        pixels = clips.pixels(index)
    values = pixels[:: -(-len(pixels) // FRAMES)].flatten().cpu().numpy()
    bits = np.frombuffer(np.random.RandomState(0).bytes(len(values)), np.uint8)
    sums = (2 * values[bits >> i & 1 == 1].sum(dtype=float) - values.sum() for i in range(SUMS))
    return [len(pixels), *(round(float(total) / len(values) ** 0.5, 2) for total in sums)]


def signature_of(clips: Clips) -> Signature:
    """Random projections of up to 16 clips, as JSON values, by which a run recognises its data.

    Each is a sum of a clip's pixels under fixed random signs. Two projections differ by about the
    root mean square difference of their clips, so rounding on another machine does not count.
    """
    readings = ((_read(clips, index), _read(clips, index)) for index in _sample(clips))
    return [first if first == second else None for first, second in readings]


def changed_clip(clips: Clips, stored: Signature) -> int | None:
    """The index of a clip that is not what it was in the ``stored`` signature, if there is one.

    Random crops from the global generators are repeated by seeding. A clip that draws from a
    generator of its own differs between readings, and is let through.
    """
    for index, old in zip(_sample(clips), stored, strict=False):
        new = _read(clips, index)
        differs = old is not None and not np.allclose(new, old, 0, TOLERANCE)
        if differs and all(_read(clips, index) == new for _ in range(TRIES)):
            return index
    return None


def summarise(splits: Sequence[Clips]) -> dict[str, Any]:
    """What ``mtclib inspect`` reports of the splits of one data set. Files are decoded.

    Labels are counted in all the files, or else in the first 200 clips of each split.
    """
    first, frames, counted = splits[0], {}, {}
    unusable = first.problems() if isinstance(first, Folder) else {}
    labels = defaultdict[str, defaultdict[str, dict[str, int]]](
        lambda: defaultdict(lambda: dict.fromkeys(SPLITS, 0))
    )
    for clips in splits:
        counted[clips.split] = len(clips) if clips.from_files else min(len(clips), DRAWN_CLIPS)
        rows = [clips.about(index) for index in range(counted[clips.split])]
        for name, value in (item for row in rows for item in row.items()):
            if name.startswith("label_"):
                labels[name.replace("_", " ", 1)][value or "(none)"][clips.split] += 1
        if clips.from_files:
            usable = (i for i, row in enumerate(rows) if row["file"] not in unusable)
            frames[clips.split] = sum(len(clips.pixels(index)) for index in usable)
    counts = {"clips": {clips.split: len(clips) for clips in splits}}
    counts |= {"frames": frames} if frames else {}
    counts |= {"labels counted": counted} if counted != counts["clips"] else {}
    left_out, copies = (first.left_out, first.copies()) if isinstance(first, Folder) else ({}, [])
    return {
        "kind": "folder of videos" if first.from_files else "data set",
        "the model sees": {"size": first.size, "fps": first.fps, "crop": first.crop},
        "splits": counts,
        **{name: dict(sorted(values.items())) for name, values in labels.items()},
        "left out": left_out,
        "copies of one video": [", ".join(files) for files in copies],
        UNUSABLE: list(dict.fromkeys(unusable.values())),
    }
