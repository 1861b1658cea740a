"""dSprites in motion: one coloured shape that moves about on black. Chapter 7.

The shapes are drawn here, to the sizes of the original data set (Matthey et al., 2017).
``s-dsprites`` and ``c-dsprites`` follow the flow paper's public code, and ``dsprites`` follows
MTC-VAE's paper.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mtclib.checks import check_count
from mtclib.data.clips import SPLITS, Clip, Clips, resize
from mtclib.data.factor_grids import open_grid
from mtclib.data.synthetic import SPLIT_SIZES, Folded, bounce, travel

COLOURS = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "magenta": (1, 0, 1),
    "cyan": (0, 1, 1),
}
TURNS = {"square": 10, "ellipse": 20, "heart": 39}  # steps of 1/39 turn before a shape repeats
BULGE = 0.3  # how far an arc leaves the line, as a share of the line's length


@cache
def outline(shape: int, size: int, orientation: int) -> NDArray[np.bool_]:
    """A shape in the middle of 32 by 32 pixels, turned anticlockwise."""
    axis = (np.arange(32) - 15.5) / (0.5 + size / 10)
    point = (axis - 1j * axis[:, None]) * np.exp(-2j * np.pi * orientation / 39)
    x, y = point.real, point.imag
    a, b = x / 8.6, y / 7.2 + 0.1
    square, ellipse = np.maximum(abs(x), abs(y)) < 10, (x / 13.3) ** 2 + (y / 6.9) ** 2 < 1
    return np.array((square, ellipse, (a * a + b * b - 1) ** 3 < a * a * b**3)[shape])


class Painter:
    """Draws a shape in each frame, or looks it up in the ``official`` file."""

    def __init__(self, official: str | Path | None) -> None:
        sizes = (3, 6, 40, 32, 32)
        self.images = open_grid(Path(official).expanduser(), "imgs", sizes) if official else None

    def __call__(
        self,
        colour: Sequence[float],
        content: Mapping[str, Any],
        turns: Sequence[int],
        position: NDArray[np.float64],
        side: int,
    ) -> Tensor:
        shape, size = content["shape"], content["size"]
        if self.images is not None:
            x, y = np.rint(15.5 * (position + 1)).astype(int).T
            masks = self.images[shape, size, turns, x, y] > 0
        else:
            masks, corners = np.zeros((len(turns), 64, 64), bool), np.rint(16 * (position + 1))
            for mask, (x, y), turn in zip(masks, corners.astype(int), turns, strict=True):
                mask[y : y + 32, x : x + 32] = outline(shape, size, int(turn))
        grey = resize(torch.from_numpy(masks[:, None].astype(np.float32)), side)
        return grey * grey.new_tensor(colour)[:, None, None]


class SimpleDSprites(Clips):
    """s-dSprites: the path is drawn independently of the shape, which never turns.

    Besides its classes, a clip has each frame's ``position`` (x and y, from -1 to 1) and
    ``orientation``. Every content occurs in every split; the paths differ.

    Args:
        clips: Keep only the first so many clips of the split.
        official: The official ``.npz`` or ``.hdf5`` file, whose pictures replace the drawn ones.
    """

    name, fps, one_object = "s-dsprites", 10.0, True
    classifier = "c-dsprites"  # one serves both rules
    content_factors: ClassVar = {
        "colour": tuple(COLOURS),
        "shape": tuple(TURNS),
        "size": tuple("012345"),
    }
    tracks: ClassVar = {"position": 2}

    def __init__(
        self,
        split: str = "train",
        size: int = 64,
        frames: int = 16,
        clips: int = 20_000,
        official: str | Path | None = None,
    ) -> None:
        super().__init__(split, size, frames)
        check_count("clips", clips)
        self.frames, self.clips = frames, min(clips, SPLIT_SIZES[split])
        self.paint = Painter(official)
        if official:
            self.official, self.archive = True, Path(official).expanduser()

    def __len__(self) -> int:
        return self.clips

    def __getitem__(self, index: int) -> Clip:
        rng = np.random.RandomState(
            len(SPLITS) * range(len(self))[index] + SPLITS.index(self.split)
        )
        content = {name: rng.randint(len(c)) for name, c in self.content_factors.items()}
        motion = self.routine(content, rng)
        return Clip(self.render(content, motion), content | motion)

    def path(self, margin: int, speed: int, rng: np.random.RandomState) -> NDArray[np.float64]:
        """Positions ``(T, 2)`` on the 32-step grid, which keep ``margin`` steps from its edges."""
        span = 31 - 2 * margin
        steps = [
            bounce(rng.randint(span + 1) + travel(self.frames, speed, rng), span) for _ in "xy"
        ]
        return (margin + np.stack(steps, 1)) / 15.5 - 1

    def routine(self, content: Mapping[str, int], rng: np.random.RandomState) -> dict[str, Any]:
        """Draw the motion factors of one clip."""
        return {"position": self.path(0, 4, rng), "orientation": np.zeros(self.frames, int)}

    def render(self, content: Mapping[str, Any], motion: Mapping[str, Any]) -> Tensor:
        """Draw any shape on any path: float32 ``(T, 3, H, W)``."""
        colour = list(COLOURS.values())[content["colour"]]
        return self.paint(colour, content, motion["orientation"], motion["position"], self.size)

    def reenact(self, source: Clip, driver: Clip) -> Tensor | None:
        shared = self.share_causes(source, driver)
        return self.render(source.factors, driver.factors) if shared else None

    def classifier_examples(self) -> Clips:
        return CausalDSprites(frames=4)


class CausalDSprites(SimpleDSprites):
    """c-dSprites: a larger shape moves more slowly and bounces sooner, and 65% of shapes turn.

    ``rotation`` is the cosine and sine of the orientation, as a share of the shape's own period.
    """

    name, causes = "c-dsprites", ("shape", "size")
    tracks: ClassVar = {"position": 2, "rotation": 2}

    def routine(self, content: Mapping[str, int], rng: np.random.RandomState) -> dict[str, Any]:
        size, period = content["size"], list(TURNS.values())[content["shape"]]
        position = self.path(2 * size, 5 - size // 2, rng)
        turned = (rng.uniform() >= 0.35) * travel(self.frames, 3, rng)
        orientation = (rng.randint(period) + turned) % period
        angle = 2 * np.pi * orientation / period
        rotation = np.stack([np.cos(angle), np.sin(angle)], 1)
        return {"position": position, "orientation": orientation, "rotation": rotation}


class MovingDSprites(Folded):
    """MTC-VAE's Table B.1: a shape of any colour glides along a line or an arc, and back.

    Args:
        official: The official ``.npz`` or ``.hdf5`` file, whose pictures replace the drawn ones.
    """

    name, fps, one_object = "dsprites", 10.0, True
    CONTENT: ClassVar = {"R": 256, "G": 256, "B": 256, "orientation": 40, "shape": 3, "size": 6}
    MOTION: ClassVar = {"x0": 32, "y0": 32, "x1": 32, "y1": 32, "speed": 3, "trajectory": 2}
    MOTION_LABELS = ("trajectory",)
    content_factors: ClassVar = {"shape": tuple(TURNS), "size": tuple("012345")}
    tracks: ClassVar = {"position": 2}

    def __init__(
        self, split: str = "train", *, official: str | Path | None = None, **options: Any
    ) -> None:
        super().__init__(split, **options)
        self.paint = Painter(official)
        if official:
            self.official, self.archive = True, Path(official).expanduser()

    def settle(self, table: dict[str, NDArray[Any]]) -> None:
        dark = np.max([table[channel] for channel in "RGB"], 0) < 96  # it would vanish on black
        for channel in "RGB":
            table[channel][dark] = 255 - table[channel][dark]

    def held_out(self, table: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        heading = np.arctan2(table["y1"] - table["y0"], table["x1"] - table["x0"])
        return {
            "appearance": 6 * table["shape"] + table["size"],
            "motion": np.floor(5 * heading / np.pi).astype(int),  # ten sectors of the compass
        }

    def derive(self, row: Mapping[str, int]) -> dict[str, Any]:
        start, end = (complex(row[f"x{i}"], row[f"y{i}"]) for i in "01")
        steps = max(round(abs(end - start)), 1)
        share = bounce((row["speed"] + 1) * np.arange(self.frames), steps) / steps
        sideways = row["trajectory"] * 4 * BULGE * share * (1 - share)
        point = start + (end - start) * (share + 1j * sideways)
        return {"position": np.stack([point.real, point.imag], 1).round().clip(0, 31) / 15.5 - 1}

    def render(self, content: Mapping[str, Any], motion: Mapping[str, Any]) -> Tensor:
        colour, turns = [content[c] / 255 for c in "RGB"], [content["orientation"]] * self.frames
        return self.paint(colour, content, turns, motion["position"], self.size)
