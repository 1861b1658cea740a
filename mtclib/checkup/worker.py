"""A process that takes the steps, so that the check outlives whatever they do.

The system kills a process that outgrows the memory, a driver may crash or hang, and after one bad
kernel CUDA refuses all further work. In each case the next step gets a new process.
"""

import gc
import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, cast

import torch
from tqdm import tqdm

from mtclib.checkup.trials import Figures, Skipped, Wrong
from mtclib.portrait.head import TurnWarning
from mtclib.runs.devices import memory_errors, pick_device

OK, SKIPPED, FAILED = "ok", "skipped", "FAILED"
LESS_MEMORY = "train with --set micro_batch=N, which takes each batch in parts of N windows."
FRAMES = 8  # of a traceback, the innermost


@dataclass
class Outcome:
    """How a step ended. ``why`` explains any other status than ``OK``."""

    status: str
    why: str = ""
    figures: Figures = field(default_factory=dict)
    trace: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0


def _trace(error: BaseException) -> list[str]:
    """Where it was raised, by module and not by path."""
    error = error.__cause__ if isinstance(error, MemoryError) and error.__cause__ else error
    return [
        f"{frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ][-FRAMES:]


def attempt(step: Callable[[], Figures]) -> Outcome:
    """Take a step in this process."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", TurnWarning)  # puppets are no faces
        try:
            with memory_errors(LESS_MEMORY):
                outcome = Outcome(OK, figures=step())
        except Skipped as reason:
            outcome = Outcome(SKIPPED, str(reason))
        except Wrong as error:
            outcome = Outcome(FAILED, str(error))
        except Exception as error:
            outcome = Outcome(FAILED, f"{type(error).__name__}: {error}", trace=_trace(error))
    outcome.warnings = list(dict.fromkeys(str(warning.message) for warning in caught))
    return outcome


def _tidy(device: str) -> Figures:
    """See that a kernel still runs, and give back a GPU's memory."""
    if pick_device(device).type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()
    return {}


def _serve(pipe: Any, log: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    with log.open("ab") as file, suppress(EOFError, ConnectionError):  # until the parent has gone
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
        while True:
            step, device = pipe.recv()
            file.truncate(0)
            pipe.send((attempt(step), attempt(partial(_tidy, device)).status == OK))


class Worker:
    """Starts the process when a step needs one. What it prints goes to ``log``."""

    def __init__(self, log: Path) -> None:
        self.log, self.process, self.pipe = log, cast(Any, None), cast(Any, None)

    def take(self, step: Callable[[], Figures], device: str, limit: float) -> Outcome | None:
        """The outcome of a step that can be pickled, or None if it outlasts ``limit`` seconds."""
        began, outcome, usable = time.monotonic(), None, False
        if self.process is None:
            spawn = get_context("spawn")  # CUDA does not survive a fork
            self.pipe, theirs = spawn.Pipe()
            process = spawn.Process(target=_serve, args=(theirs, self.log))
            process.start()
            theirs.close()
            self.process = process
        try:
            self.pipe.send((step, device))
            if self.pipe.poll(limit):
                outcome, usable = self.pipe.recv()
        except (EOFError, ConnectionError):
            outcome = self._death()
        if not usable:
            self.close()
        return outcome and replace(outcome, seconds=round(time.monotonic() - began, 1))

    def _death(self) -> Outcome:
        self.process.join(10)
        code = self.process.exitcode or 0
        why = f"The process ended, with {f'signal {-code}' if code < 0 else f'status {code}'}."
        why += " That is how the system ends one that outgrows the memory." * (code == -9)
        printed = self.log.read_text("utf-8", "replace") if self.log.exists() else ""
        return Outcome(FAILED, why, trace=printed.splitlines()[-FRAMES:])

    def close(self) -> None:
        """End the process, whatever it is doing."""
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.process = None
