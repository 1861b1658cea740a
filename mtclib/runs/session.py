"""Around the training loop: opening a run, saving it between steps, and stopping it safely.

Ctrl-C or a scheduler's signal lets the step finish and be saved before the process ends.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from mtclib.data.clips import Clips
from mtclib.data.folder import Folder
from mtclib.files import full_disk_errors
from mtclib.model import Model, Stage
from mtclib.nn.blocks import inference
from mtclib.nn.optimiser import Optimisation, Optimiser
from mtclib.runs.devices import Processes, memory_errors
from mtclib.runs.preflight import check_request
from mtclib.runs.recipe import config_text
from mtclib.runs.request import Request
from mtclib.runs.run_folder import Run
from mtclib.runs.watch import Callback, Progress, Scores, Watcher

CHECKPOINT_SECONDS = 60
DRIVE_SECONDS = 900  # Google Drive keeps each replaced file in its bin, where it still takes room
LESS_MEMORY = (
    "repeat the command with --set micro_batch=N, which takes each batch in parts of N windows. "
    "A smaller size needs a new run folder."
)
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
ECHO_SECONDS = 1.0  # a launcher passes on a signal that the whole group has just received


class Session:
    """A run that is open for training. The loop calls :meth:`after_step`.

    Attributes:
        signals: The requests to stop that this process has received.
        interrupted: Whether any process has received one. The last step is then saved.
    """

    def __init__(
        self,
        run: Run,
        settings: Optimisation,
        processes: Processes,
        watcher: Watcher,
        signals: list[int],
    ) -> None:
        self.run, self.settings, self.processes = run, settings, processes
        self.watcher, self.progress = watcher, Progress(run, processes.leads)
        self.signals, self.interrupted = signals, False
        self.interval = DRIVE_SECONDS if on_google_drive(run.folder) else CHECKPOINT_SECONDS
        self.saved_at = time.monotonic()

    def after_step(self, stage: Stage, batch: Tensor, optimiser: Optimiser, loss: float) -> None:
        """Show the progress, and save a checkpoint if the clock, a validation or a signal asks."""
        late = time.monotonic() - self.saved_at > self.interval
        votes = self.processes.mean({"stop": len(self.signals), "late": late})
        self.interrupted = votes["stop"] > 0
        if any(votes.values()) or self.watcher.due():
            self.processes.from_leader(lambda: self._checkpoint(stage, batch, optimiser))
            self.saved_at = time.monotonic()
        if self.interrupted:
            self.progress.say(f"Saved at step {self.run.step}. The same command resumes.")
        else:
            self.progress.update(loss)

    def _checkpoint(self, stage: Stage, batch: Tensor, optimiser: Optimiser) -> None:
        run = self.run
        with inference(run.model):  # the last step's loss vouches only for the weights before it
            terms = stage.terms(batch[: self.settings.micro_batch])
        if not all(x.isfinite().all() for x in [*terms.values(), *run.model.state_dict().values()]):
            raise run.divergence(f"after step {run.step}")
        scores = self.watcher.validate(stage.name)
        run.optimiser = optimiser.state()
        run.save()
        self.watcher.report(scores, previews=not self.interrupted)


@contextmanager
def open_session(
    request: Request, held_out: Clips, score: Callable[[Model], Scores], callback: Callback | None
) -> Iterator[Session]:
    """Build the model, check that it can train, and lock its folder, from which it may resume.

    Args:
        held_out: The clips to validate on.
        score: Maps a model to its scores on those clips.
    """
    if not (callback is None or callable(callback)):
        raise ValueError(f"callback must be a function of (step, scores, model), not {callback!r}.")
    processes, clips, device = request.processes, request.clips, request.processes.device
    with memory_errors(LESS_MEMORY), full_disk_errors(request.folder), ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        torch.manual_seed(request.seed)
        model, settings, preset_steps, recipe = request.build()
        check_request(model, settings, clips, held_out, processes)

        run = Run(request.folder, model, recipe, request.to_save(model, settings))
        run.restore(processes.from_leader(lambda: stack.enter_context(run.open(clips))))
        run.set_length(request.steps or run.steps or preset_steps)
        watcher = Watcher(run, held_out, score, settings.validate_every, callback)
        stack.enter_context(closing(watcher))
        processes.from_leader(lambda: _begin(request, run, settings, watcher))
        model.to(device).train()

        with deferred_signals() as signals:
            session = Session(run, settings, processes, watcher, signals)
            with closing(session.progress.bar):
                yield session
        if session.interrupted:  # another process got the signal, or our handler let it pass
            raise KeyboardInterrupt
    model.history = processes.from_leader(lambda: model.history)


def _begin(request: Request, run: Run, settings: Optimisation, watcher: Watcher) -> None:
    """Write the run's first files, and say where it starts."""
    run.save()
    clips, device, count = request.clips, request.processes.device, request.processes.size
    every = {"seed": request.seed, "steps": run.steps} | asdict(run.model.settings)
    every |= asdict(settings) | request.options
    config = config_text(every, run.recipe["model"], bool(run.recipe["init"]))
    run.save_inputs(config, clips.splits if isinstance(clips, Folder) else {})
    place = device if count == 1 else f"{count} {device.type} processes"
    print(f"Training on {place}, from step {run.step} to {run.steps}.", file=sys.stderr)
    watcher.begin("train" if watcher.clips is clips else "val")


def on_google_drive(folder: Path) -> bool:
    """Whether a folder is in a mounted Drive. The hidden folder marks its root in any language."""
    return any(
        parent.name in ("MyDrive", "My Drive") or os.path.isdir(parent / ".shortcut-targets-by-id")
        for parent in folder.resolve().parents
    )


@contextmanager
def brief_interrupt() -> Iterator[None]:
    """Have a notebook show one line for an interrupt, in place of its traceback."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["_render_traceback_"] = lambda: ["Interrupted."]  # IPython's hook
        raise


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect signals to stop in a list, and deliver the first on leaving.

    A second Ctrl-C interrupts at once. A signal that was ignored, as under ``nohup``, stays so.
    """
    received, times = list[int](), list[float]()

    def note(number: int, frame: object) -> None:
        received.append(number)
        times.append(time.monotonic())
        if number == signal.SIGINT and times[-1] - times[0] > ECHO_SECONDS:
            raise KeyboardInterrupt

    main = threading.current_thread() is threading.main_thread()  # only it may handle signals
    handled = [s for s in STOPS if main and signal.getsignal(s) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, note) for number in handled}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
