"""The trials of ``mtclib check``. Each returns its figures, or raises what went wrong."""

import math
import shutil
import warnings
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from mtclib.data.puppets import Puppets
from mtclib.files import read_rows
from mtclib.model import Model
from mtclib.nn.blocks import full_float32
from mtclib.runs.run_folder import CHECKPOINT, LOG
from mtclib.runs.saving import load
from mtclib.runs.speed import can_compile, native_bfloat16, puppet_batch, stage_seconds, untrained
from mtclib.trainer import backward, train

CPU, PRESETS = torch.device("cpu"), ("small", "paper")
CLIPS, RUN_STEPS = 4, 10  # of a brief run
PAPER_SIZE = 64  # pixels, at which a paper preset is timed
# The most by which each figure may differ from its reference. All but the last are relative.
LIMITS = {"loss": 1e-3, "gradient": 0.05, "first loss": 0.05, "weights": 0.1, "pixel": 0.01}
# The reference is the CPU without oneDNN, so a CPU too is compared with other code.
_plain_kernels = partial(torch.backends.mkldnn.flags, False, allow_tf32=None, fp32_precision=None)

Figures = dict[str, Any]


class Skipped(Exception):
    """The step cannot be tried here, for this reason."""


class Wrong(Exception):
    """The step ran, and its result is wrong."""


@dataclass(frozen=True)
class Trial:
    """A model on a device. Its steps pass their runs on in ``folder``."""

    cls: type[Model]
    device: torch.device
    folder: Path

    @property
    def size(self) -> int:
        return min(self.cls.Settings.SIZES)


def _within(figure: str, difference: float, what: str) -> float:
    if not difference <= LIMITS[figure]:  # also if it is not a number
        raise Wrong(f"{what} by {difference:.2g}, and the limit is {LIMITS[figure]:g}.")
    return difference


def _length(tensors: dict[str, Tensor]) -> float:
    return math.hypot(*(float(tensor.double().norm()) for tensor in tensors.values()))


def _minus(a: dict[str, Tensor], b: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: a[name] - b[name] for name in a}


def _weights(model: Model) -> dict[str, Tensor]:
    return {name: p.detach().cpu() for name, p in model.named_parameters()}


# Loss and gradients.


def one_pass(model: Model) -> dict[str, tuple[dict[str, float], dict[str, Tensor]]]:
    """Each stage's weighted terms and its gradients, on the same batch and noise on any device."""
    found = {}
    with full_float32():
        for stage in model.train().stages():
            batch = puppet_batch(model, stage, max(model.least_batch, 2))
            torch.default_generator.manual_seed(0)
            model.zero_grad()
            terms, weights = backward(stage, batch, 0.5), stage.weights(0.5)
            found[stage.name] = (
                {name: weights[name] * term for name, term in terms.items() if name != "loss"},
                {
                    name: torch.zeros(p.shape) if p.grad is None else p.grad.cpu()
                    for name, p in model.named_parameters()
                },
            )
    return found


def _device_noise(device: torch.device) -> list[int]:
    """The state of a GPU's own random generator."""
    own = device.type in ("cuda", "mps")
    return torch.get_device_module(device).get_rng_state(device).tolist() if own else []


def gradients(trial: Trial) -> Figures:
    """Both presets' loss and gradients agree with the CPU's."""
    losses, slopes = [], []
    for preset in PRESETS:
        model = untrained(trial.cls, preset, trial.size)[0]
        first = {name: value.clone() for name, value in model.state_dict().items()}
        with _plain_kernels():
            expected = one_pass(model)
        model.load_state_dict(first)  # a pass may update running averages
        before = _device_noise(trial.device)
        passed = one_pass(model.to(trial.device))
        for stage, (terms, found) in passed.items():
            (true_terms, true), where = expected[stage], f"At {preset}, in stage {stage},"
            if not math.isfinite(sum(terms.values()) + _length(found)):
                raise Wrong(f"{where} the loss or its gradient is not finite.")
            if _device_noise(trial.device) != before:
                raise Skipped(
                    "the model draws its noise on the device, so the CPU cannot repeat it"
                )
            scale, whole = sum(map(abs, true_terms.values())) or 1, _length(true) or 1
            for name, term in terms.items():
                what = f"{where} the term {name} differs from the CPU's"
                share = abs(term - true_terms[name]) / max(abs(true_terms[name]), scale / 100)
                losses.append(_within("loss", share, what))
            for name, miss in _minus(found, true).items():
                # Some gradients are nothing but rounding, such as a bias's before a normalisation.
                share = float(miss.norm()) / max(float(true[name].norm()), whole / 100)
                what = f"{where} the gradient of {name} differs from the CPU's"
                slopes.append(_within("gradient", share, what))
    return {"loss": max(losses), "gradient": max(slopes)}


# Brief runs.


@cache
def _clips(size: int, frames: int) -> Any:
    return [clip.video for clip in Puppets(size=size, frames=frames, clips=CLIPS)]


def _run(trial: Trial, name: str, **speed: bool) -> Model:
    """Train the ``small`` preset as a reader would, and keep the checkpoint from half way."""
    model, folder = untrained(trial.cls, "small", trial.size)[0], trial.folder / name
    stages = model.stages()
    clips = _clips(trial.size, max(16, *(stage.window or model.window for stage in stages)))
    shares = [stage.share for stage in stages if stage.share]
    steps = max(RUN_STEPS, round(sum(shares) / min(shares)))  # so that every stage gets one

    def keep(step: int, *_: object) -> None:
        if name == "plain" and step == steps // 2:
            (trial.folder / "resumed").mkdir()
            shutil.copy(folder / CHECKPOINT, trial.folder / "resumed")

    settings = {"batch": max(model.least_batch, CLIPS), "validate_every": steps // 2}
    settings |= {"mixed_precision": False, "compile": False} | speed
    options: dict[str, Any] = {"steps": steps, "device": trial.device, "settings": settings}
    options["val"] = [clip[:4] for clip in clips[:2]]  # or the previews would take most of the time
    return train(trial.cls, clips, folder, callback=keep, **options)


def training(trial: Trial) -> Figures:
    """A run in float32 changes the weights, validates and saves."""
    first = _weights(untrained(trial.cls, "small", trial.size)[0])
    model = _run(trial, "plain")
    if not (moved := _length(_minus(_weights(model), first))):
        raise Wrong("Training changed no weight.")
    if "validation.score" not in model.history:
        raise Wrong("Training could not validate.")
    return {"steps": model.history["steps"], "moved": moved}


def resuming(trial: Trial) -> Figures:
    """From its checkpoint of half way, that run ends where it did. A GPU may round otherwise."""
    first = _weights(untrained(trial.cls, "small", trial.size)[0])
    whole = _weights(load(trial.folder / "plain", cls=trial.cls))
    if not (trial.folder / "resumed" / CHECKPOINT).exists():
        raise Wrong("Training left no checkpoint half way.")
    apart = _length(_minus(_weights(_run(trial, "resumed")), whole)) / _length(_minus(whole, first))
    what = "As a share of how far they moved, the resumed weights miss the unbroken run's"
    return {"weights": _within("weights", apart, what)}


def reenacting(trial: Trial) -> Figures:
    """That run's saved model, and an untrained ``paper`` one, draw the CPU's swap."""
    source, driver = _clips(trial.size, 16)[:2]
    models = (
        load(trial.folder / "plain", cls=trial.cls),
        untrained(trial.cls, "paper", trial.size)[0],
    )
    misses = []
    for preset, model in zip(PRESETS, models, strict=True):
        with _plain_kernels():
            expected = model.reenact(source, driver)
        found = torch.stack([*model.to(trial.device).reenact_stream(source, iter(driver))])
        what = f"At {preset}, a pixel of the swap differs from the CPU's"
        misses.append(_within("pixel", float((found - expected).abs().max()), what))
    return {"pixel": max(misses)}


def _need_networks(trial: Trial) -> None:
    if not any(stage.networks for stage in untrained(trial.cls, "small", trial.size)[0].stages()):
        raise Skipped("the model has no network to which it applies")


def _as_plain(trial: Trial, setting: str) -> Figures:
    """A run with this setting finishes, and starts with the plain run's loss."""
    _run(trial, setting, **{setting: True})
    expected, found = (
        float(read_rows(trial.folder / name / LOG)[0]["loss"]) for name in ("plain", setting)
    )
    what = f"With {setting}, the first loss differs from the plain run's"
    return {"first loss": _within("first loss", abs(found - expected) / (abs(expected) or 1), what)}


def mixed_precision(trial: Trial) -> Figures:
    """The same run in bfloat16."""
    _need_networks(trial)
    if not native_bfloat16(trial.device):
        raise Skipped("this device has no native bfloat16, so training stays in float32")
    return _as_plain(trial, "mixed_precision")


@cache
def _why_no_compile(device: torch.device) -> str | None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return None if can_compile(device) else str(caught[-1].message)


def compiling(trial: Trial) -> Figures:
    """The same run under ``torch.compile``.

    A CPU would take over a minute to generate a model's kernels, so there it is only traced.
    """
    _need_networks(trial)
    if reason := _why_no_compile(trial.device):
        raise Skipped(reason)
    with torch.compiler.set_stance(force_backend="aot_eager" if trial.device == CPU else None):
        return _as_plain(trial, "compile")


def paper(trial: Trial) -> Figures:
    """The ``paper`` preset takes steps of each stage with its whole batch, which are measured."""
    if trial.device.type != "cuda":
        raise Skipped("it is measured on CUDA only. mtclib reproduce --dry-run estimates hours")
    size = PAPER_SIZE if PAPER_SIZE in trial.cls.Settings.SIZES else trial.size
    model, settings, steps = untrained(trial.cls, "paper", size)
    stages = [stage for stage in model.to(trial.device).train().stages() if stage.share]
    times, peaks = [], []
    for stage in stages:
        times.append(stage_seconds(model, stage, settings))
        peaks.append(torch.cuda.max_memory_allocated(trial.device))
    seconds = fmean(times, [stage.share for stage in stages])
    return {
        "size": size,
        "batch": settings.batch,
        "step_seconds": seconds,
        "measured_gib": max(peaks) / 2**30,
        "steps": steps,
        "estimated_hours": seconds * steps / 3600,
    }


STEPS = {
    "gradients": gradients,
    "train": training,
    "mixed": mixed_precision,
    "resume": resuming,
    "reenact": reenacting,
    "paper": paper,
    "compile": compiling,
}
NEED_A_RUN = ("mixed", "resume", "reenact", "compile")  # they read what "train" saved
