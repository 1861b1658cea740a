"""Saved models: one safetensors file whose header says how to rebuild the model.

Nothing is unpickled, and a file never imports code. See the reference page on saved models.
"""

import json
import warnings
import zlib
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from mtclib.checks import BuiltIn, check_choice, check_fps
from mtclib.files import atomic
from mtclib.model import Model
from mtclib.models import MODELS
from mtclib.runs.devices import pick_device
from mtclib.video.crop import CROPS

FORMAT = 1
MODEL_FILE, BEST_FILE = "model.safetensors", "best.safetensors"
PRETRAINED = Path(__file__).parents[1] / "pretrained"
HEADER: dict[str, type] = {"model": str, "settings": dict, "preprocessing": dict, "history": dict}
# The entries of a history that are read again. Any other is only shown.
HISTORY: dict[str, type] = {
    "data.splits": dict,
    "data.options": dict,
    "data.name": str,
    "data.split": str,
}
HISTORY |= {"steps": int, "data.clips": int, "data.fold": int}


def upgraded(facts: dict[str, Any]) -> dict[str, Any]:
    """Settings, a history or a recipe of the second release 0.1.0, in today's terms.

    Its warps had no ``lip_gap`` or ``brows``. It alone wrote ``data.rules``, and it kept
    every frame of a corpus at the rate below, which for Tai-Chi was the files' false one.
    """
    stated = {"ckplus": 25.0, "mug": 19.0, "mhad": 30.0, "taichi": 10.0}
    facts, name = dict(facts), facts.get("data.name", "")
    if {"mouth_share", "paint_weight"} <= facts.keys():
        facts = {"lip_gap": False, "brows": False} | facts
    if facts.pop("data.rules", None) and name in stated and facts.get("data.fps") == stated[name]:
        facts["data.fps"] = facts["data.filmed_fps"] = 25.0 if name == "taichi" else stated[name]
    return facts


def _checksum(tensors: dict[str, Tensor]) -> int:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, total)
    return total


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    """Write tensors and a JSON header, atomically."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata = {"mtclib": json.dumps({"format": FORMAT, "checksum": _checksum(plain)} | header)}
    with atomic(path) as draft:
        draft.write_bytes(safetensors.torch.save(plain, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Read what :func:`write_tensors` wrote."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["mtclib"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        version = int(header["format"])
    except (SafetensorError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path} is damaged, or was not saved by mtclib ({error}).") from error
    if version > FORMAT:
        raise ValueError(f"{path} has format {version}; this mtclib reads {FORMAT}. Upgrade it.")
    if "checksum" in header and header["checksum"] != _checksum(tensors):
        raise ValueError(f"{path} is damaged: its weights do not match their checksum.")
    return tensors, header


def halved(module: torch.nn.Module) -> dict[str, Tensor]:
    """A module's weights in half precision, as they are shipped."""
    return {k: v.half() if v.is_floating_point() else v for k, v in module.state_dict().items()}


def class_name(cls: type[Model]) -> str:
    """A model's name if the class is ours, else ``module:Name``."""
    ours = MODELS.get(getattr(cls, "name", "")) is cls
    return cls.name if ours else f"{cls.__module__}:{cls.__qualname__}"


def header_of(model: Model) -> dict[str, Any]:
    """All that a saved model holds besides its weights."""
    return {
        "model": class_name(type(model)),
        "settings": asdict(model.settings),
        "preprocessing": {"fps": model.fps, "crop": model.crop},
        "history": model.history,
    }


def save(model: Model, path: Path, half: bool = False, **more: Any) -> None:
    """Save the weights with the settings, the preprocessing and the training history."""
    write_tensors(path, halved(model) if half else model.state_dict(), header_of(model) | more)


def shipped() -> list[str]:
    """The names of the models that come with the package."""
    names = (path.stem for path in PRETRAINED.glob("*.safetensors"))
    return sorted(name for name in names if not name.startswith("judge-"))


def locate(name: str | Path, best: bool = False) -> Path:
    """The file of a shipped model, of a run folder's last or ``best`` model, or the file itself."""
    path = Path(name).expanduser()
    if name in shipped():
        if isinstance(name, BuiltIn) or not (path / MODEL_FILE).exists():
            path = PRETRAINED / f"{name}.safetensors"
        else:
            warnings.warn(f"Using the run ./{name}, not the shipped model {name}.", stacklevel=1)
    if best and (path / MODEL_FILE).exists() and not (path / BEST_FILE).exists():
        raise FileNotFoundError(f"{name} has no {BEST_FILE}: its last stage was never validated.")
    path = path / (BEST_FILE if best else MODEL_FILE) if path.is_dir() else path
    if not path.is_file():
        raise FileNotFoundError(
            f"{str(name)!r} is not a model file, a run folder that holds {MODEL_FILE}, or a "
            f"shipped model ({', '.join(shipped())})."
        )
    return path


def read_model(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """A saved model's weights and its checked header. Its class is not needed."""
    weights, header = read_tensors(path)
    if not HEADER.keys() <= header.keys():
        raise ValueError(f"{path} is not a saved model. In a run folder, that is {MODEL_FILE}.")
    try:
        _check_kinds(header, HEADER)
        _check_kinds(header["history"], HISTORY)
        check_fps(header["preprocessing"].get("fps"))
        check_choice("crop", header["preprocessing"].get("crop"), CROPS)
    except ValueError as error:
        raise ValueError(f"The metadata of {path} is damaged: {error}") from error
    history = upgraded(header["history"])
    if history.get("data.fps") != header["history"].get("data.fps"):
        header["preprocessing"]["fps"] = history["data.fps"]
    return weights, header | {"history": history, "settings": upgraded(header["settings"])}


def _check_kinds(values: dict[str, Any], kinds: dict[str, type]) -> None:
    for key, kind in kinds.items():
        if key in values and not isinstance(values[key], kind):
            raise ValueError(f"{key} must be of type {kind.__name__}, not {values[key]!r:.40}.")


def load(
    name: str | Path, device: str | torch.device = "cpu", *, cls: type[Model] | None = None
) -> Model:
    """Load a trained model, in eval mode.

    Args:
        name: A shipped model such as ``mtcvae-puppets``, a run folder, or a model file. A run
            folder wins over a shipped model of its name.
        device: ``cpu``, ``cuda`` or ``auto``.
        cls: The class, if it is your own.

    Example:
        >>> load("mtcvae-puppets").settings.chunk
        5
    """
    path = locate(name)
    weights, header = read_model(path)
    cls = cls or MODELS.get(header["model"])
    if cls is None:
        raise ValueError(
            f"{path} holds a {header['model']}, which is not part of mtclib. Name its class with "
            "load(path, cls=...), or with --cls module:Name on the command line."
        )
    if not (isinstance(cls, type) and issubclass(cls, Model)):
        raise ValueError(f"{cls!r} is not a subclass of mtclib.Model.")
    what = "settings"
    try:
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
            model = cls(**header["settings"])
        what = "weights"
        model.load_state_dict(weights)
    except (ValueError, TypeError, RuntimeError, OverflowError) as error:
        cause = " ".join(str(error).split())[:300]
        raise ValueError(f"The {what} in {path} do not fit {cls.__name__}: {cause}") from error
    model.fps, model.crop = header["preprocessing"]["fps"], header["preprocessing"]["crop"]
    model.history = header["history"]
    return model.to(pick_device(device)).eval()


def load_among(
    name: str | Path, device: str | torch.device, classes: Iterable[type[Model]]
) -> Model:
    """Load a model as whichever of ``classes`` it was saved from, or else as one of ours.

    The class may have moved to another module since, as from a notebook to a file.
    """
    saved = read_model(locate(name))[1]["model"]
    alike = [cls for cls in classes if cls.__qualname__ == saved.partition(":")[2]]
    exact = [cls for cls in alike if class_name(cls) == saved]
    return load(name, device, cls=next(iter(exact or alike), None))
