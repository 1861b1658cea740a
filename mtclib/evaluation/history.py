"""What a model's history says about the clips that it is about to see."""

from typing import Any

from mtclib.data.clips import Clips
from mtclib.data.description import reopen
from mtclib.data.plain import as_clips
from mtclib.model import Model


def clips_for(model: Model, name: str, split: str | None, **options: Any) -> list[Clips]:
    """Open one split, or all three for None, in the way that the model's training did."""
    look = {"size": model.settings.size, "fps": model.fps, "crop": model.crop}
    return reopen(name, split, model.history, look, options)


def overlap(model: Model, clips: Any) -> int:
    """How many of these clips the model is known to have trained on."""
    return as_clips(clips).overlap(model.history)
