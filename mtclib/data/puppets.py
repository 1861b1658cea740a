"""Puppets, the book's running example: 1,728 jointed characters and six actions (chapter 1)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mtclib.checks import check_count
from mtclib.data import puppet_art as art
from mtclib.data.clips import Clip, Clips
from mtclib.data.splits import FOLDS, SCENARIOS, check_fold

CHARACTERS = {"train": slice(0, 1328), "val": slice(1328, 1528), "test": slice(1528, 1728)}
BLEND = 5  # frames that one action takes to turn into the next


class Puppets(Clips):
    """One clip for each character of the split. No character is in two splits.

    A clip's factors are its five content classes, its first ``action``, all its ``actions``, and
    the ``pose`` of each frame. The phase and the speed (12 to 24 frames a cycle) are continuous.

    Args:
        actions: How many actions a clip blends through. With one, nothing tells a model that
            the action is not part of the character (chapter 5).
        clips: Keep only the first so many clips of the split.
        scenario: ``appearance`` or ``motion`` keeps every fifth shirt or action, from number
            ``fold`` on, out of ``train`` and ``val``. The ``test`` split then has only those.
            With ``habits``, a shirt always comes with the same actions, but only in ``train``.
    """

    name, fps, classifier_steps = "puppets", 15.0, 1500
    content_factors: ClassVar = {
        "skin": tuple(art.SKINS),
        "shirt": tuple(art.CLOTHS),
        "trousers": tuple(art.CLOTHS),
        "hat": art.HATS,
        "build": art.BUILDS,
    }
    motion_factors: ClassVar = {"action": art.ACTIONS}
    tracks: ClassVar = {"pose": art.POSE_WIDTH}

    def __init__(
        self,
        split: str = "train",
        size: int = 64,
        frames: int = 48,
        actions: int = 3,
        clips: int = 1328,
        fold: int = 0,
        scenario: str = "soft",
    ) -> None:
        super().__init__(split, size, frames)
        check_count("actions", actions)
        check_count("clips", clips)
        check_fold(fold, scenario, scenarios=(*SCENARIOS, "habits"))
        self.frames, self.actions, self.fold, self.scenario = frames, actions, fold, scenario

        def allowed(classes: NDArray[np.int64], held: str) -> NDArray[np.bool_]:
            return (scenario != held) | ((classes % FOLDS == fold) == (split == "test"))

        self.repertoire = np.flatnonzero(allowed(np.arange(len(art.ACTIONS)), "motion"))
        if scenario == "motion" and split == "test":
            self.actions = min(actions, len(self.repertoire))
        elif actions > len(self.repertoire):
            raise ValueError(f"actions must be at most {len(self.repertoire)}, not {actions}.")
        # RandomState, unlike Generator, gives the same stream in every NumPy release.
        characters = np.random.RandomState(0).permutation(1728)[CHARACTERS[split]]
        self.characters = characters[allowed(self._classes(characters)[1], "appearance")][:clips]

    def _classes(self, characters: Any) -> tuple[Any, ...]:
        return np.unravel_index(characters, [len(c) for c in self.content_factors.values()])

    def __len__(self) -> int:
        return len(self.characters)

    def __getitem__(self, index: int) -> Clip:
        character = self.characters[index]
        classes = self._classes(character)
        content = {name: int(c) for name, c in zip(self.content_factors, classes, strict=True)}
        rng = np.random.RandomState(character)
        if (self.scenario, self.split) == ("habits", "train"):
            habits = np.roll(self.repertoire, -content["shirt"])[: self.actions]
            actions, poses = self._perform(habits, rng)
        else:
            actions, poses = self.routine(rng)
        motion = {"action": actions[0], "actions": actions, "pose": poses}
        return Clip(self.render(content, poses), content | motion)

    def routine(self, rng: np.random.RandomState) -> tuple[list[int], NDArray[np.float64]]:
        """Draw a sequence of actions, and return it with the pose of each frame."""
        return self._perform(self.repertoire, rng)

    def _perform(
        self, repertoire: NDArray[np.int64], rng: np.random.RandomState
    ) -> tuple[list[int], NDArray[np.float64]]:
        actions = rng.permutation(repertoire)[: self.actions].tolist()
        time = np.arange(self.frames)
        phase = 2 * np.pi * (rng.uniform() + time / rng.uniform(12, 24))
        poses = art.pose(art.ACTIONS[actions[0]], phase)
        for i, action in enumerate(actions[1:], 1):
            share = ((time + 1 - i * self.frames / self.actions) / BLEND).clip(0, 1)[:, None]
            poses = poses + share * (art.pose(art.ACTIONS[action], phase) - poses)
        return actions, poses

    def render(self, content: Mapping[str, int], poses: NDArray[np.float64]) -> Tensor:
        """Draw any character in any poses: float32 ``(T, 3, H, W)``."""
        return torch.from_numpy(art.draw(content, poses, self.size)) / 255

    def reenact(self, source: Clip, driver: Clip) -> Tensor:
        return self.render(source.factors, driver.factors["pose"])

    def classifier_examples(self) -> Clips:
        return Puppets(frames=16, actions=1)

    def for_scoring(self) -> "Puppets":
        if self.actions == 1:
            return self
        return Puppets(self.split, self.size, 16, 1, len(self), self.fold, self.scenario)
