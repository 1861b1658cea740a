"""The pictures that ``inspect``, ``compare`` and ``probe`` write: sheets of frames, and curves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from mtclib.files import atomic, read_rows
from mtclib.video.sheets import filmstrip
from mtclib.video.write import to_pixels

MOMENTS, SIDE, GAP, LINE = 3, 64, 10, 18  # frames of a video; then pixels
POINTS = 100  # of a loss curve, each the mean of its steps
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's


def moments(video: Tensor) -> Tensor:
    """The first, middle and last frames of a video, as floats."""
    frames = video[torch.linspace(0, len(video) - 1, MOMENTS).long()]
    return frames if frames.is_floating_point() else frames / 255


def write_sheet(path: Path, rows: Sequence[Sequence[tuple[str, Tensor]]]) -> None:
    """Write a PNG file of captioned videos, each shown by its :func:`moments`."""
    import matplotlib

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 12)
    strips = [[to_pixels(filmstrip([moments(video)]))[0] for _, video in row] for row in rows]
    zoom = -(-SIDE // len(strips[0][0]))
    height, width = (zoom * side for side in strips[0][0].shape[:2])
    across, down = width + GAP, height + LINE + GAP // 2
    sheet = Image.new("RGB", (across * max(map(len, rows)) + GAP, down * len(rows) + GAP), "white")
    for i, row in enumerate(rows):
        for j, (caption, _) in enumerate(row):
            x, y = GAP + j * across, GAP // 2 + i * down
            text = " ".join(caption.encode(errors="replace").decode().split())
            while font.getlength(text) > width:  # the end of a path says the most
                text = "…" + text[2:]
            ImageDraw.Draw(sheet).text((x, y + 2), text, "black", font)
            strip = Image.fromarray(strips[i][j]).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(strip, (x, y + LINE))
    with atomic(path) as draft:
        sheet.save(draft, "png")


def curves(table: Path) -> dict[str, np.ndarray]:
    """The steps and the values ``(2, N)`` of each score or loss term in a run's table, if any."""
    found = defaultdict[str, list[Any]](list)
    try:
        for row in read_rows(table) if table.exists() else ():
            for name, value in row.items():
                if value and name not in ("step", "stage", "seconds", "split"):
                    found[name].append((float(row["step"]), float(value)))
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{table} needs a number in every row of step and its scores.") from error
    return {name: np.array(points).T for name, points in found.items()}


def _plain(text: str) -> str:
    return text.encode(errors="replace").decode().replace("$", r"\$")


def _write_plots(path: Path, plots: Mapping[str, Mapping[str, list[np.ndarray]]], x: str) -> None:
    """A panel for each of the ``plots``, in which the curves ``(2, N)`` of a group look alike."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    groups = dict.fromkeys(group for panel in plots.values() for group in panel)
    styles: dict[str, Any] = {
        group: {"c": COLOURS[i % len(COLOURS)], "ls": ("-", "--", ":")[i // len(COLOURS) % 3]}
        for i, group in enumerate(groups)
    }
    rows = -(-len(plots) // 2)
    figure = Figure((5.5, 1 + 1.8 * rows), layout="constrained")
    for i, (title, panel) in enumerate(plots.items(), 1):
        ax = figure.add_subplot(rows, min(len(plots), 2), i, xlabel=x, ylabel=_plain(title))
        for group, lines in panel.items():
            for line in lines:
                ax.plot(*line, marker="." * (line.shape[1] < 30), lw=1, **styles[group])
        if x == "step" and ax.dataLim.ymax > 100 * ax.dataLim.ymin > 0:
            ax.set_yscale("log")
        ax.locator_params("x", integer=True)
        ax.spines[["top", "right"]].set_visible(False)
    keys = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(
        keys, list(map(_plain, groups)), loc="outside upper center", ncols=2, frameon=False
    )
    with atomic(path) as draft:
        figure.savefig(draft, format="png", dpi=130)


def write_curves(path: Path, groups: Mapping[str, Sequence[Path]]) -> None:
    """Draw the validation score and each loss term of run folders, with a colour for each group."""
    plots: dict[str, dict[str, list[np.ndarray]]] = {"validation score": {g: [] for g in groups}}
    for group, run in ((group, run) for group, runs in groups.items() for run in runs):
        if (score := curves(run / "validation.csv").get("score")) is not None:
            plots["validation score"][group].append(score)
        for term, log in curves(run / "log.csv").items():
            means = [part.mean(1) for part in np.array_split(log, POINTS, axis=1) if part.size]
            plots.setdefault(term, {}).setdefault(group, []).append(np.array(means).T)
    _write_plots(path, plots, "step")


def write_shots(path: Path, table: Mapping[str, Mapping[str, Mapping[int, float]]]) -> None:
    """Draw ``table[label][input][shots]``, the accuracies of probes that saw few labels."""
    plots = {
        f"accuracy, {label}": {
            name: [np.array(sorted(row.items())).T] for name, row in rows.items()
        }
        for label, rows in table.items()
    }
    _write_plots(path, plots, "labelled clips of each class")
