"""Moving MNIST (Srivastava et al., 2015) as MTC-VAE describes it: one digit, in 14 motions."""

import gzip
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mtclib.data.clips import resize
from mtclib.data.download import public_file
from mtclib.data.synthetic import CLIPS, Folded, bounce

# Eight cross the frame, and six turn back halfway. The paper names only four of its motions.
HEADINGS = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]
MOTIONS = [(way, 31) for way in HEADINGS] + [(way, 16) for way in HEADINGS[:6]]
ROOM = 64 - 28


class MovingMNIST(Folded):
    """Each of MNIST's 10,000 test digits, in black and white, moves one pixel a frame."""

    name, fps, origin, one_object = "moving-mnist", 15.0, "public", True
    CONTENT: ClassVar = {"digit": 10}
    MOTION: ClassVar = {"motion": len(MOTIONS), "x0": 1000, "y0": 1000}
    MOTION_LABELS = ("motion",)
    content_factors: ClassVar = {"digit": tuple("0123456789")}
    tracks: ClassVar = {"position": 2}

    def __init__(
        self,
        split: str = "train",
        *,
        frames: int = 32,
        root: str | Path | None = None,
        **options: Any,
    ) -> None:
        def read(name: str, header: int) -> NDArray[np.uint8]:
            path = public_file("mnist", f"t10k-{name}-ubyte.gz", root)
            return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

        self.root, self.digits = root, read("labels-idx1", 8)
        self.images = read("images-idx3", 16).reshape(-1, 28, 28) > 127
        super().__init__(split, frames=frames, **options)

    def settle(self, table: dict[str, NDArray[Any]]) -> None:
        table |= {"digit": self.digits.astype(int), "image": np.arange(CLIPS)}

    def held_out(self, table: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {"appearance": table["digit"], "motion": table["motion"]}

    def derive(self, row: Mapping[str, int]) -> dict[str, Any]:
        heading, reach = MOTIONS[row["motion"]]
        ends = reach * np.array(heading)  # the start is random, among those that stay in the frame
        start = np.array([row["x0"], row["y0"]]) * (ROOM - abs(ends) + 1) // 1000 - ends.clip(max=0)
        corners = start + bounce(np.arange(self.frames), reach)[:, None] * heading
        return {"position": (corners - ROOM / 2) / 16}

    def render(self, content: Mapping[str, Any], motion: Mapping[str, Any]) -> Tensor:
        corners = np.rint(16 * motion["position"] + ROOM / 2).astype(int)
        video = np.zeros((len(corners), 1, 64, 64), np.float32)
        for frame, (x, y) in zip(video, corners, strict=True):
            frame[0, y : y + 28, x : x + 28] = self.images[content["image"]]
        return resize(torch.from_numpy(video), self.size).repeat(1, 3, 1, 1)
