"""Export the playground's models to ONNX, with their samples and their sliders' directions."""

import json
from importlib.metadata import version
from pathlib import Path

import pooch
import torch
from torch import Tensor

import mtclib
from mtclib.data.cache import cache_folder, digest, writable
from mtclib.files import atomic
from mtclib.runs.export import export

from . import swaps
from .portrait import WARP, write_graph
from .puppets import CYCLE
from .samples import write_samples

MODELS = {
    "marionette-puppets": "The marionette",
    "mtcvae-puppets": "MTC-VAE",
    "shuffleflow-puppets": "The flow",
}
FRAMES, DIRECTIONS = 2 * CYCLE, 3


def directions(codes: Tensor) -> list[list[float]]:
    """The leading principal components of ``(N, D)``, each one standard deviation long."""
    variances, axes = torch.linalg.eigh(codes.T.cov())
    steps = (axes * variances.sqrt()).T.flip(0)[:DIRECTIONS]
    largest = steps.take_along_dim(steps.abs().argmax(1, keepdim=True), 1)
    return (steps * largest.sign()).tolist()  # the same way round on every machine


def _write(name: str, folder: Path) -> None:
    model, clips = mtclib.load(name), mtclib.dataset("puppets", "val", frames=FRAMES)
    codes = model.encode(torch.stack([clips[i].video for i in range(48)]))
    found = {"content": directions(codes.content), "motion": directions(codes.motion.flatten(0, 1))}
    (folder / f"{name}.json").write_text(json.dumps(found), "utf-8")
    for part in ("encode", "decode"):
        export(model, folder / f"{name}-{part}.onnx", FRAMES, part)


def exported() -> Path:
    """A cached folder of what the page loads, made anew when the weights or the code change."""
    package = Path(mtclib.__file__).parent
    inputs = [*Path(__file__).parent.glob("*.py"), *package.glob("data/blends.*")]
    parts = ("data", "models", "nn", "portrait", "runs", "video")
    inputs += [package / "model.py", *(p for part in parts for p in package.glob(f"{part}/*.py"))]
    models = *MODELS, *swaps.MODELS, WARP
    inputs += [package / f"pretrained/{name}.safetensors" for name in models]
    state = [*sorted(map(pooch.file_hash, inputs)), version("torch"), version("onnxscript")]
    folder = cache_folder() / "playground" / digest(state)
    if not folder.exists():
        writable(folder.parent)
        with atomic(folder) as draft:
            draft.mkdir()
            for name in MODELS:
                _write(name, draft)
            write_graph(draft)
            write_samples(draft)
            swaps.write_sheets(draft)
    return folder
