"""Watching a run: its progress, validation, pictures of swaps, TensorBoard and a callback.

Nothing here changes the weights. The model is in eval mode, and the random generators are restored.
Chapter 14.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from mtclib.data.cache import digest
from mtclib.data.clips import Clips, seeded
from mtclib.files import atomic
from mtclib.model import Model
from mtclib.nn.blocks import inference
from mtclib.runs.run_folder import Run
from mtclib.text import bar
from mtclib.video.sheets import grid, swap_grid
from mtclib.video.write import to_pixels, write_video

PREVIEWS, VALIDATIONS = 5, 20  # in a run
LEAST_INTERVAL = 750  # steps. One validation costs up to 30 of them, and may take 5% of a run.
POINTS = 1000  # of each loss curve in TensorBoard
LINE_SECONDS = 30  # between two lines of progress, where there is no bar

Scores = dict[str, float]
Callback = Callable[[int, Scores, Model], object]


class Watcher:
    """Looks at ``run.model`` between steps. Only the leading process calls more than :meth:`due`.

    Args:
        clips: Those that ``score`` reads, for the pictures.
        score: Maps a model to its scores by name. The one called ``score`` is better when higher.
        every: Steps between validations; 0 for none, and None for a twentieth of a long run.
    """

    def __init__(
        self,
        run: Run,
        clips: Clips,
        score: Callable[[Model], Scores],
        every: int | None,
        callback: Callback | None,
    ) -> None:
        self.run, self.clips, self.score, self.callback = run, clips, score, callback
        self.every = max(-(-run.steps // VALIDATIONS), LEAST_INTERVAL) if every is None else every
        self.split, self.logged = "", len(run.log)
        self.board: Any = None

    def begin(self, split: str) -> None:
        """Start watching, on clips of this split."""
        run, self.split = self.run, split
        self.clips_digest = digest([split, len(self.clips), sorted(self.clips.describe().items())])
        if run.step == run.steps:
            return
        if self.every and split == "train":
            print("Too few validation clips: scores come from training clips.", file=sys.stderr)
        if find_spec("tensorboard"):
            try:
                from torch.utils.tensorboard import SummaryWriter

                # Hide what a killed run logged after its last checkpoint.
                self.board = SummaryWriter(str(run.folder / "tensorboard"), purge_step=run.step + 1)
            except Exception as error:  # often a clash between it and protobuf
                warnings.warn(f"TensorBoard is installed, but fails: {error}", stacklevel=2)

    def due(self) -> bool:
        """Whether this step is validated or previewed. Steps decide that, and never the clock."""
        return self._validates() or self._previews()

    def _validates(self) -> bool:
        step = self.run.step
        return self.every > 0 and (step % self.every == 0 or step == self.run.steps)

    def _previews(self) -> bool:
        return self.run.step * PREVIEWS % self.run.steps < PREVIEWS

    def validate(self, stage: str) -> Scores:
        """If it is time, score the model, and enter the scores in the run."""
        if not self._validates():
            return {}
        run = self.run
        try:
            with seeded(0), inference(run.model):
                scores = self.score(run.model)
        except ValueError as error:
            warnings.warn(f"Training goes on, but cannot validate: {error}", stacklevel=2)
            return {}
        place = {"step": run.step, "stage": stage, "seconds": round(run.seconds, 1)}
        rounded = {name: round(value, 6) for name, value in scores.items()}
        run.validation.append(place | {"split": self.split} | rounded)
        if self._is_best(scores["score"], stage):
            run.best = {"step": run.step, "score": scores["score"], "clips": self.clips_digest}
        return scores

    def _is_best(self, score: float, stage: str) -> bool:
        """Before the last stage, a part of the model is untrained, however well it may swap."""
        run = self.run
        last = [each.name for each in run.model.stages() if each.share][-1]
        if not math.isfinite(score) or (stage != last and run.step < run.steps):
            return False
        # A score on other clips, or in another stage, says nothing against this one.
        rivals = {row["step"] for row in run.validation if row["stage"] == stage}
        comparable = run.best.get("clips") == self.clips_digest and run.best["step"] in rivals
        return not comparable or score >= run.best["score"]

    def report(self, scores: Scores, previews: bool) -> None:
        """After a checkpoint: the pictures, the events and the callback."""
        run, model = self.run, self.run.model
        with seeded(0), inference(model):
            if previews and self._previews():
                swaps = swap_grid(model.reenact, self.videos[:2], self.videos[2:])
                write_video(run.folder / "previews" / f"{run.step:06}.webp", swaps, model.fps)
            picture = self._swaps() if scores else None
            if picture is not None:
                run.write("swaps.png", lambda path: _write_picture(path, picture))
            if self.board:
                self._events(scores, picture)
            if scores and self.callback:
                self.callback(run.step, scores, model)

    @cached_property
    def videos(self) -> list[Tensor]:
        """Two sources and two drivers."""
        return [self.clips.pixels(i * len(self.clips) // 4)[:48] / 255 for i in range(4)]

    def _swaps(self) -> Tensor:
        """Twice: a row of a driver's frames, and under it a source and their swap."""
        rows: list[list[Tensor | None]] = []
        for source, driver in zip(self.videos[:2], self.videos[2:], strict=True):
            swap = self.run.model.reenact(source, driver[:16])
            rows += [[None, *driver[:16:2, None]], [source[:1], *swap[::2, None]]]
        return grid(rows)[0]

    def _events(self, scores: Scores, picture: Tensor | None) -> None:
        run = self.run
        for row in run.log[self.logged :]:
            if row["step"] % -(-run.steps // POINTS) == 0:
                for name in row.keys() - {"step", "stage"}:
                    self.board.add_scalar(f"{row['stage']}/{name}", float(row[name]), row["step"])
        self.logged = len(run.log)
        for name, value in scores.items():
            self.board.add_scalar(f"validation/{name}", value, run.step)
        if picture is not None:
            self.board.add_image("swaps", picture, run.step)
        self.board.flush()

    def close(self) -> None:
        """Finish the event file."""
        if self.board:
            self.board.close()


def _write_picture(path: Path, picture: Tensor) -> None:
    with atomic(path) as draft:
        Image.fromarray(to_pixels(picture)).save(draft, compress_level=1)


class Progress:
    """Shows the step, the loss, the latest validation score and the time left, if ``shown``."""

    def __init__(self, run: Run, shown: bool) -> None:
        look = {"leave": True, "delay": 0, "mininterval": 1} if shown else {"disable": True}
        self.bar = bar(total=run.steps, initial=run.step, unit="step", **look)
        self.run, self.shown, self.first = run, shown, run.step
        self.began = self.printed = time.monotonic()

    def update(self, loss: float) -> None:
        """Count one step. A line follows every half minute, each validation and the last step."""
        run, now = self.run, time.monotonic()
        latest = run.validation[-1] if run.validation else {}
        figures = f"loss {loss:.5g}" + (f", score {latest['score']:.3f}" if latest else "")
        self.bar.set_postfix_str(figures, refresh=False)
        self.bar.update()
        due = now - self.printed > LINE_SECONDS or run.step in (latest.get("step"), run.steps)
        if self.bar.disable and due:
            pace = (now - self.began) / (run.step - self.first)
            left = self.bar.format_interval(pace * (run.steps - run.step))
            self.say(f"step {run.step} of {run.steps}, {figures}, {left} left")
            self.printed = now

    def say(self, line: str) -> None:
        """Print a line. Training outlives a terminal or a pipe that has gone."""
        if self.shown:
            with suppress(OSError):
                self.bar.write(line, file=sys.stderr)
