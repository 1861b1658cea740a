"""Reading a checkpoint. Those of earlier releases are converted to today's form."""

import json
import shutil
import warnings
import zlib
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mtclib.files import read_rows
from mtclib.model import Model
from mtclib.runs.recipe import SPEED_KEYS, read_config
from mtclib.runs.saving import MODEL_FILE, read_model, read_tensors, upgraded

CHECKPOINT = "checkpoint.safetensors"
LOG, VALIDATION, SPLIT, CONFIG = "log.csv", "validation.csv", "split.csv", "settings.toml"
POSITION = ("step", "steps", "stage", "stage_start", "seconds")

Checkpoint = tuple[dict[str, Tensor], dict[str, Any]]
Rows = list[dict[str, Any]]


def packed(log: Rows) -> Tensor:
    """The log as a checkpoint holds it."""
    compressed = bytearray(zlib.compress(json.dumps(log).encode(), 1))
    return torch.frombuffer(compressed, dtype=torch.uint8)


def unpacked(log: Tensor) -> Rows:
    """The inverse of :func:`packed`."""
    return list(json.loads(zlib.decompress(log.numpy().tobytes())))


def read_checkpoint(folder: Path, cls: type[Model]) -> Checkpoint | None:
    """The tensors and the header of the run in ``folder``, in today's form, if there is a run."""
    for aside in folder.glob(".*.old"):  # 0.1.0, if killed while it rewrote a file on Google Drive
        path = folder / aside.stem[1:]
        if path.name.endswith(".safetensors") and not path.exists():
            aside.rename(path)
    if not (folder / CHECKPOINT).exists():
        return None
    tensors, header = read_tensors(folder / CHECKPOINT)
    if not {"recipe", "source", *POSITION} <= header.keys():
        raise ValueError(f"{folder / CHECKPOINT} is not a checkpoint.")
    # A setting that is newer than the run counts as having had its default.
    plain = int | float | str | None
    defaults = {f.name: f.default for f in fields(cls.Settings) if isinstance(f.default, plain)}
    header["recipe"] = defaults | upgraded(header["recipe"])
    if "request" not in header:
        _upgrade(folder, tensors, header)
    return tensors, header


def _upgrade(folder: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    """Complete a checkpoint of either release 0.1.0 from the other files of its run.

    One of those may be missing or damaged. The recipe still decides whether the run can resume.
    """
    header.setdefault("version", "0.1.0")
    recipe = header["recipe"]
    settings = {key: value for key, value in recipe.items() if key.startswith("data.")}
    request = header["request"] = {"settings": settings, "notes": {}}
    with suppress(OSError, ValueError):
        saved = read_model(folder / MODEL_FILE)[1]
        options = saved["history"].get("data.options", {})
        settings |= {f"data.{key}": value for key, value in options.items()}
        request["notes"] = {"data.splits": saved["history"].get("data.splits", {})}
        request["preprocessing"] = saved["preprocessing"]
    with suppress(OSError, ValueError):
        config = read_config(folder / CONFIG)
        settings |= {k: v for k, v in config.items() if k in SPEED_KEYS or k.startswith("data.")}
    settings.pop("data.rules", None)
    if "data.files" in recipe:
        if recipe["data.name"] != "folder":  # a corpus may have been resampled
            settings["data.filmed_fps"] = recipe.get("data.filmed_fps", 0)
        if settings.get("data.split_by") != "time":  # whole files were found and split otherwise
            with suppress(OSError, ValueError, KeyError):
                request["splits"] = {row["file"]: row["split"] for row in read_rows(folder / SPLIT)}

    # Only the swap skill still means what it did.
    steps = [row["step"] for row in header.get("validation", []) if "swap_skill" in row]
    if header.get("best", {}).get("step") not in steps:
        header["best"] = {}

    if "log" not in tensors:
        path, log = folder / LOG, []
        try:
            with suppress(FileNotFoundError):
                log = [row for row in read_rows(path) if float(row["step"]) <= header["step"]]
        except (ValueError, KeyError):
            shutil.copy(path, kept := path.with_stem("log-unreadable"))
            warnings.warn(f"{path} cannot be read, so it is kept as {kept.name}.", stacklevel=1)
        tensors["log"] = packed(log)
