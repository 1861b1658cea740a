"""MTC-VAE's Liberated Pixel Cup characters (its Table B.1), composited from the artists' sheets."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from mtclib.data.clips import resize
from mtclib.data.download import public_file, public_names
from mtclib.data.synthetic import Folded

SEXES, VIEWS = ("male", "female"), ("back", "left", "front", "right")
BODIES = (
    *("light", "dark", "dark2", "darkelf", "darkelf2", "tanned", "tanned2"),
    *("orc", "red_orc", "skeleton"),
)
PANTS = ("magenta", "red", "teal", "white")
SHIRTS = {
    f"{colour} {cut}": f"torso/shirts/{cut}/{sex}/{colour}_{cut}.png"
    for cut, sex in (("longsleeve", "male"), ("sleeveless", "female"))
    for colour in ("brown", "maroon", "teal", "white")
}
HATS = {
    "none": "",
    "bandana": "head/bandanas/{0}/red.png",
    "cap": "head/caps/{0}/leather_cap_{0}.png",
    "chain hat": "head/helms/{0}/chainhat_{0}.png",
    **{f"{k} helmet": f"head/helms/{{0}}/{k}_helm_{{0}}.png" for k in ("golden", "metal")},
    **{f"{k} hood": f"head/hoods/{{0}}/{k}_hood_{{0}}.png" for k in ("chain", "cloth")},
}
HAIRS = ("none", *(name[10:-4] for name in public_names("lpc/universal") if "hair/male/" in name))
# Each action's first row of a sheet, and its columns.
ACTIONS = {
    "spellcast": (0, range(7)),
    "thrust": (4, range(8)),
    "walk": (8, range(1, 9)),
    "slash": (12, range(6)),
    "shoot": (16, range(13)),
    "hurt": (20, range(6)),
}


@cache
def sheet_cells(sheet: Path) -> Tensor:
    """RGBA ``(21, 13, 4, 64, 64)``, in 8 bits."""
    with Image.open(sheet) as image:
        cells = torch.from_numpy(np.array(image.convert("RGBA"))).view(21, 64, 13, 64, 4)
    return cells.permute(0, 2, 4, 1, 3).contiguous()


class LPC(Folded):
    """Random characters in 21 motions, which repeat to fill a clip.

    The art has no female skeleton, and "hurt" faces front only. Either sex wears either shirt. A
    hat can hide the hair, the sex and the skin, so the classifier is not asked for those.
    """

    name, fps, origin = "lpc", 10.0, "public"
    CONTENT: ClassVar = {"sex": 2, "body": 10, "shirt": 8, "pants": 4, "hat": 8, "hair": 17}
    MOTION: ClassVar = {"action": 6, "view": 4}
    content_factors: ClassVar = {"shirt": tuple(SHIRTS), "pants": PANTS, "hat": tuple(HATS)}
    motion_factors: ClassVar = {"action": tuple(ACTIONS), "view": VIEWS}

    def __init__(
        self, split: str = "train", *, root: str | Path | None = None, **options: Any
    ) -> None:
        super().__init__(split, **options)
        names = public_names("lpc/universal")
        self.root, self.sheets = root, {n: public_file("lpc/universal", n, root) for n in names}

    def settle(self, table: dict[str, NDArray[Any]]) -> None:
        table["sex"][table["body"] == BODIES.index("skeleton")] = SEXES.index("male")
        table["view"][table["action"] == list(ACTIONS).index("hurt")] = VIEWS.index("front")

    def held_out(self, table: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {"appearance": table["body"], "motion": 4 * table["action"] + table["view"]}

    def render(self, content: Mapping[str, Any], motion: Mapping[str, Any]) -> Tensor:
        sex, (row, columns) = SEXES[content["sex"]], list(ACTIONS.values())[motion["action"]]
        row = min(row + motion["view"], 20)
        layers = [
            f"body/{sex}/{BODIES[content['body']]}.png",
            f"legs/pants/{sex}/{PANTS[content['pants']]}_pants_{sex}.png",
            list(SHIRTS.values())[content["shirt"]],
            f"hair/{sex}/{HAIRS[content['hair']]}.png" if content["hair"] else "",
            list(HATS.values())[content["hat"]].format(sex),
        ]
        video = torch.zeros(len(columns), 3, 64, 64)
        for name in filter(None, layers):
            gilt = "golden" in name and row == 20  # the art lacks it there: we gild the metal one
            cells = sheet_cells(self.sheets[name.replace("golden", "metal") if gilt else name])
            layer = cells[row, columns.start : columns.stop] / 255
            layer[:, :3] *= torch.tensor([1, 0.8, 0.3] if gilt else [1, 1, 1])[:, None, None]
            video.lerp_(layer[:, :3], layer[:, 3:])
        return resize(video, self.size)[torch.arange(self.frames) % len(video)]
