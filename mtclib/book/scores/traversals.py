"""What a walk through the codes changes: MTC-VAE's Figures 7 and 8, counted. Chapter 12."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.evaluation.classifier import Classifier
from mtclib.model import Codes, Model
from mtclib.nn.blocks import inference

HALVES = ("content", "motion")
STOPS = 7  # the two ends, and the paper's five steps between them


def _factors(clips: Clips, judge: Classifier, videos: Tensor) -> dict[str, NDArray[np.int64]]:
    """The class of each factor in each of the videos ``(B, T, 3, H, W)``."""
    with inference(judge):
        output = judge(videos.to(next(judge.parameters()).device))
    seen = clips.relabel({name: output[name].argmax(1).cpu().numpy() for name in judge.classes})
    return {name: seen[name] for name in clips.content_factors | clips.motion_factors}


def traverse(model: Model, start: Tensor, end: Tensor, halves: Sequence[str]) -> Tensor:
    """Move these halves of the code in a straight line between two clips: ``(7, T, 3, H, W)``."""
    a, b = model.encode(start[None]), model.encode(end[None])

    def line(half: str) -> Tensor:
        shares = torch.linspace(0, half in halves, STOPS).tolist()
        return torch.cat([getattr(a, half).lerp(getattr(b, half), share) for share in shares])

    return model.decode(Codes(line("content"), line("motion"), a.frames))


def traversal_scores(
    model: Model, clips: Clips, judge: Classifier, pairs: int = 100
) -> dict[str, float]:
    """Figure 7. For a walk through the ``content``, the ``motion`` or ``both``, and for each half:

    - ``MOVED/keeps/HALF``: the share of walks that show all its first classes at every stop;
    - ``MOVED/reaches/HALF``: the share that show all the other clip's classes at the last stop.

    The two clips of a walk differ in both halves.
    """
    names = dict(zip(HALVES, (clips.content_factors, clips.motion_factors), strict=True))
    found: dict[str, list[bool]] = {}
    for start, end, _ in clips.swaps(1000 * pairs, seed=0, any_causes=True):
        if all(start.factors[name] == end.factors[name] for name in names["motion"]):
            continue
        for moved, halves in (("content", HALVES[:1]), ("motion", HALVES[1:]), ("both", HALVES)):
            seen = _factors(clips, judge, traverse(model, start.video, end.video, halves))
            for half, factors in names.items():
                keeps = all((seen[name] == start.factors[name]).all() for name in factors)
                reaches = all(seen[name][-1] == end.factors[name] for name in factors)
                found.setdefault(f"{moved}/keeps/{half}", []).append(keeps)
                found.setdefault(f"{moved}/reaches/{half}", []).append(reaches)
        if len(found["both/keeps/motion"]) == pairs:
            return {key: float(np.mean(values)) for key, values in found.items()}
    raise ValueError(f"The clips of {clips.name} do not differ in a class of motion.")


def pushed(model: Model, codes: Codes, half: str, direction: Tensor, by: float) -> Tensor:
    """Decode, with one direction of a half set ``by`` standard deviations from the batch's mean."""
    code = getattr(codes, half)
    along = code @ direction
    moved = code + (along.mean() + by * along.std() - along)[..., None] * direction
    return model.decode(replace(codes, **{half: moved}))


def _codes(model: Model, clips: Clips, count: int) -> Codes:
    chosen = np.random.RandomState(0).permutation(len(clips))[:count].tolist()
    return model.encode(torch.stack([clips[index].video for index in chosen]))


def unit_scores(
    model: Model, val: Clips, test: Clips, judge: Classifier, counts: tuple[int, int] = (16, 100)
) -> dict[str, float]:
    """Figure 8. Move one unit from two standard deviations below its mean to two above.

    Each factor's unit, of either code, is chosen on ``counts[0]`` clips of ``val``. Then
    ``units/FACTOR`` is the share of ``counts[1]`` clips of ``test`` in which that changes this
    factor and no other. ``turned/FACTOR`` is the same after a random rotation of each code, which
    keeps the split and destroys any meaning of its single units.
    """

    def alone(codes: Codes, half: str, direction: Tensor) -> dict[str, float]:
        low, high = (
            _factors(test, judge, pushed(model, codes, half, direction, by)) for by in (-2, 2)
        )
        changed = {name: low[name] != high[name] for name in low}
        single = np.sum(list(changed.values()), 0) == 1
        return {name: float(np.mean(values & single)) for name, values in changed.items()}

    choosing, scoring = _codes(model, val, counts[0]), _codes(model, test, counts[1])
    generator, scores = torch.Generator().manual_seed(0), {}
    for kind in ("units", "turned"):
        directions = []
        for half, size in zip(HALVES, model.code_sizes, strict=True):
            rotation = torch.linalg.qr(torch.randn(size, size, generator=generator)).Q
            directions += [
                (half, row) for row in (torch.eye(size) if kind == "units" else rotation)
            ]
        trials = [alone(choosing, *direction) for direction in directions]
        for name in trials[0]:
            best = directions[int(np.argmax([trial[name] for trial in trials]))]
            scores[f"{kind}/{name}"] = alone(scoring, *best)[name]
    return scores
