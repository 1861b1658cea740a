"""The ``MODE`` switch in the first cell of each chapter."""

import sys
from pathlib import Path
from typing import Any, NoReturn

from mtclib.checks import BuiltIn
from mtclib.model import Model
from mtclib.runs.saving import load
from mtclib.trainer import train

MODES = ("shipped", "small", "paper")
PREFIXES = {("mtcvae", "puppets"): "", ("shuffleflow", "c-dsprites"): "flow-"}
SHIPPED_AS = {("warp", "talkers"): "warp-grid"}  # the others are named after model and data


class Unfinished:
    """What ``model`` is while the reader's own trains. If training stops early, later cells then
    say so, and do not show the model that was there before."""

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise RuntimeError(
            "There is no model, because the chapter's first cell did not finish. Run it again: "
            "training resumes where it stopped."
        )

    __call__ = __getitem__ = __iter__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # what IPython and copy ask of any object
            raise AttributeError(name)
        self._refuse()


def run_folder(runs: str | Path, name: str, steps: int | None) -> Path:
    """Each length of run has its own folder, so a short trial never stands in for the full run.

    Example:
        >>> run_folder("runs", "small", None).name, run_folder("runs", "small", 50).name
        ('small', 'small-50-steps')
    """
    return Path(runs) / (name if steps is None else f"{name}-{steps}-steps")


def chapter_model(name: str, data: str, mode: str, runs: str | Path, steps: int | None) -> Model:
    """The shipped model, or the reader's own, trained under ``runs`` with the preset ``mode``."""
    if mode not in MODES:
        raise ValueError(f"MODE is {mode!r}. Choose from {', '.join(map(repr, MODES))}.")
    if mode == "shipped":
        return load(BuiltIn(SHIPPED_AS.get((name, data), f"{name}-{data}")), device="auto")
    folder = run_folder(runs, PREFIXES.get((name, data), f"{name}-") + mode, steps)
    model = train(name, BuiltIn(data), folder, preset=mode, steps=steps)
    print(f"Your model in {folder} has had {model.history['steps']} steps.", file=sys.stderr)
    return model
