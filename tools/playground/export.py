"""Export the two papers' models to ONNX, with the directions that the sliders follow."""

import json
import logging
import warnings
from importlib.metadata import version
from pathlib import Path

import pooch
import torch
from torch import Tensor, nn

import mtclib
from mtclib.data.cache import cache_folder, digest
from mtclib.files import atomic
from mtclib.nn.flows import Mix

from .puppets import CYCLE

MODELS = {"mtcvae-puppets": "MTC-VAE", "shuffleflow-puppets": "The flow"}
FRAMES, DIRECTIONS = 2 * CYCLE, 3


class Encode(nn.Module):
    """A source and a driver to the content of each, and the driver's motion."""

    def __init__(self, model: mtclib.Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, source: Tensor, driver: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        still = self.model._encode(source[:, : self.model.source_frames], pool=True)
        moving = self.model._encode(driver, pool=True)
        return still.content, moving.content, moving.motion


class Decode(Encode):
    def forward(self, content: Tensor, motion: Tensor) -> Tensor:
        return self.model._decode(mtclib.Codes(content, motion, FRAMES))


class FixedMix(nn.Module):
    """A trained ``Mix`` with its inverse worked out, since ONNX cannot solve a linear system."""

    def __init__(self, mix: Mix) -> None:
        super().__init__()
        self.register_buffer("there", mix.matrix().detach())
        self.register_buffer("back", self.there.double().inverse().float())

    def forward(self, x: Tensor, z: Tensor) -> tuple[Tensor, float]:
        return x @ self.there, 0.0  # a swap needs no log-determinant

    def inverse(self, y: Tensor, z: Tensor) -> Tensor:
        return y @ self.back


def directions(codes: Tensor) -> list[list[float]]:
    """The leading principal components of ``(N, D)``, each one standard deviation long."""
    variances, axes = torch.linalg.eigh(codes.T.cov())
    steps = (axes * variances.sqrt()).T.flip(0)[:DIRECTIONS]
    largest = steps.take_along_dim(steps.abs().argmax(1, keepdim=True), 1)
    return (steps * largest.sign()).tolist()  # the same way round on every machine


def _write(name: str, folder: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it misses torchvision, needlessly
    model, clips = mtclib.load(name), mtclib.dataset("puppets", "val", frames=FRAMES)
    videos = torch.stack([clips[i].video for i in range(48)])
    codes = model.encode(videos)
    found = {"content": directions(codes.content), "motion": directions(codes.motion.flatten(0, 1))}
    (folder / f"{name}.json").write_text(json.dumps(found), "utf-8")
    if isinstance(model, mtclib.ShuffleFlow):
        for i, layer in enumerate(model.flow):
            model.flow[i] = FixedMix(layer) if isinstance(layer, Mix) else layer
    graphs = {
        Encode: ((videos[:1], videos[1:2]), ["content", "driver_content", "motion"]),
        Decode: ((codes.content[:1], codes.motion[:1]), ["video"]),
    }
    for graph, (inputs, outputs) in graphs.items():
        path = folder / f"{name}-{graph.__name__.lower()}.onnx"
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # within torch
            program = torch.onnx.export(
                graph(model).eval(), inputs, output_names=outputs, verbose=False
            )
        for node in program.model.graph:
            node.metadata_props.clear()  # stack traces, with this machine's paths
        program.save(path, external_data=False)


def exported() -> Path:
    """A cached folder of graphs and directions, made anew when the weights or the code change."""
    package = Path(mtclib.__file__).parent
    inputs = [*Path(__file__).parent.glob("*.py"), *package.glob("data/puppet*.py")]
    inputs += [path for part in ("models", "nn", "video") for path in package.glob(f"{part}/*.py")]
    inputs += [package / f"pretrained/{name}.safetensors" for name in MODELS]
    state = [*sorted(map(pooch.file_hash, inputs)), version("torch"), version("onnxscript")]
    folder = cache_folder() / "playground" / digest(state)
    if not folder.exists():
        with atomic(folder) as draft:
            draft.mkdir()
            for name in MODELS:
                _write(name, draft)
    return folder
