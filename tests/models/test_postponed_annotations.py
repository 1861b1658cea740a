"""A reader's settings, in a file whose annotations are all strings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pytest

import mtclib
from mtclib.checks import Weight

if TYPE_CHECKING:
    from collections.abc import Sequence


@dataclass(frozen=True)
class Mine(mtclib.MTCVAE.Settings):
    Side = Literal["left", "right"]

    weight: Weight = 1.0
    shift: float = 0.0
    on: bool = False
    kind: Literal["near", "far"] | None = None
    side: Side = "left"
    widths: Sequence[int] = ()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weight": -1}, "weight must be a finite number of at least 0"),
        ({"shift": "high"}, "shift must be a number"),
        ({"on": "no"}, "on must be true or false"),
        ({"kind": "nea"}, "Did you mean 'near'"),
        ({"side": "up"}, "Choose from: left, right"),
        ({"chunk": 2.5}, "chunk must be a whole number"),
    ],
)
def test_settings_are_checked(change, cause):
    heir = dataclass(frozen=True)(type("Heir", (Mine,), {"__module__": "mtclib"}))
    for settings in (Mine, heir):
        with pytest.raises(ValueError, match=cause):
            settings(**change)


def test_a_type_that_exists_only_for_type_checkers_is_named_and_passed_over():
    with pytest.warns(UserWarning, match="widths is not checked: name 'Sequence' is not defined"):
        assert Mine(widths=(1, 2), on=True).widths == (1, 2)
