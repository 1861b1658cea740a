"""Drawn faces that talk, and the mixture of those and filmed ones on which the warp trains."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mtclib.checks import check_count
from mtclib.data.cache import fingerprint
from mtclib.data.clips import SPLITS, Clip, Clips
from mtclib.data.download import public_file, public_names
from mtclib.data.face_art import Face, chatter, scenery
from mtclib.portrait.head import EYES
from mtclib.portrait.warping import fetch, gaussian_window, places, pose_flow, resized
from mtclib.video.read import read_video, to_floats

GRID_TALKERS = 10


def chances(video: Tensor, brief: float = 0.25) -> Tensor:
    """How likely each of a face's frames ``(T, 3, S, S)`` is to be picked for training.

    Blinks are too rare to learn from evenly picked frames. So the share ``brief`` goes to frames
    whose eyes look unlike those both five frames before and five frames after.
    """
    grey, times = resized(video.mean(1, True), 48)[:, 0], torch.arange(len(video))
    around = torch.stack([grey[(times + k).clamp(0, len(video) - 1)] for k in (-5, 0, 5)])
    odd = (grey - around.median(0).values).square() * gaussian_window(48, *EYES, video.device)
    odd = odd.sum((1, 2)).double().square() + 1e-30
    return (1 - brief) / len(video) + brief * odd / odd.sum()


class Faces(Clips):
    """One clip for each drawn person. Its factors are the ``person`` and each frame's ``pose``.

    Args:
        clips: How many. No person is in two splits.
    """

    name, fps, crop, default_size = "faces", 25.0, "face", 128

    def __init__(
        self, split: str = "train", size: int = 128, frames: int = 32, clips: int = 400
    ) -> None:
        super().__init__(split, size, frames)
        check_count("clips", clips)
        self.frames, self.clips = frames, clips

    def __len__(self) -> int:
        return self.clips

    def __getitem__(self, index: int) -> Clip:
        person = len(SPLITS) * range(len(self))[index] + SPLITS.index(self.split)
        poses = chatter(np.random.RandomState(person), self.times())
        return Clip(self.render(person, poses), {"person": person, "pose": poses.numpy()})

    def times(self) -> Tensor:
        """The second at which each frame is drawn."""
        return torch.arange(self.frames) / self.fps

    def render(self, person: int, poses: Tensor) -> Tensor:
        """Draw any person in any poses: float32 ``(T, 3, H, W)``."""
        side = self.size * -(-128 // self.size)  # lashes and teeth need this many pixels
        return resized(Face(person, side).draw(poses), self.size)

    def reenact(self, source: Clip, driver: Clip) -> Tensor | None:
        if "person" not in source.factors or "pose" not in driver.factors:
            return None
        return self.render(source.factors["person"], torch.from_numpy(driver.factors["pose"]))


class Talkers(Faces):
    """For training: drawn faces, and between them excerpts of GRID and of one ``headpose`` clip.

    A training clip's frames are far apart in time. The other splits hold drawn faces alone.

    Args:
        held_out: Leave out the last so many GRID talkers, to choose settings on them.
    """

    name, origin = "talkers", "public"

    def __init__(
        self,
        split: str = "train",
        size: int = 128,
        frames: int = 12,
        clips: int = 1200,
        held_out: int = 0,
        root: str | Path | None = None,
    ) -> None:
        super().__init__(split, size, frames, clips)
        check_count("held_out", held_out, least=0)
        if held_out >= GRID_TALKERS:
            raise ValueError(f"held_out must be below {GRID_TALKERS}, not {held_out}.")
        self.held_out, self.root = held_out, root

    def times(self) -> Tensor:
        return super().times() * (7 if self.split == "train" else 1)

    def _files(self) -> list[Path]:
        names = [("grid", name) for name in public_names("grid")[: GRID_TALKERS - self.held_out]]
        names += [("headpose", name) for name in public_names("headpose")]
        return [public_file(*name, self.root) for name in names]

    def provenance(self, trained: set[str]) -> dict[str, Any]:
        filmed = set(map(fingerprint, self._files())) if self.split == "train" else set()
        return super().provenance(trained | filmed)  # so that a score on them gets a warning

    @cached_property
    def filmed(self) -> list[Tensor]:
        """The GRID talkers' faces, and then that of ``headpose``."""
        return [torch.from_numpy(read_video(file, 192, crop="face")) for file in self._files()]

    @cached_property
    def _chances(self) -> list[Tensor]:
        return [chances(to_floats(video.numpy())) for video in self.filmed]

    def __getitem__(self, index: int) -> Clip:
        index = range(len(self))[index]
        if self.split != "train" or index % 2 == 0:
            return super().__getitem__(index)
        rng = np.random.RandomState(index)
        video = self.filmed[who := rng.randint(len(self.filmed))]
        picked = rng.choice(len(video), self.frames, p=self._chances[who].numpy())
        video = to_floats(video[np.sort(picked)].numpy())
        # The talkers sit still before a blue screen. Cut them out, and move them before others.
        points, restless = places(self.size), max(rng.uniform(-0.3, 1), 0)
        pose = torch.from_numpy(rng.randn(self.frames, 4) * [0.03, 0.03, 0.04, 0.012]).float()
        free = ((1.25 - points[1]) / 0.4).clamp(0, 1)
        video = fetch(video, points + restless * free * pose_flow(pose, points))
        screen = (12 * (video[:, 1:2] - video[:, :1])).clamp(0, 1)
        screen = screen * (8 * (torch.hypot(points[0], 0.6 * points[1]) - 0.42)).clamp(0, 1)
        return Clip(video.lerp(scenery(rng, self.size), screen).clamp(0, 1))
