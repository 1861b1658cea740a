"""How puppets move and how they are drawn.

A puppet is a stack of capsules (segments with a radius) on a stage of 64 by 64 units. Points are
complex numbers, x + iy with y pointing down, and arrays hold one entry per frame. A pixel's
coverage comes from its distance to the capsule, so edges are anti-aliased at any size.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Colour = tuple[int, int, int]
Points = NDArray[np.complex128]
Capsule = tuple[Points, Points, float, Colour]

STAGE, INK, BLUSH, SHOE = (14, 16, 30), (30, 22, 36), (240, 125, 125), (150, 110, 85)
SKINS = {
    "peach": (255, 218, 185),
    "tan": (222, 164, 104),
    "brown": (150, 96, 60),
    "mint": (150, 220, 170),
}
CLOTHS = {
    "red": (225, 70, 40),
    "yellow": (245, 210, 60),
    "green": (0, 168, 115),
    "blue": (50, 130, 235),
    "pink": (220, 115, 190),
    "white": (238, 238, 238),
}
HATS = ("bare", "ears", "boater", "bobble")
BUILDS = ("slim", "medium", "stout")
ACTIONS = ("march", "wave", "jump", "squat", "sway", "kick")
POSE_WIDTH = 11


def pose(action: str, phase: NDArray[np.float64]) -> NDArray[np.float64]:
    """The pose ``(T, 11)`` at each phase of an action's cycle, in radians.

    The columns are the hip's offset (x, y, in tens of units), the lean, and the upper and lower
    angle of each limb: left arm, right arm, left leg, right leg. A limb at 0 hangs straight down.
    """
    swing, rise = np.sin(phase), (1 - np.cos(phase)) / 2
    left, right = swing.clip(0), (-swing).clip(0)
    body: Sequence[object]
    arms: Sequence[object]
    legs: Sequence[object]
    match action:
        case "march":
            body = [0, 0, 0]
            arms = [0.55 - 0.3 * swing, 0.5 - swing, 0.55 + 0.3 * swing, 0.5 + swing]
            legs = [0.1 + left, 0.1 - 0.3 * left, 0.1 + right, 0.1 - 0.3 * right]
        case "wave":
            body = [0, 0, -0.05 + 0.05 * swing]
            arms = [0.35, 0.2, 1.8 + 0.25 * swing, 2.3 + 0.65 * swing]
            legs = [0.15, 0.1, 0.15, 0.1]
        case "jump":
            body = [0, -0.3 * rise, 0]
            arms = [0.35 + 1.9 * rise, 0.35 + 2.3 * rise] * 2
            legs = [0.1 + 0.55 * rise] * 4
        case "squat":
            body = [0, 0.6 * rise, 0]
            arms = [0.6 + 0.8 * rise, 0.7 + 0.9 * rise] * 2
            legs = [0.25 + rise, 0.1 - 0.55 * rise] * 2
        case "sway":
            body = [0.45 * swing, 0, -0.3 * swing]
            arms = [1.4 + 0.4 * swing, 2.4, 1.4 - 0.4 * swing, 2.4]
            legs = [0.25 + 0.25 * swing] * 2 + [0.25 - 0.25 * swing] * 2
        case "kick":
            body = [0, 0, 0.3 * rise]
            arms = [0.9, 2.1, 0.9, 2.1]
            legs = [0.15 + 1.2 * rise, 0.1 + 1.5 * rise**2, 0.1, 0.1]
    return np.stack([np.broadcast_to(np.asarray(v), phase.shape) for v in (*body, *arms, *legs)], 1)


def _head(centre: Points, up: Points, skin: Colour, hat: str) -> Iterator[Capsule]:
    def part(start: complex, end: complex, radius: float, colour: Colour) -> Capsule:
        return centre + 1j * up * start, centre + 1j * up * end, radius, colour

    if hat == "ears":
        for x in (-6, 6):
            yield part(x - 6j, x - 6j, 3.4, (175, 130, 235))
    yield part(-0.5, 0.5, 7.2, skin)
    for side in (-1, 1):
        yield part(3 * side - 0.6j, 3 * side + 0.4j, 1.0, INK)
        yield part(5.2 * side + 2.8j, 5.2 * side + 2.8j, 1.3, BLUSH)
        yield part(4.3j, 1.7 * side + 3.4j, 0.55, INK)
    if hat == "boater":
        yield part(-3 - 7.4j, 3 - 7.4j, 2.8, (235, 170, 60))
        yield part(-9 - 5j, 9 - 5j, 1.3, (235, 170, 60))
    if hat == "bobble":
        yield part(-4 - 6j, 4 - 6j, 2.8, (70, 195, 225))
        yield part(-10j, -10j, 2.3, (245, 245, 245))


def capsules(content: Mapping[str, int], poses: NDArray[np.float64]) -> Iterator[Capsule]:
    """The puppet's parts, from back to front."""
    skin = list(SKINS.values())[content["skin"]]
    shirt, trousers = (list(CLOTHS.values())[content[part]] for part in ("shirt", "trousers"))
    build = content["build"]
    hip = 32 + 41j + 10 * (poses[:, 0] + 1j * poses[:, 1])
    up = -1j * np.exp(1j * poses[:, 2])
    neck, limb = hip + 13 * up, 1.9 + 0.6 * build

    def bone(column: int, side: int, length: float) -> Points:
        return length * 1j * np.exp(-1j * side * poses[:, column])

    for side, column in ((-1, 7), (1, 9)):
        top = hip + side * 1j * up * (2 + 0.9 * build)
        knee = top + bone(column, side, 8.5)
        foot = knee + bone(column + 1, side, 8.5)
        yield top, knee, limb + 0.2, trousers
        yield knee, foot, limb, trousers
        yield foot + 1j, foot + 1j + 2 * side, 2.0, SHOE
    yield hip + 3.5 * up, neck - 3.5 * up, 4.2 + 1.5 * build, shirt
    yield from _head(neck + 6.5 * up, up, skin, HATS[content["hat"]])
    for side, column in ((-1, 3), (1, 5)):
        shoulder = neck - 2.5 * up + side * 1j * up * (3.2 + 1.1 * build)
        elbow = shoulder + bone(column, side, 7.5)
        hand = elbow + bone(column + 1, side, 7)
        yield elbow, hand, limb - 0.3, skin
        yield hand, hand, limb + 0.3, skin
        yield shoulder, elbow, limb, shirt


def draw(content: Mapping[str, int], poses: NDArray[np.float64], size: int) -> NDArray[np.uint8]:
    """Draw one character in each of the poses: uint8 ``(T, 3, size, size)``."""
    canvas = np.empty((len(poses), 3, size, size), np.float32)
    canvas[:] = np.reshape(STAGE, (3, 1, 1))
    scale, centres = size / 64, np.arange(size, dtype=np.float32) + 0.5
    for start, end, radius, colour in capsules(content, poses):
        ends, reach = np.stack([start, end]) * scale, radius * scale + 0.5
        # Only the box that the part sweeps during the clip is touched.
        rows, columns = (
            slice(max(int(v.min() - reach), 0), int(v.max() + reach) + 1)
            for v in (ends.imag, ends.real)
        )
        a, b = ends.astype(np.complex64)[:, :, None, None]
        x, y, axis = centres[columns] - a.real, centres[rows, None] - a.imag, b - a
        along = ((x * axis.real + y * axis.imag) / (abs(axis) ** 2 + 1e-6)).clip(0, 1)
        distance = np.sqrt((x - along * axis.real) ** 2 + (y - along * axis.imag) ** 2)
        box = canvas[:, :, rows, columns]
        paint = np.array(colour, np.float32)[:, None, None]
        box += (reach - distance).clip(0, 1)[:, None] * (paint - box)
    return (canvas + 0.5).astype(np.uint8)
