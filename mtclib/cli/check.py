"""``mtclib check``: does every model work on this machine?

The steps run in a second process, so that the check outlives whatever they do. The system kills a
process that outgrows the memory, a driver may crash or hang, and after one bad kernel CUDA refuses
all further work. So the step after a failure gets a new process.
"""

import argparse
import gc
import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import torch
from tqdm import tqdm

from mtclib.checks import DriverWarning, check_choice
from mtclib.cli.commands import model_class, output_file
from mtclib.cli.report import FAILED, OK, SKIPPED, Outcome, Report, hardware, software
from mtclib.cli.trials import NEED_A_RUN, STEPS, Figures, Skipped, Trial, Wrong
from mtclib.model import Model
from mtclib.models import MODELS
from mtclib.runs.devices import memory_errors
from mtclib.text import bar

HUNG = 600.0  # seconds after which a step has failed
LESS_MEMORY = "train with --set micro_batch=N, which takes each batch in parts of N windows."
FRAMES = 8  # of a traceback, the innermost


def check(args: argparse.Namespace) -> None:
    """Try the models on a device, and print the report, even after Ctrl-C."""
    models = {}
    for name in args.model or MODELS:
        if ":" not in name:
            check_choice("model", name, MODELS)
        models[name] = MODELS.get(name) or model_class(name, "--model")
    report = Report(software(), output_file(args.out, ".json"))
    report.save()  # a path that cannot be written is refused now
    with (
        TemporaryDirectory(prefix="mtclib-check-", ignore_cleanup_errors=True) as scratch,
        closing(Worker(Path(scratch, "printed.txt"))) as worker,
    ):
        try:
            opened = worker.take(partial(hardware, args.device), HUNG)
            report.machine |= opened.figures
            report.add("device", "open", opened)
            if opened.status == OK:
                _try_models(models, worker, report, Path(scratch))
            report.finished = True
        finally:
            print(report, flush=True)
    report.save()
    if failures := report.failures():
        raise ValueError(f"The check failed: {failures}.")


def _try_models(
    models: dict[str, type[Model]], worker: "Worker", report: Report, scratch: Path
) -> None:
    device = torch.device(report.machine["device"])
    with bar(list(product(enumerate(models), STEPS)), unit="step") as progress:
        for (number, name), step in progress:
            progress.set_description(f"{name}, {step}")
            if step in NEED_A_RUN and report.results[name]["train"].status != OK:
                outcome = Outcome(SKIPPED, "there is no run to compare with, because train failed")
            else:
                trial = Trial(models[name], device, scratch / str(number))
                outcome = worker.take(partial(STEPS[step], trial), HUNG)
            report.add(name, step, outcome)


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
        warnings.simplefilter("ignore", DriverWarning)  # the trials drive every model with puppets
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


def _serve(pipe: Any, log: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    with log.open("ab") as file, suppress(EOFError, ConnectionError):  # until the parent has gone
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
        while True:
            step = pipe.recv()
            file.truncate(0)
            pipe.send(attempt(step))
            gc.collect()
            torch.cuda.empty_cache()


class Worker:
    """Starts the process when a step needs one. What it prints goes to ``log``."""

    def __init__(self, log: Path) -> None:
        self.log, self.process, self.pipe = log, cast(Any, None), cast(Any, None)

    def take(self, step: Callable[[], Figures], limit: float) -> Outcome:
        """The outcome of a step that can be pickled. It fails if it outlasts ``limit`` seconds."""
        began, outcome = time.monotonic(), Outcome(FAILED, f"It was stopped after {limit:.0f} s.")
        if self.process is None:
            spawn = get_context("spawn")  # CUDA does not survive a fork
            self.pipe, theirs = spawn.Pipe()
            process = spawn.Process(target=_serve, args=(theirs, self.log))
            process.start()
            theirs.close()
            self.process = process
        try:
            self.pipe.send(step)
            if self.pipe.poll(limit):
                outcome = self.pipe.recv()
        except (EOFError, ConnectionError):
            outcome = self._death()
        if outcome.status == FAILED:
            self.close()
        return replace(outcome, seconds=round(time.monotonic() - began, 1))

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
