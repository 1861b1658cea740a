"""What a call to ``train`` leaves unsaid: from the run's record, then ``init``, then the preset."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mtclib.checks import BuiltIn
from mtclib.data import DATASETS, options_of, which
from mtclib.data.description import Description, open_data
from mtclib.model import Model
from mtclib.nn.optimiser import Optimisation
from mtclib.runs.recipe import SPEED_KEYS, Start, build, class_of, describe, load_matching
from mtclib.runs.saving import class_name, header_of


def _options(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {k.removeprefix("data."): v for k, v in settings.items() if k.startswith("data.")}


class Request:
    """The arguments of :func:`train`, completed. Making one opens the data.

    Args:
        record: The header of the checkpoint that is being resumed, or an empty one.

    Attributes:
        options: The data's options, as ``data.KEY``, that repeat the run on the same data.
    """

    def __init__(
        self,
        model: str | type[Model] | Model,
        data: Any,
        preset: str | None,
        seed: int | None,
        settings: Mapping[str, Any],
        start: Start | None,
        record: Mapping[str, Any],
    ) -> None:
        self.model, self.start = model, start
        self.recipe, self.earlier = record.get("recipe", {}), record.get("request", {})
        self.own = self.earlier.get("settings", {}) | self.recipe
        self.seed = self.recipe.get("seed", 0) if seed is None else seed
        self.preset = preset or (self.earlier.get("preset") if record else "small")
        self.changes = {k: v for k, v in settings.items() if not k.startswith("data.")}

        options = _options(settings)
        asked = options.keys() | _options(self.earlier.get("settings", {}))
        if isinstance(data, str | Path):
            data = self._meant(data, options)
            options = self._unstated(data) | options
        self.data: Description = open_data(data, options, self.earlier.get("splits"))
        kept = (asked if record else options.keys()) - {"size", "root"}
        self.options = {f"data.{key}": value for key, value in options.items() if key in kept}

    def _meant(self, name: str | Path, options: Mapping[str, Any]) -> BuiltIn | Path:
        """A run that began on a built-in data set stays on it, whatever folder appears."""
        if name not in DATASETS or name != self.own.get("data.name"):
            return which(name, options)
        if Path(name).is_dir() and "root" not in options and not isinstance(name, BuiltIn):
            warnings.warn(f"The run resumes on the built-in {name}, not ./{name}.", stacklevel=1)
        return BuiltIn(name)

    def _unstated(self, data: BuiltIn | Path) -> dict[str, Any]:
        """The data's options that follow from the first model, the record and the model's size."""
        kind, found = "folder" if isinstance(data, Path) else data, {}
        instance = isinstance(self.model, Model) and header_of(self.model)
        if first := self.start.header if self.start else instance:
            found["size"] = first["settings"]["size"]
            if kind in ("folder", first["history"].get("data.name")):
                found |= first["preprocessing"]  # another corpus has a crop and a rate of its own
        if kind == self.own.get("data.name"):
            found |= _options(self.own)
            found.pop("official", None)  # a path, of which the recipe only says that there was one
        if "size" in self.changes:
            found["size"] = self.changes["size"]
        return {key: found[key] for key in options_of(data) if key in found}

    def build(self) -> tuple[Model, Optimisation, int, dict[str, Any]]:
        """The model as training first finds it, how to train it, for how long, and its recipe."""
        start, earlier = self.start, self.earlier
        inherited = dict(start.header["settings"]) if start else {}
        same_model = self.recipe.get("model") == class_name(class_of(self.model))
        if same_model and self.preset == earlier.get("preset"):  # another preset states them all
            inherited |= self.own
        preset = self.preset or "small"
        model, optimisation, steps = build(self.model, self.data, preset, self.changes, inherited)
        init = load_matching(model, start.weights) if start else self.recipe.get("init")
        first = start.header if start else header_of(model)
        look = earlier.get("preprocessing") or first["preprocessing"]
        model.fps, model.crop = self.data.fps or look["fps"], self.data.crop or look["crop"]
        return model, optimisation, steps, describe(model, optimisation, self.data, self.seed, init)

    def remembered(self, model: Model, optimisation: Optimisation) -> dict[str, Any]:
        """What the checkpoint keeps of this request, besides the recipe."""
        met = self.start.header["history"] if self.start else self.earlier.get("notes", {})
        notes = self.data.notes(met)
        notes |= {"micro_batch": optimisation.micro_batch} if optimisation.micro_batch else {}
        return dict(self.earlier) | {
            "preset": self.preset,
            "settings": {key: getattr(optimisation, key) for key in SPEED_KEYS} | self.options,
            "notes": notes,
            "preprocessing": header_of(model)["preprocessing"],
        }
