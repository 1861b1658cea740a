"""Argument checks shared by the whole package. Each error names the cause and the cure."""

import inspect
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import fields
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from numbers import Integral, Real
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin


class DriverWarning(UserWarning):
    """A model cannot follow part of a driver."""


def check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a name that is not among ``choices``."""
    names = list(choices)
    if value not in names:
        close = get_close_matches(str(value), names, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}.")


def check_count(what: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{what} must be a whole number of at least {least}, not {value!r}.")


def check_number(what: str, value: object, positive: bool = False) -> None:
    """Refuse anything but a finite number that is non-negative, or ``positive``."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not 0 <= float(value) < math.inf
        or (positive and value == 0)
    ):
        kind = "above 0" if positive else "of at least 0"
        raise ValueError(f"{what} must be a finite number {kind}, not {value!r}.")


def check_fps(value: float) -> None:
    """Refuse a frame rate that is surely a slip, and would fill the disk or stall a player."""
    check_number("fps", value, positive=True)
    if not 0.01 <= value <= 1000:
        raise ValueError(f"fps must lie between 0.01 and 1000 frames a second, not {value!r}.")


def kind_of(value: Any) -> str:
    """What a wrong argument is, for an error: its type, and an array's dtype and shape."""
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        return f"a {value.dtype} {type(value).__name__} {tuple(value.shape)}"
    return f"a {type(value).__name__}"


def one_of(choices: Iterable[str]) -> Callable[[str, object], None]:
    """A check for ``Annotated[str, ...]``, when the choices are the keys of a table."""
    return partial(check_choice, choices=choices)


Whole = Annotated[int, partial(check_count, least=0)]
Count = Annotated[int, check_count]
Several = Annotated[int, partial(check_count, least=2)]
Weight = Annotated[float, check_number]
Positive = Annotated[float, partial(check_number, positive=True)]


def check_fields(settings: Any) -> None:
    """Check each field of a dataclass against its annotation. A default is always allowed."""
    for field in fields(settings):
        if (value := getattr(settings, field.name)) is not field.default:
            _check(field.name, value, _annotation(type(settings), field.name))


def _annotation(cls: type, name: str) -> Any:
    """A field's type. ``from __future__ import annotations`` leaves it a string to evaluate."""
    owner = next(base for base in cls.__mro__ if name in inspect.get_annotations(base))
    kind = inspect.get_annotations(owner)[name]
    try:
        while isinstance(kind, str):
            kind = eval(kind, vars(sys.modules[owner.__module__]), vars(owner))
    except NameError as error:
        warnings.warn(f"{name} is not checked: {error} at the top of its file.", stacklevel=2)
    return kind


def _check(what: str, value: object, kind: Any) -> None:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType) and arguments[1:] == (type(None),):
        if value is not None:
            _check(what, value, arguments[0])
    elif origin is Annotated:
        for check in filter(callable, arguments[1:]):
            check(what, value)
    elif origin is Literal and all(isinstance(choice, str) for choice in arguments):
        check_choice(what, value, arguments)
    elif kind is bool and not isinstance(value, bool):  # the string "no" would count as true
        raise ValueError(f"{what} must be true or false, not {value!r}.")
    elif kind in (int, float) and not isinstance(value, Real):
        raise ValueError(f"{what} must be a number, not {value!r}.")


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
