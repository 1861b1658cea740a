"""Names: ``module:Name`` for a reader's own class, and those that always mean one of ours."""

import os
import sys
from importlib import import_module
from typing import Any


class BuiltIn(str):
    """The name of a data set or a shipped model, which no folder of that name replaces."""


def resolve(name: str) -> Any:
    """Import ``module:Name``, also from the current folder. Anything else is a name or a path."""
    module, _, attribute = name.partition(":")
    parts = [*module.split("."), attribute]
    if not all(part.isidentifier() for part in parts) or os.path.exists(name):
        return name
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"Cannot import {name}: {error}.") from error
