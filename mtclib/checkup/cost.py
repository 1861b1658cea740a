"""What a ``paper`` preset costs on a device: a step's time and memory, and the run's time."""

import warnings

from mtclib.checkup.trials import Figures, Trial
from mtclib.runs.measuring import counted_memory, step_cost, untrained

SIZE = 64


def _counted(trial: Trial, size: int) -> Figures:
    try:
        return {"counted_gib": counted_memory(trial.cls, size) / 2**30}
    except Exception as error:  # a model is free to read its tensors' values
        warnings.warn(f"Its memory cannot be counted without data: {error}", stacklevel=2)
        return {}


def paper(trial: Trial, whole: bool) -> Figures:
    """Take steps of each stage. A GPU takes the ``whole`` batch, and its memory is measured."""
    sizes = trial.cls.Settings.SIZES
    size = SIZE if SIZE in sizes else min(sizes)
    model, settings, steps = untrained(trial.cls, "paper", size)
    pace, timed_batch, peak = step_cost(model.to(trial.device), settings, whole)
    return {
        "size": size,
        "batch": settings.batch,
        "timed_batch": timed_batch,
        "step_seconds": pace,
        "steps": steps,
        "estimated_hours": pace * steps / 3600,
    } | ({"measured_gib": peak / 2**30} if whole else _counted(trial, size))
