"""Blended people who talk, and the mixture of photographs and films on which the warp trains."""

import json
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.checks import check_count
from mtclib.data.cache import fingerprint
from mtclib.data.clips import SPLITS, Clip, Clips
from mtclib.data.download import public_file, public_names
from mtclib.data.expressions import BLENDS, NAMES, blended_people, london_names, london_photograph
from mtclib.data.face_art import POSE, Face, chatter
from mtclib.portrait.head import EYES
from mtclib.portrait.warping import fetch, gaussian_window, places, pose_flow, ramp, resized
from mtclib.video.read import read_video, to_floats

GRID_TALKERS = 10
SMILING = 16  # the first people of the London set, of whom we also have a smile


def london_split(split: str) -> list[str]:
    """The London people of a split. Those who also smile are kept out, by turns."""
    names = london_names()
    return {"val": names[:SMILING:2], "test": names[1:SMILING:2], "train": names[SMILING:]}[split]


@cache
def blend_split(split: str) -> tuple[int, ...]:
    """The blends of a split. A blend is in the last split that one of its photographs is in."""
    rank = {name: i for i, each in enumerate(SPLITS) for name in london_split(each)}
    blends = json.loads(BLENDS.with_suffix(".json").read_text("utf-8"))
    splits = [SPLITS[max(rank[name] for name in blend["photographs"])] for blend in blends]
    return tuple(person for person, each in enumerate(splits) if each == split)


@lru_cache(160)
def face(person: int | str, size: int, root: str | Path | None = None) -> Face:
    """A blend by its number, or a London photograph by its name."""
    if isinstance(person, str):
        return Face(*london_photograph(person, root), size)
    return Face(*blended_people()[person], size)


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


def scenery(rng: np.random.RandomState, size: int) -> Tensor:
    """A backdrop ``(3, size, size)``, between a plain wall and a cluttered room."""

    def blotches(*shape: int) -> Tensor:
        return F.interpolate(torch.tensor(rng.randn(1, *shape)).float(), size, mode="bicubic")[0]

    wall = torch.from_numpy(rng.uniform(0.15, 0.9, (3, 1, 1))).float()
    things = (6 * blotches(1, rng.randint(2, 7), rng.randint(2, 9))).tanh()
    clutter = things + 0.5 * blotches(3, 4, 4) + 0.4 * blotches(1, 32, 32)
    return (wall + rng.uniform(0, 0.17) * clutter).clamp(0, 1)


def moods(rng: np.random.RandomState, poses: Tensor) -> Tensor:
    """Add emotion to a talker's poses: a smile that is held, or expressions that come and go."""
    poses, count, kind = poses.clone(), len(poses), rng.uniform()
    speech = slice(POSE.index("open"), POSE.index("smile"))
    if kind < 0.35:  # the lips bare the teeth, and the jaw hardly moves
        poses[:, POSE.index("open")] *= rng.uniform(0.1, 0.8)
        poses[:, POSE.index("smile")] += rng.uniform(0.4, 1.3)
        bared = np.outer(rng.uniform(-0.6, 1.5, count).clip(0, 1), rng.uniform(0.2, 1.2, 2))
        poses[:, [POSE.index("sneer"), POSE.index("pout")]] += torch.tensor(bared).float()
        poses[:, speech][bared[:, 0] == 0] *= torch.tensor([0, 1, 0, 0])
    elif kind < 0.85:
        strengths = torch.tensor(rng.uniform(-0.7, 1.5, count).clip(0, 1.1)).float()
        poses[range(count), rng.choice(rng.permutation(len(NAMES))[:2], count)] = strengths
        poses[:, speech] *= rng.uniform(0, 0.6)
    return poses


class Faces(Clips):
    """Blended people who talk, blink and nod. The factors are the ``person`` and each ``pose``.

    Args:
        clips: How many. They go through the split's people in turn. No person is in two splits.
    """

    name, version, fps, crop, default_size = "faces", 2, 25.0, "face", 128
    unscored_content = ("person",)

    def __init__(
        self, split: str = "train", size: int = 128, frames: int = 32, clips: int = 400
    ) -> None:
        super().__init__(split, size, frames)
        check_count("clips", clips)
        self.frames, self.clips, self.people = frames, clips, blend_split(split)

    def __len__(self) -> int:
        return self.clips

    def __getitem__(self, index: int) -> Clip:
        index = range(len(self))[index]
        rng = np.random.RandomState(len(SPLITS) * index + SPLITS.index(self.split))
        person = self.people[index % len(self.people)]
        poses = chatter(rng, torch.arange(self.frames) / self.fps)
        return Clip(self.render(person, poses), {"person": person, "pose": poses.numpy()})

    def render(self, person: int, poses: Tensor) -> Tensor:
        """Any of the 52 people in any poses: float32 ``(T, 3, H, W)``."""
        return face(person, self.size).draw(poses)

    def reenact(self, source: Clip, driver: Clip) -> Tensor | None:
        if "person" not in source.factors or "pose" not in driver.factors:
            return None
        return self.render(source.factors["person"], torch.from_numpy(driver.factors["pose"]))


class Talkers(Faces):
    """For training: animated London photographs, and excerpts of GRID and of a ``headpose`` clip.

    A training clip's frames are far apart in time. The other splits are those of ``faces``.

    Args:
        held_out: Leave out the last so many GRID talkers, to choose settings on them.
    """

    name, origin = "talkers", "public"

    def __init__(
        self,
        split: str = "train",
        size: int = 128,
        frames: int = 12,
        clips: int = 2400,
        held_out: int = 0,
        root: str | Path | None = None,
    ) -> None:
        super().__init__(split, size, frames, clips)
        check_count("held_out", held_out, least=0)
        if held_out >= GRID_TALKERS:
            raise ValueError(f"held_out must be below {GRID_TALKERS}, not {held_out}.")
        self.held_out, self.root = held_out, root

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
        if self.split != "train":
            return super().__getitem__(index)
        rng = np.random.RandomState(index := range(len(self))[index])
        video, screen = (self._film if index % 2 else self._photograph)(rng)
        x, y = places(self.size)  # cut the person out, and put them before another backdrop
        screen = screen * ramp(torch.hypot(x, 0.6 * y) - 0.42, 0.125)
        return Clip(video.lerp(scenery(rng, self.size), screen).clamp(0, 1))

    def _photograph(self, rng: np.random.RandomState) -> tuple[Tensor, Tensor]:
        """A clip of a London person, and where it shows the grey wall behind them."""
        person = face(str(rng.choice(london_split("train"))), self.size, self.root)
        person = person.bearded(rng) if rng.uniform() < 0.3 else person
        poses = moods(rng, chatter(rng, 1 + 7 * torch.arange(self.frames) / self.fps))
        video = person.draw(poses, bite=rng.uniform(0.03, 0.11), shade=rng.uniform(0.65, 1.15))
        tint = video[:, :1] - video[:, 2:]
        return video, ramp(video.amin(1, True) - 0.6, 0.15) * ramp(0.07 - tint.abs(), 0.04)

    def _film(self, rng: np.random.RandomState) -> tuple[Tensor, Tensor]:
        """A clip of a filmed talker, who is made to move more, and where it shows blue screen."""
        video = self.filmed[who := rng.randint(len(self.filmed))]
        picked = rng.choice(len(video), self.frames, p=self._chances[who].numpy())
        video = to_floats(video[np.sort(picked)].numpy())
        points, restless = places(self.size), max(rng.uniform(-0.3, 1), 0)
        pose = torch.from_numpy(rng.randn(self.frames, 4) * [0.03, 0.03, 0.04, 0.012]).float()
        free = ramp(1.25 - points[1], 0.4)
        video = fetch(video, points + restless * free * pose_flow(pose, points))
        return video, ramp(video[:, 1:2] - video[:, :1], 1 / 12)
