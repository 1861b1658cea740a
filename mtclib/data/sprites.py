"""The Sprites benchmark of Li and Mandt (2018), composited from Liberated Pixel Cup sheets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from mtclib.checks import check_choice
from mtclib.data.clips import Clip, Clips, resize
from mtclib.data.download import public_file
from mtclib.data.lpc import sheet_cells

# For each action: the sheet's rows that face front, left and right, and the eight columns.
CELLS = {
    "walk": ((10, 9, 11), (8, 1, 2, 3, 4, 5, 6, 7)),
    "spellcast": ((2, 1, 3), (0, 1, 2, 3, 4, 5, 4, 6)),
    "slash": ((14, 13, 15), (0, 1, 2, 3, 4, 5, 4, 0)),
}
DIRECTIONS = ("front", "left", "right")
MOTIONS = tuple(f"{action} {way}" for action in CELLS for way in DIRECTIONS)
LAYERS = ("body", "bottomwear", "topwear", "hair")
# The benchmark's 296 test characters; the last 100 of its 1,000 training characters validate.
CHARACTERS = {"train": slice(0, 900), "val": slice(900, 1000), "test": slice(1000, 1296)}


def _cut(sheet: Path) -> Tensor:
    """A sheet's nine clips: RGBA ``(9, 8, 4, 64, 64)`` in [0, 1]."""
    cells = sheet_cells(sheet)
    clips = [cells[row, list(columns)] for rows, columns in CELLS.values() for row in rows]
    return torch.stack(clips).contiguous() / 255


class Sprites(Clips):
    """Nine clips for each character of the split. The eight frames loop if ``frames`` is more.

    Args:
        labelling: The ``benchmark`` counts the way that a character faces as part of its motion.
            The ``flow`` paper counts it as content that affects the motion.
    """

    name, fps, origin, loops = "sprites", 10.0, "public", True
    classifier, classifier_steps = "sprites", 1500  # one serves both labellings
    content_factors: ClassVar = dict.fromkeys(LAYERS, tuple("012345"))
    motion_factors: ClassVar = {"motion": MOTIONS}

    def __init__(
        self,
        split: str = "train",
        size: int = 64,
        frames: int = 8,
        root: str | Path | None = None,
        labelling: str = "benchmark",
    ) -> None:
        super().__init__(split, size, frames)
        check_choice("labelling", labelling, ("benchmark", "flow"))
        if labelling == "flow":
            self.content_factors = self.content_factors | {"direction": DIRECTIONS}  # type: ignore[misc]
            self.motion_factors = {"action": tuple(CELLS)}  # type: ignore[misc]
            self.causes = ("direction",)
        self.frames = frames
        names = [f"{layer}/{i}" for layer in LAYERS for i in range(6)] + ["shoes/1"]
        self.sheets = {n: _cut(public_file("lpc/sprites", f"{n}.png", root)) for n in names}
        self.characters = np.random.RandomState(423).permutation(1296)[CHARACTERS[split]]

    def __len__(self) -> int:
        return len(self.characters) * len(MOTIONS)

    def __getitem__(self, index: int) -> Clip:
        character, motion = divmod(index, len(MOTIONS))
        classes = np.unravel_index(self.characters[character], (6,) * len(LAYERS))
        content = {layer: int(c) for layer, c in zip(LAYERS, classes, strict=True)}
        return Clip(self.render(content, motion), self.relabel(content | {"motion": motion}))

    def render(self, content: Mapping[str, int], motion: int) -> Tensor:
        """Dress any character for any motion: float32 ``(T, 3, H, W)``."""
        video = torch.zeros(8, 3, 64, 64)
        for name in [f"{layer}/{content[layer]}" for layer in LAYERS] + ["shoes/1"]:
            layer = self.sheets[name][motion]
            video.lerp_(layer[:, :3], layer[:, 3:])
        return resize(video[torch.arange(self.frames) % 8], self.size)

    def reenact(self, source: Clip, driver: Clip) -> Tensor | None:
        shared = self.share_causes(source, driver)
        return self.render(source.factors, driver.factors["motion"]) if shared else None

    def relabel(self, factors: dict[str, Any]) -> dict[str, Any]:
        if "direction" not in self.content_factors:
            return factors
        action, direction = divmod(factors["motion"], len(DIRECTIONS))
        return factors | {"action": action, "direction": direction}

    def classifier_examples(self) -> Clips:
        return Sprites()
