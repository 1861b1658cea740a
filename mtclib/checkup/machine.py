"""Versions and hardware for a bug report, and nothing that tells whose machine it is."""

import getpass
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import torch

import mtclib
from mtclib.runs.devices import pick_device
from mtclib.runs.speed import native_bfloat16

LIBRARIES = ("numpy", "pillow", "safetensors", "triton", "tensorboard", "av")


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
