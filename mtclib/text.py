"""Tables, progress bars and warnings in plain text, for a terminal or a notebook."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tabulate import tabulate
from tqdm import tqdm


def bar(items: Iterable[Any] | None = None, title: str = "", **options: Any) -> tqdm:
    """A ``tqdm`` that appears after a second, and hides when the output is redirected.

    It is text in a notebook too, because a widget dies with its kernel and is saved as an error.
    """
    usual: dict[str, Any] = {"leave": False, "delay": 1, "disable": None}
    if "ipykernel" in type(sys.stderr).__module__:  # it has no width, and cannot go up a line
        usual |= {"disable": False, "ncols": 88, "position": 0}
    return tqdm(items, title, **usual | options)


def aligned(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """Named rows of named values, in columns.

    Example:
        >>> print(aligned({"first": {"a": 1}, "second": {"a": 20, "b": 3}}))
                a   b
        first   1   -
        second  20  3
    """
    columns = list({column: None for row in rows.values() for column in row})
    lines = [[name, *(str(row.get(c, "-")) for c in columns)] for name, row in rows.items()]
    return tabulate([["", *columns], *lines], tablefmt="plain", disable_numparse=True)


@contextmanager
def few_warnings(most: int | None = None) -> Iterator[None]:
    """Give each warning of the block once, at its end. Past ``most`` of a kind, only count them."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for kind in dict.fromkeys(warning.category for warning in caught):
        messages = list(dict.fromkeys(str(w.message) for w in caught if w.category is kind))
        if most and len(messages) > most:
            messages[most:] = [f"{len(messages) - most} more warnings of this kind are not shown."]
        for message in messages:
            warnings.warn(message, kind, stacklevel=4)
