"""Measure speed and memory, and print each result beside its target. Allow 15 minutes."""

import argparse
import json
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks import files, portrait
from benchmarks.flow import flow
from benchmarks.memory import step_memory
from benchmarks.site import camera
from benchmarks.steps import race, step
from benchmarks.timing import Result, alone
from benchmarks.watching import watching
from mtclib.book.experiments.recording import RECORDS, benchmark
from mtclib.models import MODELS
from mtclib.runs.devices import pick_device
from mtclib.runs.speed import native_bfloat16

Table = dict[str, Result]
CLIPS, FRAMES = [100, 1000], [1000, 10_000]
TUNINGS = ("mixed_precision", "cache_flow", "compile")


def sized(preset: str, device: str) -> dict[str, Any]:
    """One CPU core takes the published networks at 32 pixels and a batch of 2."""
    return {"size": 32, "batch": 2} if (preset, device) == ("paper", "cpu") else {}


def against_the_loop(device: str) -> Table:
    table = {}
    for preset in ("small", "paper"):
        for order in (2, 4):
            changes = sized(preset, device) | {"order": order}
            ours, loop = (alone(step, "mtcvae", preset, changes, device, n) for n in (False, True))
            loops = {f"loop_{key}": value for key, value in loop.items()}
            table[f"{preset}, O = {order}"] = {"ratio": loop["ms"] / ours["ms"]} | ours | loops
    return table


def against_plain_layers(device: str) -> Table:
    times = alone(race, device)
    base = times["PyTorch's layers"]
    return {way: {"ms": ms, "share": ms / base} for way, ms in times.items() if "_mb" not in way}


def against_opencv(device: str) -> Table:
    table = {"opencv": alone(flow, None)}
    table |= {f"ours, warps = {warps}": alone(flow, warps) for warps in (3, 2, 1)}
    base = table["opencv"]["per_second"]
    return {name: {"ratio": row["per_second"] / base} | row for name, row in table.items()}


def cost(device: str) -> Table:
    values = {"order": (1, 2, 3, 4), "chunk": (1, 3, 5, 9), "size": (32, 64, 96, 256)}
    return {
        f"{key} = {value}": alone(step, "mtcvae", "small", {key: value}, device)
        for key in values
        for value in values[key]
    }


def tuning(device: str) -> Table:
    """Each switch alone, against none of them."""
    table = {}
    for name, preset in ((n, p) for n in ("mtcvae", "shuffleflow") for p in ("small", "paper")):
        off = {key: False for key in TUNINGS if name == "mtcvae" or key != "cache_flow"}
        off_changes = off | (sized(preset, device) if name == "mtcvae" else {})
        plain = alone(step, name, preset, off_changes, device)
        table[f"{name} {preset}"] = plain | {
            key: plain["ms"] / alone(step, name, preset, off_changes | {key: True}, device)["ms"]
            for key in off
        }
    return table


def from_files(device: str) -> Table:
    with TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["MTCLIB_CACHE"] = str(folder / "cache")
        files.write_inputs(folder, CLIPS, FRAMES)
        table = {f"{count} clips": alone(files.one_pass, folder, count, device) for count in CLIPS}
        for model, steps in (("mtcvae", 60), ("shuffleflow", 400)):
            table[f"waiting, {model}"] = alone(
                files.waiting, model, folder / f"{CLIPS[1]}", steps, device
            )
            for n in FRAMES:
                table[f"{model}, {n} frames"] = alone(files.reenact, f"{model}-puppets", folder, n)
    for short, long in (
        [f"{count} clips" for count in CLIPS],
        *([f"{model}, {n} frames" for n in FRAMES] for model in ("mtcvae", "shuffleflow")),
    ):
        for growth, key in (("time_growth", "seconds"), ("memory_growth", "peak_mb")):
            table[long][growth] = table[long][key] / table[short][key]
    return table


def photograph(device: str) -> Table:
    table, lengths = {"a face of 256 pixels": alone(portrait.face, 256, 300)}, [250, 2500]
    with TemporaryDirectory() as name:
        portrait.write_inputs(Path(name), lengths)
        short, long = (portrait.command(Path(name), length) for length in lengths)
    long["memory_growth"] = long["peak_mb"] / short["peak_mb"]
    return table | {f"720p, {n} frames": row for n, row in zip(lengths, (short, long), strict=True)}


def validation(device: str) -> Table:
    return {name: alone(watching, name, device) for name in MODELS}


def memory(device: str) -> Table:
    table = {}
    for name, size in ((name, size) for name in MODELS for size in (64, 96, 256)):
        whole = step_memory(name, "folder", size, micro_batch=None)["gib"]
        table[f"{name}, {size} pixels"] = step_memory(name, "folder", size) | {"whole_gib": whole}
    return table


PARTS = {
    "loop": (against_the_loop, "A step against Algorithm 1. Targets: 2 at O = 2, 3.5 at O = 4"),
    "conv3d": (against_plain_layers, "A step of the 3D networks. Target: a share of 0.7"),
    "flow": (against_opencv, "Optical flow against OpenCV. Target: 30, at no more error"),
    "files": (from_files, "Targets: waiting 0.05, 500 frames a second, growth of 12 and 1.5"),
    "portrait": (photograph, "The warp. Targets: 100 frames a second, real time, flat memory"),
    "cost": (cost, "A step of the small preset, against O, c and the size"),
    "tuning": (tuning, "The speed-up from each switch"),
    "validation": (validation, "Validation's share of a run of the small preset. Target: 0.05"),
    "memory": (memory, "A step of the paper preset, counted in float32. Target: 9.5 GiB"),
    "camera": (camera, "The warp in the browser, from a fake camera. Target: 15 frames a second"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--ship", action="store_true", help="replace these parts of the record")
    args = parser.parse_args()
    device = pick_device(args.device)
    gpu = device.type == "cuda"
    hardware = {
        "device": torch.cuda.get_device_name(device) if gpu else f"{platform.machine()} CPU",
        "bfloat16": native_bfloat16(device),
        "torch": torch.__version__,
    }
    record = benchmark()
    for part in args.only or PARTS:
        measure, title = PARTS[part]
        print(f"\n{title}", flush=True)
        rows = measure(str(device)).items()
        record[part] = {name: {k: float(f"{v:.4g}") for k, v in row.items()} for name, row in rows}
        record["hardware"][part] = hardware
        for name, row in record[part].items():
            print(f"  {name:<26}", "  ".join(f"{key} {value:g}" for key, value in row.items()))
    if args.ship:
        (RECORDS / "benchmark.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")
