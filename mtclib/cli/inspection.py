"""``mtclib inspect``: what a model would see of some videos, or what a saved model holds."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import Tensor

from mtclib.checks import check_choice
from mtclib.cli.commands import data_options, output_file
from mtclib.data import DATASETS, dataset
from mtclib.data.clips import SPLITS, Clips
from mtclib.data.description import UNUSABLE, summarise
from mtclib.evaluation.curves import write_curves
from mtclib.runs.export import brief, card, section
from mtclib.runs.saving import BEST_FILE, MODEL_FILE, locate, read_model, shipped
from mtclib.text import aligned
from mtclib.video import DEFAULT_FPS
from mtclib.video.read import read_video, to_floats
from mtclib.video.sheets import moments, write_sheet
from mtclib.video.stills import frame_files

COLUMNS, SHOWN_FILES, SHOWN_DRAWN = 4, 200, 8  # of the sheet; the last two are for each split

Report = dict[str, Any]


def inspect(args: argparse.Namespace) -> None:
    report = describe(args.path, data_options(args), args.out)
    print(json.dumps(report, indent=2) if args.json else as_text(report))


def describe(name: str, options: dict[str, Any], out: str | None = None) -> Report:
    """Describe whatever ``name`` is, in plain values, and draw it into the PNG file ``out``."""
    path, sheet = Path(name).expanduser(), output_file(out, ".png", name)
    if name in shipped() or path.suffix == ".safetensors" or (path / MODEL_FILE).exists():
        if options:
            raise ValueError("--set describes videos, and cannot change a saved model.")
        return _model(name, path if path.is_dir() else None, sheet)
    if name not in DATASETS and not path.exists():
        raise FileNotFoundError(f"{name} is no file, folder, data set or shipped model.")
    if sheet and path.is_dir() and sheet.resolve().is_relative_to(path.resolve()):
        raise ValueError(f"{out} could be taken for a frame of {name}. Choose another place.")
    try:
        splits = [dataset(name, split, **options) for split in SPLITS]
    except ValueError:
        if name in DATASETS or not path.is_dir() or not frame_files(path):
            raise
        return _video(path, options, sheet)  # a folder of frames
    if name not in DATASETS and path.is_file() and sum(map(len, splits)) == 1:
        return _video(path, options, sheet)
    return _clips(splits, sheet)


def _video(path: Path, options: dict[str, Any], sheet: Path | None) -> Report:
    look: dict[str, Any] = {"size": 64, "fps": DEFAULT_FPS, "crop": "centre"}
    for key in options:
        check_choice("option of a video", key, look)
    look |= options
    height, width = read_video(path, stop=1).shape[1:3]
    seen = read_video(path, **look)
    if sheet:
        whole = read_video(path, look["size"], look["fps"], crop="letterbox")
        rows = {"the whole picture": whole, f"crop={look['crop']}": seen}
        write_sheet(sheet, [[(text, to_floats(frames))] for text, frames in rows.items()])
    return {
        "kind": "video",
        "file": {"width": width, "height": height},
        "the model sees": look | {"frames": len(seen)},
    }


def _clips(splits: list[Clips], sheet: Path | None) -> Report:
    report = summarise(splits)
    if sheet:
        cells = [cell for clips in splits for cell in _cells(clips)]
        if not cells:
            raise ValueError(f"There is no clip to draw. {report[UNUSABLE][0]}")
        write_sheet(sheet, [cells[i : i + COLUMNS] for i in range(0, len(cells), COLUMNS)])
    return report


def _cells(clips: Clips) -> Iterator[tuple[str, Tensor]]:
    """Captioned clips, spread evenly over a split."""
    count = min(len(clips), SHOWN_FILES if clips.from_files else SHOWN_DRAWN)
    for index in (i * len(clips) // count for i in range(count)):
        with suppress(ValueError, OSError):  # the report names it
            file = clips.about(index)["file"]
            yield file + f" ({clips.split})" * clips.from_files, moments(clips.pixels(index))


def _model(name: str, run: Path | None, sheet: Path | None) -> Report:
    if sheet and not run:
        raise ValueError("Only a run folder has curves to draw. For swaps, use mtclib compare.")
    weights, header = read_model(locate(name))
    history = dict(header["history"])
    scores = {key: value for key, value in history.items() if key.startswith("validation.")}
    if files := history.pop("data.splits", None):
        history["data.videos"] = dict(Counter(map(str, files.values())))
    training = {k: v for k, v in history.items() if "." not in k and k not in header["settings"]}
    training.pop("model", None)
    if run and (run / BEST_FILE).exists():
        best = read_model(run / BEST_FILE)[1]["history"]
        scores |= {"best step": best["steps"], "best score": best["validation.score"]}
    if name in shipped():
        from mtclib.book.experiments.recording import record

        scores |= record(name)["scores"]
    if sheet and run:
        write_curves(sheet, {name: [run]})
    return {
        "kind": "run" if run else "model",
        "card": card(header, weights),
        "settings": header["settings"],
        "training": training,
        "data": section(history, "data"),
        "scores": scores,
        "code": section(history, "code") or {"version": "not recorded"},
    }


def as_text(report: Report) -> str:
    """A report for a terminal. Empty sections are left out."""
    parts = [f"A {report['kind']}."]
    for title, rows in report.items():
        if title == "kind" or not rows:
            continue
        if isinstance(rows, list):
            lines = rows
        elif all(isinstance(row, dict) for row in rows.values()):
            lines = aligned(rows).splitlines()
        else:
            width = max(map(len, rows))
            lines = [f"{key:{width}}  {brief(value)}" for key, value in rows.items()]
        parts.append("\n  ".join([f"{title[0].upper()}{title[1:]}:", *lines]))
    return "\n".join(parts)
