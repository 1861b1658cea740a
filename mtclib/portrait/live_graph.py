"""A warp of faces as a function of one frame at a time, to be traced as ONNX. Chapter 17.

It is ``reenact_files`` without the files: whoever runs it finds the faces and cuts the squares.
A graph keeps nothing, so each call hands a ``memory`` to the next. That is one vector: a 1, the
reference frame, what was read from the source, and the state of the ``Head``.
"""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from mtclib.portrait.head import Head
from mtclib.portrait.warping import WIDE

if TYPE_CHECKING:
    from onnx import ModelProto

    from mtclib.portrait.warp import Warp

CROP = 256  # pixels across the source's face crop
MARGIN = round(CROP * (WIDE - 1) / 2)  # and around it, where the hair and the neck move too
SIDE = CROP + 2 * MARGIN


def _crop(source: Tensor) -> Tensor:
    return source[..., MARGIN:-MARGIN, MARGIN:-MARGIN]


def _packed(reference: Tensor, *others: Tensor) -> Tensor:
    return torch.cat([x.flatten() for x in (reference.new_ones(1), reference, *others)])


class Opening(nn.Module):
    """The wide square around a source's face, and a driver's reference, to the first memory."""

    inputs, outputs = ["source", "frame"], ["memory"]

    def __init__(self, model: "Warp") -> None:
        super().__init__()
        self.model, size = model, model.settings.size
        frame = torch.zeros(1, 3, size, size)
        with torch.no_grad():  # to learn the shapes
            (_, *read), self.layout = tree_flatten(model.read(torch.zeros(1, 3, CROP, CROP)))
            head = Head(frame, model.fps)
            head.limit(model.motion(frame[None], frame)[0, 0], 1)
        self.carried = [getattr(head, name).shape for name in Head.MEMORY]
        self.shapes = [frame.shape, *(x.shape for x in read), *self.carried]

    def forward(self, source: Tensor, frame: Tensor) -> Tensor:
        _, *read = tree_leaves(self.model.read(_crop(source)))  # every call brings the picture
        return _packed(frame, *read, *map(frame.new_zeros, self.carried))


class Step(nn.Module):
    """That square, a driver's next face crop and a memory, to a picture, its maps and a memory."""

    inputs = ["source", "frame", "fps", "opened"]  # noqa: RUF012
    outputs = ["picture", "maps", "limited", "next_memory"]  # noqa: RUF012

    def __init__(self, opening: Opening) -> None:
        super().__init__()
        self.model, self.layout, self.shapes = opening.model, opening.layout, opening.shapes

    def forward(
        self, source: Tensor, frame: Tensor, fps: Tensor, memory: Tensor
    ) -> tuple[Tensor, ...]:
        _, *parts = memory.split([1, *(shape.numel() for shape in self.shapes)])
        reference, *parts = (x.view(shape) for x, shape in zip(parts, self.shapes, strict=True))
        read, carried = parts[: -len(Head.MEMORY)], parts[-len(Head.MEMORY) :]
        head = Head(reference, fps[0])
        vars(head).update(zip(Head.MEMORY, carried, strict=True))

        poses, trust = head.find(frame)
        whole = tree_unflatten([_crop(source), *read], self.layout)
        w = self.model.motion(frame[None], reference, poses, whole.lips.ajar)
        w = head.limit(w[0, 0], trust[0])
        maps = self.model.wide_maps(whole, w[None, None])
        picture = self.model.draw(source, maps).clamp(0, 1)
        carried = [getattr(head, name) for name in Head.MEMORY]
        return picture, maps, head.trouble.any()[None], _packed(reference, *read, *carried)


def _joined(opening: "ModelProto", step: "ModelProto") -> "ModelProto":
    """Make the ``step`` run the ``opening`` first, if its memory is all zeros.

    ``torch.cond`` would do this, but cannot trace a branch that makes a constant tensor.
    """
    from onnx import TensorProto, compose, helper

    node, branch = helper.make_node, compose.add_prefix_graph(opening.graph, "opening/")
    for name in Opening.inputs:  # a branch has no inputs: it sees those of the graph around it
        branch.node.insert(0, node("Identity", [name], [f"opening/{name}"]))
    del branch.input[:]
    kept = helper.make_tensor_value_info("kept", TensorProto.FLOAT, None)
    keep = helper.make_graph([node("Identity", ["memory"], ["kept"])], "keep", [], [kept])
    choice = [
        node("ReduceMax", ["memory"], ["memory/most"], keepdims=0),
        node("Cast", ["memory/most"], ["memory/begun"], to=TensorProto.BOOL),
        node("If", ["memory/begun"], [Step.inputs[-1]], then_branch=keep, else_branch=branch),
    ]
    for i, each in enumerate(choice):
        step.graph.node.insert(i, each)
    step.graph.input[-1].name = "memory"
    return step


def build(
    model: "Warp", trace: Callable[..., "ModelProto"], videos: Callable[[int, int, int], Tensor]
) -> tuple["ModelProto", list[Any]]:
    """The graph, and its inputs and torch's outputs on a driver's first and second frame.

    Args:
        model: A warp of faces, on the CPU and in eval mode.
        trace: Turns a module and its inputs into a graph.
        videos: Makes a batch of example videos, from their length, their size and a seed.
    """
    opening, fps = Opening(model), torch.tensor([float(model.fps)])
    step, source = Step(opening), videos(1, SIDE, 0)[0].contiguous()
    first, second = videos(16, model.settings.size, 1)[0, :2, None].contiguous()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # these are no faces
        memory = opening(source, first)
        begun = step(source, first, fps, memory)
        later = source, second, fps, begun[-1]
        trials = [((source, first, fps, torch.zeros_like(memory)), begun), (later, step(*later))]
    # The exporter's tidying takes `+ 1e-12` for `+ 0`, and a blank frame would then give NaN.
    parts = trace(opening, (source, first), tidy=False), trace(step, later, tidy=False)
    return _joined(*parts), trials
