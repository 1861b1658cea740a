"""From files to a model and back: waiting for data, reenactment, and growth with the input."""

import shutil
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import psutil
import torch

import mtclib
from benchmarks.timing import Result, now, seconds
from mtclib.runs.run_folder import Run
from mtclib.runs.windows import Windows


def write_inputs(folder: Path, counts: list[int], lengths: list[int]) -> None:
    """Folders of 48-frame puppet MP4 files, and long drivers."""
    clips = mtclib.dataset("puppets")
    for i in range(max(counts)):
        mtclib.write_video(folder / "clip.mp4", clips[i].video)
        for count in (count for count in counts if i < count):
            (folder / f"{count}").mkdir(exist_ok=True)
            shutil.copy(folder / "clip.mp4", folder / f"{count}" / f"{i}.mp4")
    frames = [frame for i in range(10) for frame in clips[i].video]
    for length in lengths:
        mtclib.write_video(folder / f"{length}.mp4", islice(cycle(frames), length), fps=15)


def waiting(model: str, folder: Path, steps: int, device: str) -> Result:
    """The share of each stage's time that goes on cutting batches, over its second half."""
    waits, cut, record, history = [0.0], Windows.cut, Run.record_step, []

    def timed_cut(*args: Any) -> torch.Tensor:
        began = now()
        batch = cut(*args)
        waits[0] += now() - began
        return batch

    def recorded(run: Run, stage: str, terms: dict[str, float], seconds: float) -> None:
        history.append((stage, waits[0], seconds))
        waits[0] = 0.0
        record(run, stage, terms, seconds)

    with (
        TemporaryDirectory() as out,
        patch.object(Windows, "cut", timed_cut),
        patch.object(Run, "record_step", recorded),
    ):
        mtclib.train(model, folder, out, steps=steps, device=device)
    shares = {}
    for name, count in Counter(row[0] for row in history).items():
        rows = [row for row in history if row[0] == name][count // 2 :]
        shares[name] = sum(row[1] for row in rows) / sum(row[2] for row in rows)
    return shares


def one_pass(folder: Path, count: int, device: str) -> Result:
    """Decode a new folder, and train until as many windows as it has clips were drawn."""
    with TemporaryDirectory() as out:
        began = now()
        mtclib.train("mtcvae", folder / f"{count}", out, steps=count // 4, device=device)
        return {"seconds": now() - began}


def reenact(name: str, folder: Path, length: int) -> Result:
    """From two MP4 files to a third, on one core, decoding and encoding included."""
    model, process = mtclib.load(name), psutil.Process()
    if hasattr(process, "cpu_affinity"):  # the video codecs start threads of their own
        process.cpu_affinity(process.cpu_affinity()[:1])
    paths = folder / "clip.mp4", folder / f"{length}.mp4", folder / "out.mp4"
    time = seconds(lambda: mtclib.reenact_files(model, *paths), budget=0, warm_up=0)
    return {"seconds": time, "per_second": length / time}
