"""The book's diagrams. Each is a function, in any file of this folder, that draws on a canvas.

``python -m tools.diagrams`` draws them into the SVG files that the package ships.
"""

import pkgutil
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from mtclib.book.figures.display import diagram_file
from mtclib.book.figures.plots import CONTENT, GREY, LOSS, MOTION, PINK
from tools.diagrams.canvas import INK, PAPER, SMALL, Canvas, Shape, around

__all__ = [
    "CONTENT",
    "GREY",
    "INK",
    "LOSS",
    "MOTION",
    "PAPER",
    "PINK",
    "SMALL",
    "Canvas",
    "Shape",
    "around",
    "draw",
    "drawing",
    "names",
]

Painter = Callable[..., None]
_DRAWINGS: dict[str, tuple[Painter, tuple[Any, ...], float, float, str]] = {}


def drawing(
    alt: str, height: float, width: float = 440, values: Sequence[Any] = ()
) -> Callable[[Painter], Painter]:
    """Make a function a diagram. Its name, with hyphens for underscores, is the diagram's.

    For a slider, give ``values``: the function then draws one file for each, its second argument.
    """

    def register(paint: Painter) -> Painter:
        for arguments in [(value,) for value in values] or [()]:
            name = diagram_file(paint.__name__.replace("_", "-"), *arguments).stem
            if name in _DRAWINGS:
                raise ValueError(f"{_DRAWINGS[name][0].__module__} already has a diagram {name!r}.")
            _DRAWINGS[name] = paint, arguments, width, height, alt
        return paint

    return register


def names() -> list[str]:
    """Of all the diagrams' files, without ``.svg``."""
    for module in pkgutil.iter_modules(__path__):
        if module.name != "__main__":
            import_module(f"{__name__}.{module.name}")
    return sorted(_DRAWINGS)


def draw(name: str) -> Canvas:
    """The diagram with one of the :func:`names`."""
    if name not in names():
        raise ValueError(f"There is no diagram {name!r}. Choose from {', '.join(names())}.")
    paint, arguments, width, height, alt = _DRAWINGS[name]
    canvas = Canvas(width, height, alt)
    paint(canvas, *arguments)
    return canvas
