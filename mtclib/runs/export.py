"""``model.save`` and ``mtclib export``: one file with a model, its preprocessing and its card.

The card is a few lines that tell whoever receives a model what it is and how to feed it.
"""

from pathlib import Path
from typing import Any

from torch import Tensor

from mtclib.model import Model
from mtclib.models import MODELS
from mtclib.runs.checkpoint import CHECKPOINT
from mtclib.runs.onnx_graphs import write_onnx
from mtclib.runs.saving import BEST_FILE, MODEL_FILE, PRETRAINED, header_of, save

RUN_FILES = (MODEL_FILE, BEST_FILE, CHECKPOINT)
# Data whose licence binds a model that learned from it.
CREDITED = {"sprites": "LPC", "lpc": "LPC", "moving-mnist": "MNIST", "grid": "GRID"}
CREDITED |= dict.fromkeys(("expressions", "faces"), "the Face Research Lab London Set")
CREDITED["talkers"] = f"GRID, a sample video of the Intel IoT DevKit and {CREDITED['faces']}"


def export(
    model: Model, out: str | Path, frames: int | None = None, part: str | None = None
) -> None:
    """Write ``.safetensors`` for :func:`load`, or ``.onnx`` as :func:`write_onnx` describes."""
    path, header = Path(out).expanduser(), header_of(model)
    lines = card(header, model.state_dict())
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {out}: it is a folder.")
    if (path.parent / CHECKPOINT).exists() and path.name.lower() in RUN_FILES:
        raise ValueError(f"{out} belongs to a run, which needs it. Choose another name.")
    if path.suffix.lower() == ".safetensors":
        save(model, path, card=lines)
    elif path.suffix.lower() == ".onnx":
        look = header["preprocessing"] | {"size": model.settings.size}
        write_onnx(model, path, {"card": lines, "preprocessing": look}, frames, part)
    else:
        raise ValueError(f"Cannot write {out}: use a name that ends in .safetensors or .onnx.")


def card(header: dict[str, Any], weights: dict[str, Tensor]) -> dict[str, str]:
    """The card of a saved model, from its header and its weights. It names no file."""
    history, look = header["history"], header["preprocessing"]
    size, data = header["settings"].get("size"), history.get("data.name")
    lines = {
        "model": f"{header['model']}, with {sum(map(Tensor.numel, weights.values())):,} weights",
        "purpose": "draws the content of a source video with the motion of a driver video",
        "input": f"RGB in [0, 1], {size} x {size} pixels, {look['fps']:g} frames a second, "
        f"crop={look['crop']}",
        "training": "none is recorded",
    }
    if history.get("steps"):
        lines["training"] = (
            f"{history['steps']:,} steps without labels, on {history.get('data.clips')} clips of "
            f"{'a folder of videos' if data == 'folder' else data}, with seed {history.get('seed')}"
        )
    if row := section(history, "validation"):
        names = (name for name in row if name not in ("split", "score") and "/" not in name)
        kind = next(names, "score").replace("_", " ")
        lines["validation"] = f"{kind} {brief(row.get('score'))} on its {row.get('split')} clips"
    lines["limits"] = (
        "its output is synthetic, and may show the people in its training clips. It is not "
        "expected to work on videos unlike those"
    )
    own = MODELS.get(header["model"], Model).handling.card
    lines |= {name: line.format(lines[name]) for name, line in own.items()}
    if data in CREDITED:
        lines["credit"] = f"it learned from {CREDITED[data]}; see mtclib/{PRETRAINED.name}/NOTICE"
    return lines


def section(history: dict[str, Any], name: str) -> dict[str, Any]:
    """The entries ``NAME.KEY`` of a history, by their key."""
    return {k.partition(".")[2]: v for k, v in history.items() if k.startswith(f"{name}.")}


def brief(value: object) -> str:
    """A value as a person would write it."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
