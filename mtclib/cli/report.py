"""The report of ``mtclib check``, as text and as JSON, fit to paste into a bug report.

It gives versions and hardware, and nothing that tells whose machine it is.
"""

import getpass
import json
import os
import platform
import re
import sys
import tempfile
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import torch

import mtclib
from mtclib.cli.trials import LIMITS, Figures
from mtclib.files import atomic
from mtclib.runs.devices import pick_device
from mtclib.runs.speed import native_bfloat16
from mtclib.text import aligned

OK, SKIPPED, FAILED = "ok", "skipped", "FAILED"
WIDTH, LONGEST = 88, 1000  # characters of a line, and of a message
SCALE = (
    "To save time, all steps but paper use the model's smallest size and a few windows of puppets, "
    "and the runs take about ten steps of the small preset."
)
ON_A_CPU = (
    "The device is the CPU, so its usual kernels are compared with its plainer ones, and compile "
    "traces a model without generating kernels for it."
)
COSTS = (
    "Memory is the peak of torch's tensors. CUDA's own comes on top. The run's time is an "
    "estimate: its steps times one step, without compile, reading clips or validation."
)
LIBRARIES = ("numpy", "pillow", "safetensors", "triton", "tensorboard", "av")


@dataclass
class Outcome:
    """How a step ended. ``why`` explains any other status than ``OK``."""

    status: str
    why: str = ""
    figures: Figures = field(default_factory=dict)
    trace: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0


def _cost(figures: Figures) -> dict[str, Any]:
    return {
        "pixels": figures["size"],
        "batch": figures["batch"],
        "a step": f"{1000 * figures['step_seconds']:,.0f} ms",
        "peak memory": f"{figures['measured_gib']:.2f} GiB",
        "steps": f"{figures['steps']:,}",
        "the run": f"~{figures['estimated_hours']:,.1f} h",
    }


def _wrapped(lines: list[str]) -> str:
    return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in lines)


class Report:
    """``results[model][step]``. Opening the device counts as the step ``open`` of ``device``.

    Args:
        machine: Versions and hardware, by name.
        path: A file that gets the report as JSON after every step.
    """

    def __init__(self, machine: dict[str, Any], path: Path | None = None) -> None:
        self.machine, self.path = machine, path
        self.results: dict[str, dict[str, Outcome]] = {}
        self.began, self.finished = time.monotonic(), False

    def add(self, model: str, step: str, outcome: Outcome) -> None:
        """Enter an outcome, without what it says about the user."""

        def clean(text: str) -> str:
            return " ".join(anonymous(text).split())[:LONGEST]

        self.results.setdefault(model, {})[step] = replace(
            outcome,
            why=clean(outcome.why),
            trace=list(map(clean, outcome.trace)),
            warnings=list(map(clean, outcome.warnings)),
        )
        self.save()

    def having(self, *statuses: str) -> list[tuple[str, str, Outcome]]:
        """Each model, step and outcome that has one of these statuses."""
        found = ((m, step, o) for m, steps in self.results.items() for step, o in steps.items())
        return [entry for entry in found if entry[2].status in statuses]

    def failures(self) -> str:
        """The failed steps of each model, or nothing."""
        steps = defaultdict(list)
        for model, step, _ in self.having(FAILED):
            steps[model].append(step)
        return "; ".join(f"{model} ({', '.join(names)})" for model, names in steps.items())

    def save(self) -> None:
        """Write the JSON file, if there is one."""
        content = {
            "passed": self.finished and not self.failures(),
            "limits": LIMITS,
            "scale": SCALE,
            "machine": self.machine,
            "results": self.results,
            "seconds": round(time.monotonic() - self.began, 1),
            "finished": self.finished,
        }
        if self.path:
            with atomic(self.path) as draft:
                draft.write_text(json.dumps(content, indent=1, default=asdict) + "\n", "utf-8")

    def _steps(self) -> list[str]:
        rows = {
            model: {step: o.status for step, o in steps.items()}
            for model, steps in self.results.items()
            if model != "device"
        }
        return [aligned(rows)] if rows else []

    def _costs(self) -> list[str]:
        costs = {model: _cost(o.figures) for model, step, o in self.having(OK) if step == "paper"}
        return [f"The paper presets:\n{aligned(costs)}", _wrapped([COSTS])] if costs else []

    def _notes(self) -> list[str]:
        """Each remark once, with the steps and the models that it concerns."""
        models, steps = defaultdict(list), defaultdict(list)
        for model, step, outcome in self.having(OK, SKIPPED, FAILED):
            for warning in outcome.warnings:
                models["Warning in", warning, step].append(model)
            if outcome.status == SKIPPED:
                models["Skipped", outcome.why, step].append(model)
        for (kind, text, step), who in models.items():
            steps[kind, ", ".join(who), text].append(step)
        lines = [f"{kind} {', '.join(s)} ({who}): {text}" for (kind, who, text), s in steps.items()]
        if self._steps():
            lines = [SCALE] + [ON_A_CPU] * (self.machine["device"] == "cpu") + lines
        return [_wrapped(lines)] if lines else []

    def __str__(self) -> str:
        parts = ["\n".join(f"{key:<11} {value}" for key, value in self.machine.items())]
        parts += self._steps() + self._notes() + self._costs()
        for model, step, outcome in self.having(FAILED):
            trace = "".join(f"\n    {line}" for line in outcome.trace)
            parts.append(_wrapped([f"{FAILED}: {model}, {step}. {outcome.why}"]) + trace)
        ok, skipped, failed = (len(self.having(status)) for status in (OK, SKIPPED, FAILED))
        ending = "" if self.finished else " The check did not finish."
        counts = f"{ok} passed, {skipped} skipped and {failed} failed"
        return "\n\n".join([*parts, f"{counts}, in {time.monotonic() - self.began:.0f} s.{ending}"])


def _version(library: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    return None


def _processor() -> str:
    with suppress(OSError):  # on Linux, platform.processor() does not know
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8")):
            return found[1]
    return platform.processor() or platform.machine()


def software() -> dict[str, Any]:
    """What can be told without touching a device."""
    gpu_build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "no CUDA"
    return {
        "mtclib": mtclib.__version__,
        "python": platform.python_version(),
        "torch": f"{torch.__version__} ({gpu_build})",
        "libraries": ", ".join(f"{name} {v}" for name in LIBRARIES if (v := _version(name))),
        "system": platform.platform(),
        "processor": f"{_processor()}, {torch.backends.cpu.get_cpu_capability()}",
        "threads": f"{torch.get_num_threads()} of {os.cpu_count()}",
        "memory": f"{psutil.virtual_memory().total / 2**30:.1f} GiB",
    }


def hardware(name: str) -> dict[str, Any]:
    """Resolve a device's name as training does, and describe the device."""
    device = pick_device(name)
    facts = {"device": str(device), "bfloat16": "native" if native_bfloat16(device) else "no"}
    if device.type == "cuda":
        card, (free, total) = (
            torch.cuda.get_device_properties(device),
            torch.cuda.mem_get_info(device),
        )
        facts["gpu"] = f"{card.name}, compute capability {card.major}.{card.minor}"
        facts["gpu memory"] = f"{total / 2**30:.1f} GiB, of which {free / 2**30:.1f} are free"
        facts["cudnn"] = str(torch.backends.cudnn.version())
    return facts


def anonymous(text: str) -> str:
    """An error's text without the user's folders, the user's name or the machine's."""
    folders: list[tuple[Callable[[], object], str]] = [
        (lambda: Path(mtclib.__file__).parent, "mtclib"),
        (lambda: sys.prefix, "<python>"),
        (tempfile.gettempdir, "<temp>"),
        (Path.cwd, "<here>"),
        (Path.home, "<home>"),
    ]
    names = [
        (getpass.getuser, "<user>"),
        (lambda: Path.home().name, "<user>"),
        (platform.node, "<host>"),
    ]
    private = {}
    for find, mark in [*folders, *names]:
        with suppress(OSError, KeyError, RuntimeError, ImportError):  # a container may have none
            private[str(find()).rstrip("\\/:")] = mark
    for secret in sorted(filter(None, private), key=len, reverse=True):
        # Windows spells a path with either slash, doubled or not, and in any case.
        pattern = r"[\\/]+".join(map(re.escape, re.split(r"[\\/]", secret)))
        text = re.sub(rf"(?<![^\W_])(?<!<){pattern}(?![^\W_])", private[secret], text, flags=re.I)
    return text
