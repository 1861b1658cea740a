"""Six facial expressions, our stand-in for MUG. They are animated photographs, and not film."""

import json
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from mtclib.checks import check_choice
from mtclib.data.clips import SPLITS, Clip, Clips, Swap
from mtclib.data.download import public_file, public_names
from mtclib.data.expression_art import MOVES, Expression, Points, sway, upright
from mtclib.data.splits import check_fold

BLENDS = Path(__file__).with_name("blends.webp")  # with their landmarks in blends.json
COLUMNS = 13  # of faces in that picture
NAMES = tuple(MOVES)
TAKES = {"train": 3, "val": 1, "test": 1}  # of each pair of a person and an expression
SWAY = (0.02, 0.005, 0.005)  # at most: the roll in radians, and the shifts in shares of the side


def london_names() -> list[str]:
    """The people of the London set, by the names of their files."""
    return [name.removesuffix(".tem") for name in public_names("london") if name.endswith(".tem")]


def london_photograph(name: str, root: str | Path | None = None) -> tuple[Image.Image, Points]:
    """One of them, with its landmarks in pixels."""
    marks = np.loadtxt(public_file("london", f"{name}.tem", root), skiprows=1, max_rows=189)
    with Image.open(public_file("london", f"{name}.jpg", root)) as photograph:
        return photograph.convert("RGB"), marks


@cache
def blended_people() -> list[tuple[Image.Image, Points]]:
    """Each blend's whole head, with its landmarks in pixels."""
    faces = json.loads(BLENDS.with_suffix(".json").read_text("utf-8"))
    with Image.open(BLENDS) as sheet:
        side = sheet.width // COLUMNS
        corners = (side * np.array(divmod(i, COLUMNS)[::-1]) for i in range(len(faces)))
        pictures = [sheet.crop((x, y, x + side, y + side)) for x, y in corners]
    return [(p, np.array(face["landmarks"])) for p, face in zip(pictures, faces, strict=True)]


@lru_cache(102)
def _neutral(people: str, person: int, side: int, root: str | Path | None) -> tuple[Tensor, Points]:
    if people == "london":
        return upright(*london_photograph(london_names()[person], root), side)
    return upright(*blended_people()[person], side)


@lru_cache(102 * len(NAMES))
def _expression(
    people: str, person: int, side: int, root: str | Path | None, name: str
) -> Expression:
    return Expression(*_neutral(people, person, side, root), name)


class Expressions(Clips):
    """A face goes from neutral to one expression's apex and back, while the head sways slightly.

    A clip's factors are its ``person``, its ``expression``, and its ``take``, which is the seed
    of the timing and the sway. A pair of a person and an expression lies in one split alone.

    Args:
        people: ``blends`` are 52 faces of nobody, each the average of four photographs of the
            London set. ``london`` are its 102 photographs themselves.
        fold: From 0 to 5: which sixth is the ``test`` split.
        scenario: What that is a sixth of. ``soft``: each person's expressions. ``appearance``: the
            people. ``motion``: the expressions. One more expression of each person is ``val``.
    """

    name, fps = "expressions", 15.0
    content_factors: ClassVar = {"person": tuple(f"blend {i}" for i in range(52))}
    motion_factors: ClassVar = {"expression": NAMES}
    kept_options = (*Clips.kept_options, "people")

    def __init__(
        self,
        split: str = "train",
        size: int = 64,
        frames: int = 20,
        people: str = "blends",
        fold: int = 0,
        scenario: str = "soft",
        root: str | Path | None = None,
    ) -> None:
        super().__init__(split, size, frames)
        check_choice("people", people, ("blends", "london"))
        check_fold(fold, scenario, folds=len(NAMES))
        self.frames, self.people, self.root = frames, people, root
        self.fold, self.scenario = fold, scenario
        if people == "london":
            self.content_factors = {"person": tuple(london_names())}  # type: ignore[misc]
            self.classifier = "expressions-london"
        pairs = [pair for pair in self._pairs() if self._split_of(*pair, fold, scenario) == split]
        self.rows = self._takes(pairs, TAKES[split], SPLITS.index(split))

    def _pairs(self) -> list[tuple[int, int]]:
        return list(product(range(len(self.content_factors["person"])), range(len(NAMES))))

    @staticmethod
    def _split_of(person: int, expression: int, fold: int, scenario: str) -> str:
        held = {"soft": expression - person, "appearance": person, "motion": expression}[scenario]
        if held % len(NAMES) == fold:
            return "test"
        return "val" if (expression - person - fold) % len(NAMES) == 1 else "train"

    @staticmethod
    def _takes(pairs: list[tuple[int, int]], count: int, use: int) -> list[tuple[int, int, int]]:
        """Takes of each pair. No two pairs, and no two uses, share one."""
        return [
            (p, e, 10_000 * (10 * use + k) + 10 * p + e) for k in range(count) for p, e in pairs
        ]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Clip:
        return self.clip(*self.rows[index])

    def clip(self, person: int, expression: int, take: int) -> Clip:
        """Any person in any expression, whichever split the pair is in."""
        rng, time = np.random.RandomState(take), np.linspace(0, 1, self.frames)
        onset, apex, end = rng.uniform((0.0, 0.35, 0.8), (0.2, 0.6, 1.0))
        strengths = np.sin(np.pi / 2 * np.interp(time, (onset, apex, end), (0, 1, 0))) ** 2
        poses = np.outer(np.sin(np.pi * time), rng.uniform(-1, 1, 3) * SWAY)

        finer = -(-128 // self.size)  # teeth and lids need 128 pixels
        face = _expression(self.people, person, finer * self.size, self.root, NAMES[expression])
        video = F.avg_pool2d(sway(face.render(strengths), poses), finer)
        factors = {"person": person, "expression": expression, "take": take}
        return Clip(video.mul_(255).round_().clamp_(0, 255).div_(255), factors)

    def reenact(self, source: Clip, driver: Clip) -> Tensor:
        return self.clip(**driver.factors | {"person": source.factors["person"]}).video

    def swaps(self, count: int, seed: int, any_causes: bool = False) -> Iterator[Swap]:
        """Swaps whose answer is a pair of this split, so on ``test`` one that no model has seen.

        The driver is another person's clip of this split. The source is a new take of another
        expression, so it does not give the answer away.
        """
        rng = np.random.RandomState(seed)
        for _ in range(count):
            person, wanted, _ = self.rows[rng.randint(len(self))]
            drivers = [row for row in self.rows if row[1] == wanted and row[0] != person]
            others = [
                (person, e)
                for e in range(len(NAMES))
                if e != wanted
                and self._split_of(person, e, self.fold, self.scenario) in ("train", self.split)
            ]
            sources = self._takes(others, 1, use=3)
            source, driver = (
                self.clip(*rows[rng.randint(len(rows))]) for rows in (sources, drivers)
            )
            yield Swap(source, driver, self.reenact(source, driver))

    def overlap(self, history: Mapping[str, Any]) -> int:
        return super().overlap(history) * (history.get("data.people") == self.people)

    def _shared(self, split: str, clips: int, fold: int, scenario: str) -> int:
        return sum(self._split_of(p, e, fold, scenario) == split for p, e, _ in self.rows)

    def classifier_examples(self) -> Clips:
        """Every pair, as each is a test pair of some fold, in takes of its own."""
        examples = Expressions(people=self.people, root=self.root)
        examples.rows = self._takes(self._pairs(), 2, use=4)
        return examples
