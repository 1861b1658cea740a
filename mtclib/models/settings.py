"""What every model is told, and the shape of its presets."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mtclib.checks import Count, check_fields

SIZES = (32, 64, 96, 256)

# For "small" and "paper": the "default" settings, and then what a named data set changes in
# them, and then what a size changes, under a key such as "size 256".
Presets = dict[str, dict[str, dict[str, Any]]]
ON_A_GPU: dict[str, Any] = {"learning_rate": 1e-3, "batch": 16, "mixed_precision": True}


@dataclass(frozen=True)
class Settings:
    """A model adds its own fields, and each is checked against its annotation."""

    SIZES: ClassVar[tuple[int, ...]] = SIZES  # the sides for which its networks can be built
    # The settings that weigh a term against a sum over pixels. A "small" preset gives them for 64
    # pixels a side, and they keep their balance at any other size.
    PER_PIXEL: ClassVar[tuple[str, ...]] = ()

    size: Count = 64

    def __post_init__(self) -> None:
        check_fields(self)
        if self.size not in self.SIZES:
            raise ValueError(f"size must be one of {self.SIZES}, not {self.size}.")
