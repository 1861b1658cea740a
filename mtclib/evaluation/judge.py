"""The judge: a small classifier that names a clip's factors. It alone is trained on labels."""

from typing import Any

import torch
from torch import Tensor, nn

from mtclib.data.clips import resize
from mtclib.model import inference
from mtclib.video.object_crop import cut_out, locate

_TAKEN = frozenset(dir(nn.ModuleDict()))


def _key(label: str) -> str:
    """A module may not be called ``type`` or ``no.``, but a user's label may."""
    return f"label {label.encode().hex()}" if "." in label or label in _TAKEN else label


class Judge(nn.Module):
    """Reads each frame, then pools over time. Classes and tracks are given as name: width."""

    def __init__(self, classes: dict[str, int], tracks: dict[str, int]) -> None:
        super().__init__()
        self.classes, self.tracks = classes, tracks
        self.frame = nn.Sequential(
            *(nn.Conv2d(3, 24, 4, 4), nn.BatchNorm2d(24), nn.ReLU()),
            *(nn.Conv2d(24, 48, 3, 2, 1), nn.BatchNorm2d(48), nn.ReLU()),
            *(nn.Conv2d(48, 64, 3, 2, 1), nn.BatchNorm2d(64), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(1024, 112), nn.ReLU()),
        )
        self.clip = nn.Sequential(nn.Linear(224, 128), nn.ReLU())
        self.heads = nn.ModuleDict(
            {_key(name): nn.Linear(128, count) for name, count in classes.items()}
            | {_key(name): nn.Linear(112, width) for name, width in tracks.items()}
        )

    def features(self, frames: Tensor) -> Tensor:
        """What the judge sees in each of the frames ``(N, 3, H, W)``: ``(N, 112)``."""
        return self.frame(resize(frames, 64).contiguous(memory_format=torch.channels_last))

    def forward(self, videos: Tensor) -> dict[str, Tensor]:
        """Logits ``(B, classes)`` for each factor, and values ``(B, T, width)`` for each track."""
        frames = self.features(videos.flatten(0, 1)).unflatten(0, videos.shape[:2])
        clip = self.clip(torch.cat([frames.mean(1), frames.amax(1)], 1))
        inputs = dict.fromkeys(self.classes, clip) | dict.fromkeys(self.tracks, frames)
        return {name: self.heads[_key(name)](x) for name, x in inputs.items()}

    def read(self, video: Tensor) -> dict[str, Any]:
        """One video's factors, in the form of ``Clip.factors``."""
        return self.read_batch(video[None])[0]

    def read_batch(self, videos: Tensor) -> list[dict[str, Any]]:
        """The factors of each of the videos ``(B, T, 3, H, W)``."""
        with inference(self):
            output = self(videos.to(next(self.parameters()).device))
        columns = {
            name: value.cpu().numpy() if name in self.tracks else value.argmax(1).tolist()
            for name, value in output.items()
        }
        return [{name: column[i] for name, column in columns.items()} for i in range(len(videos))]


class OneObjectJudge(Judge):
    """Finds the one bright object of each frame, and reads the picture around it."""

    def features(self, frames: Tensor) -> Tensor:
        return super().features(cut_out(frames, locate(frames), 64))

    def forward(self, videos: Tensor) -> dict[str, Tensor]:
        output, centre = super().forward(videos), locate(videos.flatten(0, 1))
        # A shape's centre of brightness is near its position; the network corrects the rest.
        output["position"] = 2 * centre.unflatten(0, videos.shape[:2]) + 0.05 * output["position"]
        return output
