"""Weizmann camera clips (Blank et al., 2005), in MoCoGAN's 64-pixel crops.

The files name neither people nor actions, so both are model-labelled. The clips have no stated
licence: publish scores from them, never frames.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mtclib.data.clips import Clip, Clips, Swap, random_window, resize
from mtclib.data.download import public_file
from mtclib.data.splits import check_fold

FOLDERS = {"wave2": 1, "wave1": 0, "jack": 3, "bend": 4}  # in the order of the file numbers
PEOPLE, FOLDS = 9, len(FOLDERS)
RESHOT = {(0, 2), (1, 2), (3, 2), (6, 2)}  # (person, action) filmed in other clothes: left out
WINDOW = 16  # frames of a validation clip, and of a swap


def wall_only(video: Tensor) -> Tensor:
    """Erase the person: blend each row between the first frame's left and right edges."""
    across = torch.linspace(0, 1, video.shape[-1])
    return torch.lerp(video[:1, ..., :1], video[:1, ..., -1:], across).expand_as(video)


@cache
def _frames(strip: Path) -> Tensor:
    """The frames that lie side by side in a picture, as uint8 ``(T, 3, 64, 64)``."""
    with Image.open(strip) as image:
        pixels = torch.from_numpy(np.array(image.convert("RGB")))
    return pixels.view(64, -1, 64, 3).permute(1, 3, 0, 2).contiguous()


class Weizmann(Clips):
    """Nine people doing four actions, with one action of each person held out.

    ``test`` holds those clips. The other clips give their last 16 frames to ``val`` and the rest
    to ``train``.

    Args:
        fold: From 0 to 3. Person ``p`` holds out action ``(p + fold) % 4``.
        frames: Cut each clip to at most this length.
        scenario: ``appearance`` holds out whole people instead: those with ``p % 4 == fold``.
    """

    name, fps, origin = "weizmann", 25.0, "public"
    classifier, classifier_steps = "weizmann", 500
    controls: ClassVar = {"identity": wall_only}
    content_factors: ClassVar = {"identity": tuple(str(p) for p in range(PEOPLE))}
    motion_factors: ClassVar = {"action": tuple(FOLDERS)}

    def __init__(
        self,
        split: str = "train",
        size: int = 64,
        frames: int | None = None,
        root: str | Path | None = None,
        fold: int = 0,
        scenario: str = "soft",
    ) -> None:
        super().__init__(split, size, frames)
        check_fold(fold, scenario, FOLDS, ("soft", "appearance"))
        self.frames, self.root, self.fold, self.scenario = frames, root, fold, scenario
        part = {"train": slice(-WINDOW), "val": slice(-WINDOW, None), "test": slice(None)}[split]
        self.clips = [
            Clip(self._read(person, action)[part][:frames], {"identity": person, "action": action})
            for person in range(PEOPLE)
            for action in range(len(FOLDERS))
            if (person, action) not in RESHOT
            and self._tested(person, action, fold, scenario) == (split == "test")
        ]

    @staticmethod
    def _tested(person: int, action: int, fold: int, scenario: str) -> bool:
        return (action - person if scenario == "soft" else person) % FOLDS == fold

    def _read(self, person: int, action: int) -> Tensor:
        name = f"data/actions/{list(FOLDERS.values())[action]}/{8 * person + 2 * action:08}.jpg"
        return resize(_frames(public_file("weizmann", name, self.root)) / 255, self.size)

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> Clip:
        return self.clips[index]

    def describe(self) -> dict[str, Any]:
        """The usual scenario is left out, so that runs which never named one resume."""
        return {k: v for k, v in super().describe().items() if (k, v) != ("scenario", "soft")}

    def _shared(self, split: str, clips: int, fold: int, scenario: str) -> int:
        if (fold, scenario) != (self.fold, self.scenario):  # the folds share their clips
            keys = ((clip.factors["identity"], clip.factors["action"]) for clip in self)
            seen = (not self._tested(*key, fold, scenario) for key in keys)
            return sum(seen) * (self.split != "val")
        return super()._shared(split, clips, fold, scenario)

    def classifier_examples(self) -> Clips:
        """Every clip, so that the classifier cannot infer the action from the person."""
        folds = [Weizmann("test", root=self.root, fold=fold) for fold in range(FOLDS)]
        folds[0].clips = [clip for fold in folds for clip in fold]
        return folds[0]

    def swaps(self, count: int, seed: int, any_causes: bool = False) -> Iterator[Swap]:
        """On ``test``, ask each person for the action that they never did in training.

        The source is a validation clip of that person, so it shows another action. The driver is
        a window of someone else's test clip. The model has seen neither input, nor the answer.
        With ``appearance``, both are held-out people, in any two different actions.

        Every pair is asked in turn, and an incomplete last round is a random choice of pairs. After
        three whole rounds it takes the first ones, as the recorded runs did: no pair then counts
        for over a third more than another.
        """
        if self.split != "test":
            yield from super().swaps(count, seed)
            return
        pairs = self._pairs()
        rounds, rest = divmod(count, len(pairs))
        last = np.random.RandomState(seed).permutation(len(pairs)) if rounds < 3 else range(rest)
        rng = np.random.RandomState(seed)
        for source, driver in pairs * rounds + [pairs[i] for i in last[:rest]]:
            yield Swap(source, Clip(random_window(driver.video, WINDOW, rng), driver.factors), None)

    def _pairs(self) -> list[tuple[Clip, Clip]]:
        if self.scenario == "appearance":
            return [
                (Clip(source.video[-WINDOW:], source.factors), driver)
                for source in self
                for driver in self
                if all(driver.factors[name] != own for name, own in source.factors.items())
            ]
        return [
            (source, driver)
            for source in Weizmann("val", self.size, root=self.root, fold=self.fold)
            for driver in self
            if driver.factors["identity"] != source.factors["identity"]
            and driver.factors["action"] == (source.factors["identity"] + self.fold) % FOLDS
        ]
