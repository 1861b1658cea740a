"""``mtclib encode``: every chunk's codes in one ``.npz`` file of plain arrays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mtclib.data.clips import as_clips
from mtclib.files import atomic, check_output
from mtclib.model import Model
from mtclib.nn.chunks import stream_blocks
from mtclib.runs.suitability import check_preprocessing
from mtclib.text import bar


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
    """Write one row for each chunk of each clip, and return how many there are."""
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
