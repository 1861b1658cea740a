"""The curves that ``inspect``, ``compare`` and ``probe`` draw."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mtclib.files import atomic, read_rows

POINTS = 100  # of a loss curve, each the mean of its steps
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's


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
