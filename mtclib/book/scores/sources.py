"""Swaps from sources that are caught at one moment of an expression. Chapter 4."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.evaluation.evaluate import evaluate
from mtclib.model import Model


def neutral(video: Tensor) -> Tensor:
    """The first frame, held for five."""
    return video[[0] * 5]


def apex_frame(video: Tensor) -> int:
    """The frame that differs most from the first."""
    return int((video - video[0]).square().sum((1, 2, 3)).argmax())


def apex(video: Tensor) -> Tensor:
    """The five frames around the apex."""
    middle = min(max(apex_frame(video), 2), len(video) - 3)
    return video[middle - 2 : middle + 3]


def source_scores(model: Model, clips: Clips, pairs: int) -> dict[str, float]:
    """The scores of ``evaluate`` when the model sees only a ``neutral`` source, or its ``apex``.

    Swap skill keeps the whole source clip in its denominator, so the figures compare directly.
    """

    def swap(cut: Callable[[Tensor], Tensor], source: Tensor, driver: Tensor) -> Tensor:
        return model.reenact(cut(source), driver)

    return {
        f"{cut.__name__}/{name}": value
        for cut in (neutral, apex)
        for name, value in evaluate(partial(swap, cut), clips, pairs=pairs).items()
        if name.startswith(("accuracy/", "swap_skill"))
    }
