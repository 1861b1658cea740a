"""What serves only the book. A chapter imports its helpers from here, in one line."""

import sys
from pathlib import Path

import mtclib
from mtclib.book.figures.display import diagram, show, show_swaps, slider, source, table
from mtclib.book.figures.plots import (
    COLOURS,
    CONTENT,
    GREY,
    LOSS,
    MOTION,
    arrows,
    flow_arrows,
    panels,
)
from mtclib.book.toys import discs
from mtclib.checks import BuiltIn
from mtclib.video.sheets import filmstrip, grid, swap_grid

__all__ = [
    "COLOURS",
    "CONTENT",
    "GREY",
    "LOSS",
    "MOTION",
    "arrows",
    "chapter_model",
    "diagram",
    "discs",
    "filmstrip",
    "flow_arrows",
    "grid",
    "panels",
    "show",
    "show_swaps",
    "slider",
    "source",
    "swap_grid",
    "table",
]

MODES = ("shipped", "small", "paper")
PREFIXES = {("mtcvae", "puppets"): "", ("shuffleflow", "c-dsprites"): "flow-"}
SHIPPED_AS = {("warp", "talkers"): "warp-grid"}  # the others are named after model and data


def chapter_model(
    name: str, data: str, mode: str = "shipped", runs: str | Path = "runs", steps: int | None = None
) -> "mtclib.Model":
    """The model that a chapter explores: the shipped one, or your own, which is trained first.

    If training stops early, the notebook's ``model`` and ``models`` are deleted, so that later
    cells cannot show an older model as yours. Run the cell again, and training resumes.

    Args:
        name: The kind of model, such as ``"mtcvae"``.
        data: The data set that it learns from, such as ``"puppets"``.
        mode: ``"shipped"``, or the preset to train: ``"small"`` or ``"paper"``.
        runs: The folder that keeps your run. In Colab, choose one on your Drive.
        steps: The length of your run, if not the preset's.
    """
    from IPython.core.getipython import get_ipython  # `mtclib reproduce` runs without IPython

    try:
        if mode not in MODES:
            raise ValueError(f"MODE is {mode!r}. Choose from {', '.join(map(repr, MODES))}.")
        if mode == "shipped":
            shipped = BuiltIn(SHIPPED_AS.get((name, data), f"{name}-{data}"))
            return mtclib.load(shipped, device="auto")
        length = "" if steps is None else f"-{steps}-steps"  # so a trial never passes for the run
        folder = Path(runs, PREFIXES.get((name, data), f"{name}-") + mode + length)
        model = mtclib.train(name, BuiltIn(data), folder, preset=mode, steps=steps)
    except BaseException:
        if notebook := get_ipython():
            for variable in ("model", "models"):
                notebook.user_ns.pop(variable, None)
        raise
    print(f"Your model in {folder} has had {model.history['steps']} steps.", file=sys.stderr)
    return model
