"""A run folder. Its checkpoint is the whole state of training, and the other files are views."""

import hashlib
import inspect
import json
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from torch import Tensor

import mtclib
from mtclib.data.clips import Clips
from mtclib.data.description import Signature, changed_clip, signature_of
from mtclib.files import atomic, write_rows
from mtclib.model import Model, Stage
from mtclib.runs.checkpoint import (
    CHECKPOINT,
    CONFIG,
    LOG,
    POSITION,
    SPLIT,
    VALIDATION,
    Checkpoint,
    Rows,
    packed,
    read_checkpoint,
    unpacked,
)
from mtclib.runs.saving import BEST_FILE, MODEL_FILE, save, write_tensors

LOCK, DRAFTS = ".lock", ".draft-" + "[0-9a-f]" * 8
EXTRAS = ("source", "version", "code_changed", "extended_at", "validation", "best", "sketch")


def source_digest(kinds: Iterable[type]) -> str:
    """A hash of the methods of these classes. Unlike classes, methods have a source even
    when they were defined in a notebook."""
    classes = {cls for kind in kinds for cls in kind.__mro__}
    sources = []
    for cls in classes:
        if not cls.__module__.startswith(("torch.", "typing")):
            for _, method in inspect.getmembers(cls, inspect.isfunction):
                with suppress(OSError):
                    if method.__name__ in vars(cls):
                        sources.append(inspect.getsource(method))
    return hashlib.sha256("".join(sorted(sources)).encode()).hexdigest()[:16]


class Run:
    """The state of training, as the folder remembers it.

    Args:
        folder: A new or empty folder, or an earlier run with the same ``recipe``.
        model: Receives the checkpoint's weights, if there is one.
        recipe: Everything that decides the result, other than the number of steps.
        request: What a resumed run starts from besides, and may change: the ``preset``, more
            ``settings``, ``notes`` for the model's history, its ``preprocessing``, and any
            ``splits`` that the data must keep.
    """

    def __init__(
        self, folder: Path, model: Model, recipe: dict[str, Any], request: dict[str, Any]
    ) -> None:
        self.folder, self.model = folder, model
        self.request = json.loads(json.dumps(request, default=str))  # an option may be a Path
        self.recipe = json.loads(json.dumps(recipe))
        self.current_source = source_digest(map(type, model.modules()))
        # The code that took the saved steps.
        self.source, self.version = self.current_source, mtclib.__version__
        self.code_changed: list[int] = []
        self.step = self.steps = self.stage = self.stage_start = self.saved_step = 0
        self.extended_at, self.seconds = 0, 0.0
        self.log: Rows = []
        self.validation: Rows = []
        self.best: dict[str, Any] = {}
        self.sketch: Signature = []
        self.optimiser: dict[str, Tensor] = {}
        self.held_open: set[str] = set()

    # Opening.

    @contextmanager
    def open(self, clips: Clips) -> Iterator[Checkpoint | None]:
        """Keep other trainers out of the folder, and yield its checkpoint if it has one."""
        self.folder.mkdir(parents=True, exist_ok=True)
        visible = [path.name for path in self.folder.iterdir() if not path.name.startswith(".")]
        if visible and CHECKPOINT not in visible:
            raise FileExistsError(
                f"{self.folder} holds other files and no run. Choose a new folder."
            )
        try:
            with FileLock(self.folder / LOCK, timeout=0):
                for draft in [*self.folder.glob(DRAFTS), *self.folder.glob(f"*/{DRAFTS}")]:
                    shutil.rmtree(draft)  # left by a kill
                if checkpoint := read_checkpoint(self.folder, type(self.model)):
                    self._check(checkpoint[1], clips)
                    self.log = unpacked(checkpoint[0].pop("log"))
                self.sketch = self.sketch or signature_of(clips)
                yield checkpoint
        except Timeout as error:
            raise FileExistsError(f"Another process is training in {self.folder}.") from error

    def _check(self, header: dict[str, Any], clips: Clips) -> None:
        old = header["recipe"]
        changes = [
            "its training videos have changed"
            if key == "data.files"
            else f"{key} was {old.get(key)!r}, now {self.recipe.get(key)!r}"
            for key in sorted(old | self.recipe)
            if old.get(key) != self.recipe.get(key)
        ]
        self.sketch = header.get("sketch", [])
        if not changes and (index := changed_clip(clips, self.sketch)) is not None:
            changes = [f"its training clips have changed, among them clip {index}"]
        if changes:
            raise ValueError(
                f"{self.folder} holds a run with other settings: {'; '.join(changes)}. "
                "Restore them to resume it, or choose a new folder. There, "
                f"--init {self.folder} goes on from its weights."
            )
        if header["source"] != self.current_source and header["step"]:
            warnings.warn(
                f"The model's code has changed since {self.folder} was trained.", stacklevel=2
            )

    def restore(self, checkpoint: Checkpoint | None) -> None:
        """Go back to what :meth:`open` found."""
        if checkpoint is None:
            return
        tensors, header = checkpoint

        def part(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        try:
            self.model.load_state_dict(part("model."))
        except RuntimeError as error:
            raise ValueError(
                f"The weights in {self.folder} no longer fit the model's code."
            ) from error
        self.optimiser, self.saved_step = part("optimiser."), header["step"]
        vars(self).update({key: header[key] for key in POSITION + EXTRAS if key in header})

    # Which stage takes which steps.

    def set_length(self, steps: int) -> None:
        """Set the length. A longer run goes back to a stage that ``repeats``, if it is past one."""
        if steps < self.step:
            raise ValueError(f"{self.folder} is already at step {self.step}, past {steps}.")
        if steps > self.steps and self.stage:
            stages = self.model.stages()
            if (first := _first_repeated(stages)) < self.stage:
                self._enter(first)
                self.extended_at = self.step
            names = " and ".join(stage.name for stage in stages[self.stage :])
            print(f"The added steps train: {names}.", file=sys.stderr)
        self.steps = steps

    def enter_stage(self, index: int) -> tuple[int, int]:
        """Go on to a stage, unless the run is in it. Return its first step, and where it ends."""
        if index != self.stage:
            self._enter(index)
        stages = self.model.stages()
        first = _first_repeated(stages) if self.extended_at else 0
        shares = np.cumsum([stage.share * (i >= first) for i, stage in enumerate(stages)])
        length = (self.steps - self.extended_at) * shares[index] / shares[-1]
        return self.stage_start, self.extended_at + int(np.rint(length))

    def _enter(self, stage: int) -> None:
        self.stage, self.stage_start, self.optimiser = stage, self.step, {}

    def record_step(self, stage: str, terms: dict[str, float], seconds: float) -> None:
        """Count a step that has been taken, and enter its loss terms in the log."""
        self.step, self.seconds = self.step + 1, self.seconds + seconds
        rounded = {name: f"{value:.6g}" for name, value in terms.items()}
        self.log.append({"step": self.step, "stage": stage} | rounded)

    def divergence(self, when: str) -> FloatingPointError:
        """The error for a loss that is no longer finite, which says how to go on."""
        return FloatingPointError(
            f"The loss is not finite {when}. The last good weights, of step {self.saved_step}, "
            f"are in {self.folder}. Start a new run from them: --init {self.folder} with a lower "
            "--set learning_rate."
        )

    # Saving.

    def save(self) -> None:
        """Write the checkpoint, which alone decides how a run resumes, and what derives from it."""
        if self.step > self.saved_step:  # until then, the weights are the work of the older code
            if self.saved_step and self.source != self.current_source:
                self.code_changed.append(self.saved_step)
            self.source, self.version = self.current_source, mtclib.__version__
        tensors = {f"model.{k}": v for k, v in self.model.state_dict().items()}
        tensors |= {f"optimiser.{k}": v for k, v in self.optimiser.items()}
        tensors["log"] = packed(self.log)
        header = {key: getattr(self, key) for key in ("recipe", "request", *POSITION, *EXTRAS)}
        write_tensors(self.folder / CHECKPOINT, tensors, header)
        self.model.history, self.saved_step = self._history(), self.step
        for name in [MODEL_FILE] + [BEST_FILE] * (self.best.get("step") == self.step):
            save(self.model, self.folder / name)
        for name, rows in ((LOG, self.log), (VALIDATION, self.validation)):
            if rows:
                self.write(name, partial(write_rows, rows=rows))

    def _history(self) -> dict[str, Any]:
        history = self.recipe | {"steps": self.step, "seconds": round(self.seconds, 1)}
        history |= self.request.get("notes", {})
        history |= {"code.version": self.version, "code.source": self.source}
        history |= {"code.changed": list(self.code_changed)} if self.code_changed else {}
        row = self.validation[-1] if self.validation else {}
        names = [k for k in row if row["step"] == self.step and k not in POSITION]
        return history | {f"validation.{name}": row[name] for name in names}

    def save_inputs(self, config: str, splits: Mapping[str, str]) -> None:
        """Write the settings, and which file went where, as a label table."""

        def write_config(path: Path) -> None:
            with atomic(path) as draft:
                draft.write_text(config, "utf-8", "replace")

        self.write(CONFIG, write_config)
        if rows := [{"file": file, "split": split} for file, split in splits.items()]:
            self.write(SPLIT, partial(write_rows, rows=rows))

    def write(self, name: str, write: Callable[[Path], None]) -> None:
        """Write a file for people to look at. Windows refuses while one of them has it open."""
        try:
            write(self.folder / name)
        except PermissionError:
            if name not in self.held_open:
                warnings.warn(
                    f"{self.folder / name} cannot be written; is it open in another program? "
                    "Nothing is lost. Close it, and the next checkpoint or the same command "
                    "brings it up to date.",
                    stacklevel=2,
                )
            self.held_open.add(name)


def _first_repeated(stages: list[Stage]) -> int:
    return next((i for i, stage in enumerate(stages) if stage.repeats), len(stages))
