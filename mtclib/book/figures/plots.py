"""Plots in the book's one style."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from mtclib.evaluation.curves import COLOURS

# Content and motion keep their colours on every page.
CONTENT, MOTION, LOSS, PINK = COLOURS[:4]
GREY = "#69727D"

WIDTH = 5.5  # inches. A phone shrinks a wider plot until its labels cannot be read.


def panels(count: int = 1, height: float = 2.8) -> tuple[Figure, Any]:
    """A figure with ``count`` axes: up to three in a row, and more in rows of two."""
    rows = 1 if count <= 3 else -(-count // 2)
    figure = plt.figure(figsize=(WIDTH, rows * height), layout="constrained")
    axes = np.array([figure.add_subplot(rows, -(-count // rows), i + 1) for i in range(count)])
    for ax in axes:
        ax.set_prop_cycle(color=COLOURS)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes if count > 1 else axes[0]


def arrows(ax: Axes, starts: Tensor, ends: Tensor, colour: str = MOTION) -> None:
    """An arrow from each of the points ``starts`` to its point in ``ends``, both ``(N, 2)``."""
    starts, ends = starts.detach().cpu(), ends.detach().cpu()
    (x, y), (dx, dy) = starts.T.numpy(), (ends - starts).T.numpy()
    to_scale: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
    ax.quiver(x, y, dx, dy, color=colour, units="inches", width=0.013, minlength=0, **to_scale)
    ax.update_datalim(ends.numpy())
    ax.autoscale_view()


def flow_arrows(ax: Axes, frame: Tensor, flow: Tensor, every: int = 4, stretch: float = 1) -> None:
    """A faded frame, and over it an arrow that shows where every few pixels go next.

    Args:
        ax: Where to draw.
        frame: ``(3, H, W)`` in [0, 1].
        flow: The optical flow ``(2, h, w)``: how far right and down, in its own pixels. A flow
            that is coarser than the frame is spread over it.
        every: The flow's pixels from one arrow to the next.
        stretch: Draw the arrows this many times too long.
    """
    height, width = flow.shape[1:]
    picture = frame.detach().cpu().permute(1, 2, 0).numpy()
    ax.imshow(picture, alpha=0.45, extent=(0, width, height, 0), interpolation="nearest")
    y, x = np.mgrid[every // 2 : height : every, every // 2 : width : every].reshape(2, -1)
    starts = torch.tensor(np.stack([x, y], 1) + 0.5)
    arrows(ax, starts, starts + stretch * flow.cpu()[:, y, x].T, colour="black")
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
