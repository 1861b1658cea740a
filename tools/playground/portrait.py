"""What the page needs to animate a photograph: a graph and some constants."""

from pathlib import Path
from typing import Any

import onnx
from onnxscript import optimizer

import mtclib
from mtclib.portrait.driver import BRIGHT, DIM, SAME
from mtclib.portrait.warping import WIDE
from mtclib.runs.export import export
from mtclib.video import face

WARP = "warp-grid"
CONSTANTS = ("MARGIN", "EVERY", "LEASH", "GLIDE", "VOTES", "CLEAR", "SURE", "TILTS", "TILTED_SIDE")


def write_graph(folder: Path) -> None:
    """The live graph without its picture, since the page draws that faster from the maps."""
    path = folder / f"{WARP}.onnx"
    export(mtclib.load(WARP), path)
    model = onnx.load(path)
    model.graph.output.remove(next(x for x in model.graph.output if x.name == "picture"))
    optimizer.remove_unused_nodes(model)
    onnx.save(model, path)


def described(folder: Path) -> dict[str, Any]:
    """The graph's file and the shapes of its inputs, and how faces are found and cut."""
    inputs = onnx.load(folder / f"{WARP}.onnx").graph.input
    shapes = {x.name: [dim.dim_value for dim in x.type.tensor_type.shape.dim] for x in inputs}
    rules = {name: getattr(face, name) for name in CONSTANTS}
    rules |= {"WIDE": WIDE, "DIM": DIM, "BRIGHT": BRIGHT, "SAME": SAME}
    return {"graph": f"{WARP}.onnx", "shapes": shapes, "rules": rules}
