"""Both papers' swaps of a person and an expression, as sheets of frames that the page plays.

There are few enough choices to run the models here. The page is then spared 12 MB of graphs.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

import mtclib
from mtclib.data.expressions import NAMES
from mtclib.video.write import to_pixels

MODELS = ("mtcvae-expressions", "shuffleflow-expressions")
PEOPLE = np.random.RandomState(0).permutation(52)[:10].tolist()  # drawn, and not picked
SHIFT = 2  # a source is its person's true swap for the expression so many places further on


def _write_sheet(path: Path, clips: Tensor) -> None:
    """Clips ``(N, T, 3, H, W)`` as one picture, with a row for each."""
    sheet = clips.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
    Image.fromarray(to_pixels(sheet)).save(path, quality=88)


def write_sheets(folder: Path) -> None:
    """The drivers, test clips of other people. For each person, the truth and each model's swap."""
    data, models = mtclib.dataset("expressions", "test"), list(map(mtclib.load, MODELS))
    others = {row[1]: row for row in data.rows if row[0] not in PEOPLE}
    clips = [data.clip(*others[expression]) for expression in range(len(NAMES))]
    drivers = torch.stack([clip.video for clip in clips])
    _write_sheet(folder / "drivers.webp", drivers)
    for person in PEOPLE:
        truth = torch.stack([data.clip(**c.factors | {"person": person}).video for c in clips])
        swaps = [model.reenact(truth.roll(-SHIFT, 0), drivers) for model in models]
        _write_sheet(folder / f"person-{person}.webp", torch.cat([truth, *swaps]))


def described() -> dict[str, Any]:
    """The sheets' layout, and for each person the expressions in which training showed them."""
    data = mtclib.dataset("expressions", "train")
    people = [
        {
            "name": data.content_factors["person"][person],
            "sheet": f"person-{person}.webp",
            "seen": sorted({NAMES[e] for p, e, _ in data.rows if p == person}),
        }
        for person in PEOPLE
    ]
    layout = {"expressions": NAMES, "videos": ["truth", *MODELS], "shift": SHIFT, "side": data.size}
    return layout | {"people": people, "fps": data.fps}
