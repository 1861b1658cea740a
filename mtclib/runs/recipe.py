"""From a preset and changes to it, to a model and its settings of training. Also as TOML files."""

import tomllib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import tomli_w

from mtclib.checks import check_choice
from mtclib.model import Model
from mtclib.models import MODELS
from mtclib.models.presets import preset_settings
from mtclib.nn.optimiser import Optimisation

TRAINING_KEYS = [field.name for field in fields(Optimisation)]
# A resumed run may change these, as it may change its machine.
SPEED_KEYS = ("mixed_precision", "compile", "micro_batch", "validate_every")
RUN_KEYS = ("preset", "steps", "seed")  # beside the settings; they are arguments of ``train``


def class_of(model: str | type[Model] | Model) -> type[Model]:
    """The class that a name or an instance stands for."""
    if isinstance(model, str):
        check_choice("model", model, MODELS)
        return MODELS[model]
    cls = model if isinstance(model, type) else type(model)
    if not issubclass(cls, Model):
        raise ValueError(f"{cls.__name__} is not a subclass of mtclib.Model.")
    return cls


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
    data: str,
    size: int,
    preset: str,
    changes: dict[str, Any],
    inherited: dict[str, Any] | None = None,
) -> tuple[Model, Optimisation, int]:
    """Make the model with the preset's settings, then the ``inherited`` ones, then ``changes``."""
    cls = class_of(model)
    known = {*TRAINING_KEYS, *(field.name for field in fields(cls.Settings))} - {"size"}
    wanted = {key: value for key, value in (inherited or {}).items() if key in known} | changes
    chosen, optimisation, steps = choose(cls, data, size, preset, wanted, None)
    if not isinstance(model, Model):
        model = cls(**chosen)
    elif fixed := sorted(changes.keys() - TRAINING_KEYS):
        raise ValueError(f"A model instance keeps its own {', '.join(fixed)}. Pass its class.")
    return model, optimisation, steps


def read_config(path: str | Path) -> dict[str, Any]:
    """The keys of a TOML file, as ``--set`` spells them. TOML has no null, so write ``"none"``."""
    try:
        config = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f'{path} is not valid TOML: {error}. Write lines like: networks = "compact"'
        ) from error
    if isinstance(config.get("data"), dict):
        config |= {f"data.{key}": value for key, value in config.pop("data").items()}
    return dict(_from_toml(config))


def _from_toml(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_from_toml, value))
    if isinstance(value, dict):
        return {key: _from_toml(item) for key, item in value.items()}
    return None if str(value).lower() in ("none", "null") else value


def config_text(settings: dict[str, Any], model: str, init: bool) -> str:
    """Every setting of a run, for :func:`read_config`, under the command that repeats it."""
    start = " --init THE_SAME_MODEL" * init
    command = f"mtclib train {model} DATA -o NEW_RUN --config THIS_FILE{start}"
    return f"# To repeat this run: {command}\n{tomli_w.dumps(_to_toml(settings))}"


def _to_toml(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_to_toml, value))
    if isinstance(value, dict):
        return {str(key): _to_toml(item) for key, item in value.items()}
    if value is None:
        return "none"
    return value if isinstance(value, int | float) else str(value)
