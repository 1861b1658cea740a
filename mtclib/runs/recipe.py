"""Turn names and settings into a model, and a description of its run."""

import hashlib
import warnings
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from mtclib.checks import check_choice
from mtclib.data.description import Description
from mtclib.model import Model
from mtclib.models import MODELS
from mtclib.models.presets import preset_settings
from mtclib.nn.optimiser import Optimisation
from mtclib.runs.saving import class_name, header_of, locate, read_model

TRAINING_KEYS = [field.name for field in fields(Optimisation)]
# A resumed run may change these, as it may change its machine.
SPEED_KEYS = ("mixed_precision", "compile", "micro_batch", "validate_every")


class Start(NamedTuple):
    """The model that ``init`` names, as it is saved. Its class may since have gained layers."""

    weights: dict[str, Tensor]
    header: dict[str, Any]


def class_of(model: str | type[Model] | Model) -> type[Model]:
    """The class that a name or an instance stands for."""
    if isinstance(model, str):
        check_choice("model", model, MODELS)
        return MODELS[model]
    cls = model if isinstance(model, type) else type(model)
    if not issubclass(cls, Model):
        raise ValueError(f"{cls.__name__} is not a subclass of mtclib.Model.")
    return cls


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


def choose(
    cls: type[Model],
    data: str,
    size: int,
    preset: str,
    changes: dict[str, Any],
    start: Model | None,
) -> tuple[dict[str, Any], Optimisation, int]:
    """The model's settings, training's, and the steps: the preset's, then ``init``'s, then the
    caller's."""
    for key in changes:
        check_choice("setting", key, TRAINING_KEYS + [f.name for f in fields(cls.Settings)])
    chosen = preset_settings(cls, preset, data, size)
    chosen |= (asdict(start.settings) if start else {"size": size}) | changes
    optimisation = Optimisation(**{key: chosen.pop(key) for key in TRAINING_KEYS if key in chosen})
    steps = chosen.pop("steps")
    return chosen, optimisation, steps


def build(
    model: str | type[Model] | Model,
    data: Any,
    preset: str,
    changes: dict[str, Any],
    inherited: dict[str, Any] | None,
) -> tuple[Model, Optimisation, int]:
    """Make the model with the preset's settings, then the ``inherited`` ones, then ``changes``."""
    cls = class_of(model)
    known = {*TRAINING_KEYS, *(field.name for field in fields(cls.Settings))} - {"size"}
    wanted = {key: value for key, value in (inherited or {}).items() if key in known} | changes
    chosen, optimisation, steps = choose(cls, data.name, data.size, preset, wanted, None)
    if not isinstance(model, Model):
        model = cls(**chosen)
    elif fixed := sorted(changes.keys() - TRAINING_KEYS):
        raise ValueError(f"A model instance keeps its own {', '.join(fixed)}. Pass its class.")
    return model, optimisation, steps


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


def describe(
    model: Model, optimisation: Optimisation, data: Description, seed: int, init: str | None
) -> dict[str, Any]:
    """Everything that a resumed run must repeat. It names no device, and no place on a disk."""
    return (
        {"model": class_name(type(model)), "seed": seed, "init": init}
        | asdict(model.settings)
        | {key: value for key, value in asdict(optimisation).items() if key not in SPEED_KEYS}
        | data.recipe
    )
