"""A user's own model and data set: those of the release's CONTRIBUTING.md. Do not update them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib import Codes, Model
from mtclib.data.clips import SPLITS, Clip, Clips
from mtclib.nn.autoencoders import CompactAutoencoder


class Plain(Model):
    name, window, stride, source_frames, code_sizes = "plain", 8, 1, 8, (16, 4)

    def __init__(self, **settings: int) -> None:
        super().__init__(**settings)
        self.networks = CompactAutoencoder(self.settings.size, sum(self.code_sizes))

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        return {"error": F.mse_loss(self._decode(self._encode(windows, pool=True)), windows)}

    def loss_weights(self, progress: float) -> dict[str, float]:
        return {"error": 1.0}

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        features = self.networks.encode(videos.flatten(0, 1)).unflatten(0, videos.shape[:2])
        z, w = features.split(self.code_sizes, 2)
        return Codes(z[:, : self.source_frames].mean(1) if pool else z, w, videos.shape[1])

    def _decode(self, codes: Codes) -> Tensor:
        z, w = codes.content, codes.motion
        z = z if z.ndim == 3 else z[:, None].expand(-1, codes.frames, -1)
        logits = self.networks.decode(torch.cat([z, w], 2).flatten(0, 1))
        return logits.sigmoid().unflatten(0, w.shape[:2])


class Bars(Clips):
    name, fps = "bars", 10.0
    content_factors = {"colour": ("red", "green", "blue")}  # noqa: RUF012
    motion_factors = {"way": ("left", "right")}  # noqa: RUF012

    def __init__(self, split: str = "train", size: int = 64, frames: int = 16) -> None:
        super().__init__(split, size, frames)
        self.frames = frames

    def __len__(self) -> int:
        return 60

    def __getitem__(self, index: int) -> Clip:
        start = 3 * (range(len(self))[index] // 6) + SPLITS.index(self.split)
        factors = {"colour": index % 3, "way": index % 2, "start": start}
        return Clip(self.draw(**factors), factors)

    def reenact(self, source: Clip, driver: Clip) -> Tensor:
        return self.draw(**driver.factors | {"colour": source.factors["colour"]})

    def draw(self, colour: int, way: int, start: int) -> Tensor:
        video = torch.zeros(self.frames, 3, self.size, self.size)
        for t, frame in enumerate(video):
            frame[colour, :, (start + t * (2 * way - 1)) % self.size] = 1
        return video
