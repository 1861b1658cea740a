"""Which data a run trains on: resolved once from what the caller typed, then passed down."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from mtclib.data import DATASETS, dataset, which
from mtclib.data.clips import FOLD_OPTIONS, SPLITS, Clips
from mtclib.data.folder import Folder
from mtclib.data.plain import as_clips
from mtclib.data.splits import known_splits

SPLIT_OPTIONS = {"split_by", "val_share", "test_share", "fold"}  # they split the files afresh


@dataclass(frozen=True)
class Description:
    """The training data.

    Attributes:
        clips: The clips to train on.
        val: The validation clips, which may be few or none. None for data given as an object.
        name: The data set's name, which picks a preset. It is ``folder`` for a folder.
        size: Pixels a side.
        fps: Frames a second, or None if unknown.
        crop: How a file becomes a clip like these, or None if unknown.
        recipe: The ``data.*`` entries that a resumed run must repeat. They name no place on a disk.
    """

    clips: Clips
    val: Clips | None
    name: str
    size: int
    fps: float | None
    crop: str | None
    recipe: dict[str, Any]

    @property
    def held_out(self) -> Clips:
        """The clips to preview: validation clips if there are two, and else training clips."""
        return self.val if self.val is not None and len(self.val) > 1 else self.clips

    def notes(self, history: Mapping[str, Any]) -> dict[str, Any]:
        """What ``evaluate`` needs later, on top of the ``history`` of the model that starts the
        run: each file's split, and how the labels were read."""
        met = history.get("data.splits", {})
        return self.clips.provenance({mark for mark, split in met.items() if split == "train"})


def _folder(name: str | Path, options: Mapping[str, Any]) -> Folder:
    return cast(Folder, dataset(name, **options))


def _names_files(name: str | Path) -> bool:
    return getattr(DATASETS.get(cast(str, name), Folder), "from_files", False)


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
) -> Description:
    """Open a data set's name, a folder or any ``Dataset`` for training.

    Args:
        options: Those of :func:`dataset`.
        splits: The files that a resumed run began with, and the split of each.
    """
    clips: Clips
    val: Clips | None = None
    if isinstance(data, str | Path):
        if "split" in options:
            raise ValueError("Training reads the train split. Pass a data set to use another.")
        data = which(data, options)
        if _names_files(data):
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
    recipe = {f"data.{k}": v for k, v in (clips.describe() | {"clips": len(clips)}).items()}
    fps = getattr(clips, "fps", None)
    return Description(clips, val, clips.name, clips.size, fps and float(fps), clips.crop, recipe)


def reopen(
    name: str | Path,
    split: str | None,
    history: Mapping[str, Any],
    look: Mapping[str, Any],
    options: Mapping[str, Any],
) -> list[Clips]:
    """Open one split, or all three for None, in the way that a model's training did.

    Files keep the split that they had in the run, whatever their name or folder is today, and a
    file that the run never met is a test clip. Options that split the files afresh turn that off.

    Args:
        history: The model's.
        look: The model's ``size``, ``fps`` and ``crop``.
        options: Those of :func:`dataset`. They win over the model's.
    """
    name = which(name, options)
    own, splits = {"size": look["size"]}, [split] if split else SPLITS
    if history.get("data.name") == name:  # the test clips of another fold were trained on
        keys = (*FOLD_OPTIONS, "people")
        own |= {key: history[f"data.{key}"] for key in keys if f"data.{key}" in history}
    if not _names_files(name):
        return [dataset(name, part, **own | dict(options)) for part in splits]

    own |= look
    known = history.get("data.splits", {})
    unsplit = {"split_by": "file", "val_share": 0, "test_share": 0}
    clips = _folder(name, own | dict(options) | unsplit)
    if met := any(known_splits(clips.fingerprints, known).values()):
        own |= history.get("data.options", {})
        if options.get("split_by", "time") != "time":
            own.pop("frames", None)  # the length of the parts
    if history.get("data.name") == name or (met and "data.filmed_fps" in history):
        own["filmed_fps"] = history.get("data.filmed_fps", 0)
    if len(clips.labels) == 1 and "split" not in clips.classes and (met or not split):
        own.setdefault("split_by", "file")  # it is cut only if the run cut it, or to be scored
    clips = _folder(name, own | dict(options))
    if options.keys() & SPLIT_OPTIONS or ("split" in clips.classes and not known):
        known = None
    return [clips.select(part, known) for part in splits]
