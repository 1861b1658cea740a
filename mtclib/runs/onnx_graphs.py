"""A model as an ONNX graph, which runs without torch. The playground runs these in a browser.

Each graph works on one video of a fixed length, float32 ``(1, T, 3, H, W)`` in [0, 1]. The
exception is a model's own ``live`` graph, which takes a frame at a time.
"""

import copy
import json
import logging
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.checks import check_choice, check_count
from mtclib.files import atomic
from mtclib.model import Codes, Model
from mtclib.nn.flows import Mix

if TYPE_CHECKING:
    from onnx import ModelProto

Trial = tuple[tuple[Tensor, ...], tuple[Tensor, ...]]  # inputs, and what torch makes of them
FRAMES = 16
TOLERANCE = 0.01  # the mean difference from torch, as a share of an output's mean size
ROUNDING = 1e-6  # and beyond that, for an output that should be zero


class Swap(nn.Module):
    """A source and a driver to their swap."""

    inputs, outputs = ["source", "driver"], ["video"]

    def __init__(self, model: Model, frames: int) -> None:
        super().__init__()
        self.model, self.frames = model, frames

    def codes(self, source: Tensor, driver: Tensor) -> tuple[Codes, Codes]:
        still = self.model._encode(source[:, : self.model.source_frames], pool=True)
        return still, self.model._encode(driver, pool=True)

    def forward(self, source: Tensor, driver: Tensor) -> tuple[Tensor, ...]:
        still, moving = self.codes(source, driver)
        swap = Codes(still.content, moving.motion, self.frames, still.context)
        return (self.model._decode(swap),)


class Encode(Swap):
    """A source and a driver to the content of each, and the driver's motion."""

    outputs = ["content", "driver_content", "motion"]  # noqa: RUF012

    def forward(self, source: Tensor, driver: Tensor) -> tuple[Tensor, ...]:
        still, moving = self.codes(source, driver)
        return still.content, moving.content, moving.motion


class Decode(Swap):
    """A content and a motion to a video."""

    inputs = ["content", "motion"]  # noqa: RUF012

    def forward(self, content: Tensor, motion: Tensor) -> tuple[Tensor, ...]:
        return (self.model._decode(Codes(content, motion, self.frames)),)


PARTS = {"swap": Swap, "encode": Encode, "decode": Decode}


class FixedMix(nn.Module):
    """A trained ``Mix`` with its inverse worked out, since ONNX cannot solve a linear system."""

    def __init__(self, mix: Mix) -> None:
        super().__init__()
        self.there = nn.Buffer(mix.matrix().detach())
        self.back = nn.Buffer(self.there.double().inverse().float())

    def forward(self, x: Tensor, z: Tensor) -> tuple[Tensor, float]:
        return x @ self.there, 0.0  # a swap needs no log-determinant

    def inverse(self, y: Tensor, z: Tensor) -> Tensor:
        return y @ self.back


def _exportable(model: Model) -> Model:
    model = copy.deepcopy(model)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Mix):
            model.set_submodule(name, FixedMix(layer))
    return model


def _colours(frames: int, size: int, seed: int) -> Tensor:
    """Two videos of drifting colours."""
    knots = torch.rand(2, 3, 3, 6, 6, generator=torch.Generator().manual_seed(seed))
    return F.interpolate(knots, (frames, size, size), mode="trilinear").transpose(1, 2)


def _examples(model: Model, frames: int, part: str, seed: int) -> tuple[Tensor, ...]:
    """Inputs for a graph: two videos, or their codes."""
    videos = _colours(frames, model.settings.size, seed)
    if part != "decode":
        return videos[:1].contiguous(), videos[1:].contiguous()
    codes = model.encode(videos[:1])
    if codes.context is not None:
        raise ValueError(f"{type(model).__name__} draws from more than its codes. Export its swap.")
    return codes.content, codes.motion


def _traced(graph: Any, inputs: tuple[Tensor, ...], tidy: bool) -> "ModelProto":
    from onnxscript import optimizer

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it misses torchvision, needlessly
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of its own internals
            program = torch.onnx.export(
                graph.eval(),
                inputs,
                input_names=graph.inputs,
                output_names=graph.outputs,
                verbose=False,
                optimize=tidy,
            )
    except torch.onnx.OnnxExporterError as error:
        name, cause = type(graph.model).__name__, str(error.__cause__ or error).strip()
        cause = cause.splitlines()[0][:300]
        raise ValueError(f"torch cannot write {name} as ONNX: {cause}") from error
    assert program is not None
    if not tidy:  # take only those of its steps that change no result
        optimizer.inline(program.model)
        optimizer.fold_constants(program.model)
        optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program.model_proto


def _whole(model: Model, frames: int, part: str) -> tuple["ModelProto", list[Trial]]:
    traced, new = (_examples(model, frames, part, seed) for seed in range(2))
    graph = _traced(PARTS[part](_exportable(model), frames), traced, tidy=True)
    with torch.no_grad():
        return graph, [(new, PARTS[part](model, frames)(*new))]


def write_onnx(
    model: Model,
    path: Path,
    metadata: dict[str, Any],
    frames: int | None = None,
    part: str | None = None,
) -> None:
    """Write one of the ``PARTS`` for videos of ``frames`` frames, with metadata as JSON.

    The part is ``swap`` unless another is named. It is ``live`` for a model that has such a graph,
    unless ``frames`` is given. The graph is first run on new inputs, and must agree with torch.
    """
    live = model.handling.live_graph(model)
    part = part or ("live" if live and frames is None else "swap")
    check_choice("part", part, [*PARTS, "live"])
    if part == "live" and not live:
        raise ValueError("This model has no live graph. Export its swap.")
    if part == "live" and frames is not None:
        raise ValueError("A live graph takes one frame at a time. Leave out frames.")
    frames = FRAMES if frames is None else frames
    check_count("frames", frames)
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise ValueError('ONNX needs an extra: run pip install ".[onnx]" in a clone.') from error
    model, name = copy.deepcopy(model).cpu().eval(), type(model).__name__
    if live and part == "live":
        proto, trials = live(model, _traced, _colours)
    else:
        proto, trials = _whole(model, frames, part)
    for key, value in metadata.items():
        proto.metadata_props.add(key=key, value=json.dumps(value))
    content = proto.SerializeToString()

    session = onnxruntime.InferenceSession(content)
    for inputs, expected in trials:
        feeds = {x.name: value.numpy() for x, value in zip(proto.graph.input, inputs, strict=True)}
        found = session.run(None, feeds)
        for output, tensor, theirs in zip(proto.graph.output, expected, found, strict=True):
            ours = tensor.float().numpy()
            if not np.abs(ours - theirs).mean() <= TOLERANCE * np.abs(ours).mean() + ROUNDING:
                raise ValueError(
                    f"As ONNX, {name} gives another {output.name} than in torch. Nothing is saved."
                )
    with atomic(path) as draft:
        draft.write_bytes(content)
