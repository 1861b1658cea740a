"""A call to ``train``, completed from the run that it resumes, then ``init``, then the preset."""

import hashlib
import warnings
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from mtclib.checks import BuiltIn, check_count
from mtclib.data import DATASETS, options_of, which
from mtclib.data.description import open_data
from mtclib.files import located
from mtclib.model import Model
from mtclib.models import MODELS
from mtclib.nn.optimiser import Optimisation
from mtclib.runs.checkpoint import read_checkpoint
from mtclib.runs.devices import Processes
from mtclib.runs.recipe import SPEED_KEYS, build, class_of
from mtclib.runs.saving import class_name, header_of, locate, read_model


class Request:
    """The arguments of :func:`train`, checked and completed. Making one opens the data.

    Attributes:
        clips, held_out: The clips to train on, and those to validate on by default.
        saved_recipe: What the run in the folder must repeat; empty for a new run.
        saved_request: What that run keeps unless this call says otherwise.
        options: The data's options, as ``data.KEY``, that repeat the run on the same data.
    """

    def __init__(
        self,
        model: str | type[Model] | Model,
        data: Any,
        out: str | Path,
        preset: str | None,
        steps: int | None,
        seed: int | None,
        settings: Mapping[str, Any],
        init: str | Path | Model | None,
        processes: Processes,
    ) -> None:
        if seed is not None:
            check_count("seed", seed, least=0)
        if steps is not None:
            check_count("steps", steps)
        self.model, self.steps, self.processes = model, steps, processes
        self.folder, cls = located(out), class_of(model)
        self.start = None if init is None else read_start(init, cls)
        saved = processes.from_leader(lambda: (read_checkpoint(self.folder, cls) or (None, {}))[1])
        self.saved_recipe, self.saved_request = saved.get("recipe", {}), saved.get("request", {})
        self.saved_settings = self.saved_request.get("settings", {}) | self.saved_recipe
        self.seed = self.saved_recipe.get("seed", 0) if seed is None else seed
        self.preset = preset or (self.saved_request.get("preset") if saved else "small")
        self.changes = {k: v for k, v in settings.items() if not k.startswith("data.")}

        options = _options(settings)
        stated = options.keys() | _options(self.saved_request.get("settings", {}))
        if isinstance(data, str | Path):
            data = self._resolve(data, options)
            options = self._inherited_options(data) | options
        self.clips, self.held_out = open_data(data, options, self.saved_request.get("splits"))
        kept = (stated if saved else options.keys()) - {"size", "root"}
        self.options = {f"data.{key}": value for key, value in options.items() if key in kept}

    def _resolve(self, name: str | Path, options: Mapping[str, Any]) -> BuiltIn | Path:
        """A run that began on a built-in data set stays on it, whatever folder appears."""
        if name not in DATASETS or name != self.saved_settings.get("data.name"):
            return which(name, options)
        if Path(name).is_dir() and "root" not in options and not isinstance(name, BuiltIn):
            warnings.warn(f"The run resumes on the built-in {name}, not ./{name}.", stacklevel=1)
        return BuiltIn(name)

    def _inherited_options(self, data: BuiltIn | Path) -> dict[str, Any]:
        """The data's options that follow from the first model, the record and the model's size."""
        kind, found = "folder" if isinstance(data, Path) else data, {}
        instance = isinstance(self.model, Model) and header_of(self.model)
        if first := self.start.header if self.start else instance:
            found["size"] = first["settings"]["size"]
            if kind in ("folder", first["history"].get("data.name")):
                found |= first["preprocessing"]  # another corpus has a crop and a rate of its own
        if kind == self.saved_settings.get("data.name"):
            found |= _options(self.saved_settings)
            found.pop("official", None)  # a path, of which the recipe only says that there was one
        if "size" in self.changes:
            found["size"] = self.changes["size"]
        return {key: found[key] for key in options_of(data) if key in found}

    def build(self) -> tuple[Model, Optimisation, int, dict[str, Any]]:
        """The model as training first finds it, how to train it, for how long, and its recipe.

        The recipe is all that a resumed run must repeat. It names no device and no place on a disk.
        """
        start, saved, clips = self.start, self.saved_request, self.clips
        inherited = dict(start.header["settings"]) if start else {}
        same_model = self.saved_recipe.get("model") == class_name(class_of(self.model))
        if same_model and self.preset == saved.get("preset"):  # another preset states them all
            inherited |= self.saved_settings
        preset = self.preset or "small"
        model, optimisation, steps = build(
            self.model, clips.name, clips.size, preset, self.changes, inherited
        )
        init = load_matching(model, start.weights) if start else self.saved_recipe.get("init")
        first = start.header if start else header_of(model)
        known = saved.get("preprocessing") or first["preprocessing"]
        model.fps = float(clips.fps) if getattr(clips, "fps", None) else known["fps"]
        model.crop = clips.crop or known["crop"]
        recipe = (
            {"model": class_name(type(model)), "seed": self.seed, "init": init}
            | asdict(model.settings)
            | {key: value for key, value in asdict(optimisation).items() if key not in SPEED_KEYS}
            | {f"data.{k}": v for k, v in (clips.describe() | {"clips": len(clips)}).items()}
        )
        return model, optimisation, steps, recipe

    def to_save(self, model: Model, optimisation: Optimisation) -> dict[str, Any]:
        """What the checkpoint keeps of this request, besides the recipe."""
        history = (
            self.start.header["history"] if self.start else self.saved_request.get("notes", {})
        )
        met = history.get("data.splits", {})
        notes = self.clips.provenance({mark for mark, split in met.items() if split == "train"})
        notes |= {"micro_batch": optimisation.micro_batch} if optimisation.micro_batch else {}
        return dict(self.saved_request) | {
            "preset": self.preset,
            "settings": {key: getattr(optimisation, key) for key in SPEED_KEYS} | self.options,
            "notes": notes,
            "preprocessing": header_of(model)["preprocessing"],
        }


def _options(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {k.removeprefix("data."): v for k, v in settings.items() if k.startswith("data.")}


class Start(NamedTuple):
    """The model that ``init`` names, as it is saved. Its class may since have gained layers."""

    weights: dict[str, Tensor]
    header: dict[str, Any]


def read_start(init: str | Path | Model, cls: type[Model]) -> Start:
    """Read ``init``, and refuse it if ``cls`` does not take its settings."""
    if isinstance(init, Model):
        start = Start(init.state_dict(), header_of(init))
    else:
        start = Start(*read_model(locate(init)))
    name, taken = start.header["model"], {field.name for field in fields(cls.Settings)}
    related = issubclass(cls.Settings, MODELS.get(name, Model).Settings)
    if not related or start.header["settings"].keys() - taken:
        raise ValueError(f"init is a {name}, and cannot start a {cls.__name__}.")
    return start


def load_matching(model: Model, weights: dict[str, Tensor]) -> str:
    """Load the layers that match in name and shape, and return their hash. Warn of the rest."""

    def layer(key: str) -> str:
        return key.rpartition(".")[0] or key

    own = model.state_dict()
    reshaped = {layer(k) for k in own.keys() & weights.keys() if own[k].shape != weights[k].shape}
    loaded = [key for key in own if key in weights and layer(key) not in reshaped]
    if not set(loaded) & dict(model.named_parameters()).keys():
        raise ValueError("No layer of init fits a model with these settings.")
    model.load_state_dict({key: weights[key] for key in loaded}, strict=False)
    for keys, what in (
        ([key for key in own if key not in loaded], "are new, and start untrained"),
        ([key for key in weights if key not in own], "of init have no place in this model"),
    ):
        if keys:
            layers = ", ".join(dict.fromkeys(map(layer, keys)))
            warnings.warn(f"These layers {what}: {layers}.", stacklevel=3)
    return hashlib.sha256(b"".join(own[k].cpu().numpy().tobytes() for k in loaded)).hexdigest()[:16]
