"""``model.save`` and ``mtclib export``: one file with a model, its preprocessing and its card."""

from pathlib import Path

from mtclib.model import Model
from mtclib.runs.card import card
from mtclib.runs.onnx_graphs import write_onnx
from mtclib.runs.saving import header_of, save

RUN_FILES = ("model.safetensors", "best.safetensors", "checkpoint.safetensors")


def export(
    model: Model, out: str | Path, frames: int | None = None, part: str | None = None
) -> None:
    """Write ``.safetensors`` for :func:`load`, or ``.onnx`` as :func:`write_onnx` describes."""
    path, header = Path(out).expanduser(), header_of(model)
    lines = card(header, model.state_dict())
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {out}: it is a folder.")
    if (path.parent / "checkpoint.safetensors").exists() and path.name.lower() in RUN_FILES:
        raise ValueError(f"{out} belongs to a run, which needs it. Choose another name.")
    if path.suffix.lower() == ".safetensors":
        save(model, path, card=lines)
    elif path.suffix.lower() == ".onnx":
        look = header["preprocessing"] | {"size": model.settings.size}
        write_onnx(model, path, {"card": lines, "preprocessing": look}, frames, part)
    else:
        raise ValueError(f"Cannot write {out}: use a name that ends in .safetensors or .onnx.")
