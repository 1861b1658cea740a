"""What the synthetic data sets share: MTC-VAE's five folds, and the flow paper's random paths."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from mtclib.checks import check_count
from mtclib.data.clips import Clip, Clips
from mtclib.data.splits import FOLDS, check_fold

CLIPS = 10_000  # of a folded set
SPLIT_SIZES = {"train": 20_000, "val": 1_000, "test": 5_000}  # of the flow paper's sets


class Folded(Clips):
    """10,000 clips, each a row of one fixed table of random classes.

    Args:
        fold: From 0 to 4: which fifth is the ``test`` split. A tenth of the rest is ``val``.
        scenario: What that is a fifth of. ``soft``: the clips. ``appearance`` or ``motion``: the
            classes of :meth:`held_out`, so that training never shows them.
        clips: Keep only the first so many clips of the split.
    """

    CONTENT: ClassVar[dict[str, int]]  # how many classes each column has
    MOTION: ClassVar[dict[str, int]]
    MOTION_LABELS: ClassVar[tuple[str, ...]] = ()  # if the paper labels the motion by only some

    def __init__(
        self,
        split: str = "train",
        size: int = 64,
        frames: int = 20,
        fold: int = 0,
        scenario: str = "soft",
        clips: int = CLIPS,
    ) -> None:
        super().__init__(split, size, frames)
        check_fold(fold, scenario)
        check_count("clips", clips)
        self.frames, self.fold, self.scenario = frames, fold, scenario
        rng, columns = np.random.RandomState(0), self.CONTENT | self.MOTION
        self.table = {name: rng.randint(count, size=CLIPS) for name, count in columns.items()}
        self.settle(self.table)
        self.rows = self.members(split, fold, scenario)[:clips]

    def members(self, split: str, fold: int, scenario: str) -> NDArray[np.int64]:
        """The rows of a split."""
        rows = np.arange(CLIPS)
        key = rows if scenario == "soft" else self.held_out(self.table)[scenario]
        others = np.where(rows // FOLDS % 10 == 9, "val", "train")
        return np.flatnonzero(np.where(key % FOLDS == fold, "test", others) == split)

    def settle(self, table: dict[str, NDArray[Any]]) -> None:
        """Change, in place, the combinations that cannot be drawn."""

    @abstractmethod
    def held_out(self, table: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Each row's class for the ``appearance`` scenario, and for the ``motion`` scenario."""

    def derive(self, row: Mapping[str, int]) -> dict[str, Any]:
        """More factors that follow from a row, such as each frame's position."""
        return {}

    @abstractmethod
    def render(self, content: Mapping[str, Any], motion: Mapping[str, Any]) -> Tensor:
        """Draw any content in any motion: float32 ``(T, 3, H, W)``."""

    def _shared(self, split: str, clips: int, fold: int, scenario: str) -> int:
        return len(set(self.rows) & set(self.members(split, fold, scenario)[:clips]))

    def classifier_examples(self) -> Clips:
        """Every clip, as each is a test clip of some fold."""
        examples = copy.copy(self)
        examples.split, examples.size, examples.rows = "train", 64, np.arange(CLIPS)
        examples.frames = 8 if self.tracks else 16
        return examples

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Clip:
        row = {name: int(column[self.rows[index]]) for name, column in self.table.items()}
        factors = row | self.derive(row)
        return Clip(self.render(factors, factors), factors)

    def reenact(self, source: Clip, driver: Clip) -> Tensor:
        return self.render(source.factors, driver.factors)


def table_factors(clips: Clips) -> tuple[list[str], list[str]]:
    """The classes of the content and of the motion, against which codes are scored."""
    if isinstance(clips, Folded):
        return list(clips.CONTENT), list(clips.MOTION_LABELS or clips.MOTION)
    return list(clips.content_factors), list(clips.motion_factors)


def bounce(value: NDArray[Any], span: int) -> NDArray[Any]:
    """Fold a line into ``0 .. span``, as a ball between two walls does."""
    return np.array(span - abs(value % (2 * span) - span))


def travel(frames: int, speed: int, rng: np.random.RandomState) -> NDArray[np.int64]:
    """Distances from the start. The velocity wanders round a cycle from -speed to speed."""
    phase = rng.randint(4 * speed) + rng.choice([-1, 0, 0, 1], frames).cumsum()
    velocity = bounce(phase, 2 * speed) - speed
    return np.array(velocity.cumsum() - velocity[0])
