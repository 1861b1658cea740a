"""What the page needs to animate a photograph: a graph, two drawn faces and some constants."""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnxscript import optimizer
from PIL import Image

import mtclib
from mtclib.portrait.live_graph import CROP
from mtclib.portrait.warping import WIDE
from mtclib.runs.export import export
from mtclib.video import face
from mtclib.video.write import to_pixels

WARP = "warp-grid"
CONSTANTS = ("MARGIN", "EVERY", "LEASH", "GLIDE", "REACH", "VOTES", "CLEAR")


def write_graph(folder: Path) -> None:
    """The live graph without its picture, since the page draws that faster from the maps."""
    path = folder / f"{WARP}.onnx"
    export(mtclib.load(WARP), path)
    model = onnx.load(path)
    model.graph.output.remove(next(x for x in model.graph.output if x.name == "picture"))
    optimizer.remove_unused_nodes(model)
    onnx.save(model, path)


def write_samples(folder: Path) -> None:
    """The first two test people, each as a face crop. The clip plays there and back, to loop."""
    photo = mtclib.dataset("faces", "test", size=CROP, frames=1)[0].video[0]
    Image.fromarray(to_pixels(photo)).save(folder / "photograph.png")
    clips = mtclib.dataset("faces", "test", size=CROP, frames=64)
    clip = clips[1].video
    mtclib.write_video(folder / "driver.mp4", torch.cat([clip, clip.flip(0)[1:-1]]), clips.fps)


def described(folder: Path) -> dict[str, Any]:
    """The graph's file and the shapes of its inputs, and how faces are found and cut."""
    inputs = onnx.load(folder / f"{WARP}.onnx").graph.input
    shapes = {x.name: [dim.dim_value for dim in x.type.tensor_type.shape.dim] for x in inputs}
    rules = {name: getattr(face, name) for name in CONSTANTS} | {"WIDE": WIDE}
    return {"graph": f"{WARP}.onnx", "shapes": shapes, "rules": rules}
