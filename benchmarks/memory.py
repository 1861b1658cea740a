"""The memory of a training step, counted on tensors that have shapes and no data."""

from typing import Any

from benchmarks.timing import Result
from mtclib.models import MODELS
from mtclib.runs.measuring import counted_memory
from mtclib.runs.recipe import choose


def step_memory(name: str, data: str, size: int, **changes: Any) -> Result:
    """The peak of a ``paper`` step in float32, in GiB, and the parts in which it takes a batch."""
    _, settings, _ = choose(MODELS[name], data, size, "paper", changes, None)
    gib = counted_memory(name, size, data, changes) / 2**30
    return {"gib": gib, "parts": settings.parts(settings.batch)}
