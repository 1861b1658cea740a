"""Settings as a TOML file: what ``train --config`` reads, and what every run saves."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

RUN_KEYS = ("preset", "steps", "seed")  # beside the settings; they are arguments of ``train``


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
    return dict(_python(config))


def _python(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_python, value))
    if isinstance(value, dict):
        return {key: _python(item) for key, item in value.items()}
    return None if str(value).lower() in ("none", "null") else value


def config_text(settings: Mapping[str, Any], model: str, init: bool) -> str:
    """Every setting of a run, for :func:`read_config`, under the command that repeats it."""
    start = " --init THE_SAME_MODEL" * init
    command = f"mtclib train {model} DATA -o NEW_RUN --config THIS_FILE{start}"
    lines = (f"{key} = {_toml(value)}\n" for key, value in settings.items())
    return f"# To repeat this run: {command}\n" + "".join(lines)


def _toml(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(str(k))} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, int | float):
        return str(value).lower()  # true, false, inf
    return json.dumps("none" if value is None else str(value), ensure_ascii=False)
