"""Which steps are taken, in what order, and which give way when time runs out."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from mtclib.checkup import cost, trials
from mtclib.checkup.machine import hardware, software
from mtclib.checkup.report import Report
from mtclib.checkup.trials import Figures, Trial
from mtclib.checkup.worker import FAILED, OK, SKIPPED, Outcome, Worker
from mtclib.model import Model
from mtclib.text import bar

SECONDS = 280.0  # after which no optional step goes on. With start and end, that is five minutes.
HUNG = 600.0  # seconds after which any other step has failed
LATE = "the five minutes ran out. --model NAME gives them all to one model"


class Job(NamedTuple):
    model: str
    step: str
    work: Callable[[], Figures]
    needs_run: bool = False  # it reads what the step "train" saved
    optional: bool = False


def jobs(models: Mapping[str, type[Model]], device: torch.device, folder: Path) -> Iterator[Job]:
    """The quick steps of every model come first, and compiling, the slowest, comes last."""
    each = {
        name: Trial(cls, device, folder / str(i)) for i, (name, cls) in enumerate(models.items())
    }
    for name, trial in each.items():
        yield Job(name, "gradients", partial(trials.gradients, trial))
        yield Job(name, "train", partial(trials.training, trial))
        yield Job(name, "mixed", partial(trials.mixed_precision, trial), needs_run=True)
        yield Job(name, "resume", partial(trials.resuming, trial), needs_run=True)
        yield Job(name, "reenact", partial(trials.reenacting, trial), needs_run=True)
    for name, trial in each.items():
        yield Job(name, "paper", partial(cost.paper, trial, device.type == "cuda"), optional=True)
    first, *others = each
    traced = others if device.type == "cpu" else []
    for name in [*traced, first] if traced else each:
        work = partial(trials.compiling, each[name], name in traced)
        yield Job(name, "compile", work, needs_run=True, optional=True)


def _take(job: Job, worker: Worker, report: Report, left: float) -> Outcome:
    if job.needs_run and report.results[job.model]["train"].status != OK:
        return Outcome(SKIPPED, "there is no run to compare with, because train failed")
    device = report.machine.get("device", "cpu")
    if job.optional:
        return (worker.take(job.work, device, left) if left > 0 else None) or Outcome(SKIPPED, LATE)
    hung = Outcome(FAILED, f"It was stopped after {HUNG:.0f} s.")
    return worker.take(job.work, device, HUNG) or hung


def check(models: Mapping[str, type[Model]], device: str, out: Path | None = None) -> Report:
    """Try the models on a device, and print the report, even after Ctrl-C.

    ``out`` gets it as JSON after every step.
    """
    began, report = time.monotonic(), Report(software())

    def save() -> None:
        report.seconds = round(time.monotonic() - began, 1)
        if out:
            report.write(out)

    def take(job: Job) -> Outcome:
        outcome = _take(job, worker, report, began + SECONDS - time.monotonic())
        report.add(job.model, job.step, outcome)
        save()
        return outcome

    save()  # a path that cannot be written is refused now
    with (
        TemporaryDirectory(prefix="mtclib-check-", ignore_cleanup_errors=True) as scratch,
        closing(Worker(Path(scratch, "printed.txt"))) as worker,
    ):
        try:
            if (opened := take(Job("device", "open", partial(hardware, device)))).status == OK:
                report.machine |= opened.figures
                todo = list(jobs(models, torch.device(report.machine["device"]), Path(scratch)))
                with bar(todo, unit="step") as progress:
                    for job in progress:
                        progress.set_description(f"{job.model}, {job.step}")
                        take(job)
            report.finished = True
        finally:
            print(report, flush=True)
        save()
    return report
