"""The commands that run a model over a data set: evaluate, probe, compare and encode."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import mtclib
from mtclib.cli.commands import data_of, data_options, load_model, model_class, output_file
from mtclib.data.clips import as_clips
from mtclib.data.description import clips_for
from mtclib.evaluation.curves import write_shots
from mtclib.files import atomic, check_output
from mtclib.model import Model
from mtclib.nn.blocks import stream_blocks
from mtclib.runs.suitability import check_preprocessing
from mtclib.text import aligned, bar

SHOTS = [1, 2, 4, 8, 16]  # of a probe's curves, by default
PROBES = ("content", "motion", "untrained content", "untrained motion", "pixels", "chance")


def _clips(args: argparse.Namespace, model: Model) -> list[Any]:
    data = data_of(args.data)
    options = data_options(args, isinstance(data, str))
    return clips_for(model, data, args.split, **options) if isinstance(data, str) else [data]


def evaluate(args: argparse.Namespace) -> None:
    model = load_model(args)
    scores = mtclib.evaluate(model, _clips(args, model)[0], pairs=args.pairs, seed=args.seed)
    lines = (f"{name:<23} {value:.4g}" for name, value in scores.items())
    print(json.dumps(scores, indent=2) if args.json else "\n".join(lines))


def probe(args: argparse.Namespace) -> None:
    out = output_file(args.out, ".png")
    model, shots = load_model(args), sorted(set(args.shots or SHOTS * bool(out)))
    splits = _clips(args, model)
    scores = mtclib.probe(model, splits if splits[1:] else splits[0], shots=shots, seed=args.seed)
    clips, rows, curves = as_clips(splits[0]), {}, dict[str, Any]()
    for label in [*clips.content_factors, *clips.motion_factors]:
        for count in [None, *shots]:
            keys = {name: f"{label}/{name}" + (f"/{count}" if count else "") for name in PROBES}
            if row := {name: scores[key] for name, key in keys.items() if key in scores}:
                title = f"{label}, {count}-shot" if count else label
                rows[title] = {name: f"{value:.2f}" for name, value in row.items()}
            if row and count:
                for name, value in (row | {"chance": scores[f"{label}/chance"]}).items():
                    curves.setdefault(label, {}).setdefault(name, {})[count] = value
    print(json.dumps(scores, indent=2) if args.json else aligned(rows))
    if out and not curves:
        raise ValueError(f"No label has {shots[0]} clips of each class, so there are no curves.")
    if out:
        write_shots(out, curves)


def compare(args: argparse.Namespace) -> None:
    data = data_of(args.data)
    found = mtclib.compare(
        args.models,
        data,
        classes=list(map(model_class, args.cls)),
        options=data_options(args, isinstance(data, str)),
        **{key: getattr(args, key) for key in ("out", "best", "split", "pairs", "seed", "device")},
    )
    print(json.dumps(asdict(found), indent=2) if args.json else found)


def encode(args: argparse.Namespace) -> None:
    model = load_model(args)
    print(f"Wrote {export_codes(model, _clips(args, model), args.out)} chunks to {args.out}")


def _chunks(model: Model, pixels: Tensor) -> Iterator[dict[str, Tensor]]:
    """One clip's codes, a block at a time."""
    # If motion is measured from the first frame that is shown, every block gets the clip's.
    start, lead = 0, int(model.handling.relative_motion)
    frames = (frame / 255 for frame in pixels)
    for video, count in stream_blocks(frames, model.block_frames, model.stride):
        codes = model.encode(torch.cat([pixels[:lead] / 255, video])[None], pool=False)
        rows = {"frame": start + model.chunk_starts(len(video))}
        for half in ("content", "motion"):
            mean, variance = getattr(codes, half), getattr(codes, f"{half}_variance")
            variance = torch.full_like(mean, torch.nan) if variance is None else variance
            rows |= {half: mean[0, lead:], f"{half}_variance": variance[0, lead:]}
        yield {name: row[: -(-count // model.stride)] for name, row in rows.items()}
        start += count


def export_codes(model: Model, splits: Sequence[Any], out: str | Path) -> int:
    """Write an ``.npz`` file with a row for each chunk of each clip, and return their number."""
    path = Path(out).expanduser()
    if path.suffix.lower() != ".npz":
        raise ValueError(f"Cannot write {out}: use a name that ends in .npz.")
    splits = [as_clips(data) for data in splits]
    for data in splits:
        check_output(out, data.archive)
        check_preprocessing(model, data)
        data.check()
    clips = [(data, index) for data in splits for index in range(len(data))]
    if not clips:
        raise ValueError("There are no clips to encode.")
    columns = defaultdict[str, list[NDArray[Any]]](list)
    for data, index in bar(clips, "Encoding"):
        about = data.about(index)
        for rows in _chunks(model, data.pixels(index)):
            frames = rows["frame"].numpy()
            columns["time"].append(frames / (getattr(data, "fps", None) or model.fps))
            for name, row in rows.items():
                columns[name].append(row.numpy().copy())
            for name, text in about.items():
                columns[name].append(np.full(len(frames), text))
    with atomic(path) as draft, ZipFile(draft, "w") as archive:
        for name, parts in columns.items():  # np.savez cannot name an array "file"
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.concatenate(parts), allow_pickle=False)
    return sum(map(len, columns["time"]))
