"""The puppets as plain data, so that the page only has to fill in capsules."""

from itertools import product
from typing import Any

import numpy as np

from mtclib.data import puppet_art as art
from mtclib.data.puppets import Puppets

CYCLE = 15  # frames of one action: a whole number of MTC-VAE's chunks


def parts() -> dict[str, Any]:
    """The choices, and the capsules of one cycle for each action, hat and build.

    A capsule's colour is RGB, or the name of the factor that decides it.
    """
    palettes = {"skin": art.SKINS, "shirt": art.CLOTHS, "trousers": art.CLOTHS}
    worn = {"skin": 0, "shirt": 0, "trousers": 1}
    roles = {list(palettes[factor].values())[i]: factor for factor, i in worn.items()}
    cycles = {}
    for action, hat, build in product(art.ACTIONS, art.HATS, art.BUILDS):
        content = worn | {"hat": art.HATS.index(hat), "build": art.BUILDS.index(build)}
        poses = art.pose(action, 2 * np.pi * np.arange(CYCLE) / CYCLE)
        cycles[f"{action} {hat} {build}"] = [
            {
                "ends": np.stack([start, end], 1).view(float).round(3).tolist(),
                "radius": radius,
                "colour": roles.get(colour, colour),
            }
            for start, end, radius, colour in art.capsules(content, poses)
        ]
    choices = Puppets.content_factors | Puppets.motion_factors
    return {"choices": choices, "palettes": palettes, "stage": art.STAGE, "cycles": cycles}
