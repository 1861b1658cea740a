"""Draw a face in any expression. Chapter 17.

The picture spans -1 to 1, with y downwards, and frames the face as ``crop="face"`` frames a real
one. What never changes shape is painted once. Each frame bends that, and adds the eyes and mouth.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.portrait.warping import places

POSE = ("open", "wide", "smile", "sneer", "shut", "gaze", "brow", "x", "y", "roll", "yaw", "pitch")
SKINS = torch.tensor([[0.96, 0.80, 0.72], [0.80, 0.58, 0.42], [0.30, 0.19, 0.13]])


def blotches(
    rng: np.random.RandomState, cells: tuple[int, int], size: int, depth: int = 1
) -> Tensor:
    """Smooth standard normal noise ``(depth, size, size)``."""
    knots = torch.from_numpy(rng.randn(1, depth, *cells)).float()
    return F.interpolate(knots, size, mode="bicubic")[0]


def scenery(rng: np.random.RandomState, size: int) -> Tensor:
    """A backdrop ``(3, size, size)``, between a plain wall and a cluttered room."""
    wall = torch.from_numpy(rng.uniform(0.15, 0.9, (3, 1, 1))).float()
    things = (6 * blotches(rng, (rng.randint(2, 7), rng.randint(2, 9)), size)).tanh()
    clutter = things + 0.5 * blotches(rng, (4, 4), size, 3) + 0.4 * blotches(rng, (32, 32), size)
    return (wall + rng.uniform(0, 0.17) * clutter).clamp(0, 1)


def _spot(x: Tensor, y: Tensor, wide: float, high: float) -> Tensor:
    return (-(x / wide).square() - (y / high).square()).clamp(min=-20).exp()


class Face:
    """One person, and the backdrop behind them, drawn from a seed."""

    def __init__(self, seed: int, size: int) -> None:
        self.rng, self.size = np.random.RandomState(seed), size
        u = self.rng.uniform
        self.sharpness = size / u(1.8, 3.2)  # edges take about a pixel
        self.eye = u(0.215, 0.275), u(-0.22, -0.14), u(0.085, 0.115), u(0.028, 0.048)
        self.mouth = u(0.39, 0.58), u(0.15, 0.215), u(0.018, 0.065), u(0.03, 0.085)
        self.half, self.chin = u(0.47, 0.58), self.mouth[0] + u(0.28, 0.38)
        tone = u(0, 2)
        self.skin = SKINS[int(tone)].lerp(SKINS[int(tone) + 1], tone % 1)[:, None, None]
        self.skin = self.skin * self._colour(1, 1, 1, spread=0.03)
        self.lips = self.skin * self._colour(u(0.75, 0.95), *[u(0.5, 0.8)] * 2, spread=0.03)
        self.lips = self.lips * (1 + tone * u(0, 0.3))
        self.iris = self._colour(0.3, 0.25, 0.22, spread=0.25) * u(0.3, 1.3)
        self.white = self._colour(0.9, 0.84, 0.78, spread=0.02) * u(0.7, 1) * (1 - 0.1 * tone)
        self.teeth, self.lashes = (u(0.01, 0.06), u(0.01, 0.06)), u(0.35, 0.85)
        self.creases = u(0.25, 0.65), u(0, 0.45)  # how dark the lips' line and corners are
        self.backdrop, self.still = scenery(self.rng, size), self._still()

    def _colour(self, *rgb: float, spread: float) -> Tensor:
        return torch.from_numpy(rgb * np.exp(spread * self.rng.randn(3))).float()[:, None, None]

    def _inside(self, depth: Tensor) -> Tensor:
        """From 0 to 1, as a point comes to lie within an outline."""
        return (depth * self.sharpness + 0.5).clamp(0, 1)

    def _oval(self, x: Tensor, y: Tensor, wide: float, high: float) -> Tensor:
        return self._inside((1 - torch.hypot(x / wide, y / high)) * min(wide, high))

    def _still(self) -> Tensor:
        """The head without its eyes and lips, its outline, and the light: ``(5, size, size)``."""
        rng, u, size = self.rng, self.rng.uniform, self.size
        x, y = places(size)
        (across, up, wide, _), lips = self.eye, self.mouth[0]
        side, nose = x.abs() - across, lips - u(0.19, 0.3)
        shadow = u(0.1, 0.35) * _spot(side + 0.03, y - up + 0.02, 0.17, 0.08)
        shadow += u(0.3, 0.7) * _spot(
            x.abs() - u(0.045, 0.09), y - nose, u(0.03, 0.05), u(0.015, 0.03)
        )
        shadow += u(0.1, 0.25) * _spot(x.abs() - 0.11, y - nose + 0.06, 0.03, 0.1)
        shadow -= u(0, 0.15) * _spot(x, y - nose + 0.15, 0.05, 0.18)
        shadow += u(0.05, 0.3) * _spot(x, y - lips - 0.11, 0.13, 0.035)
        age = max(u(-0.2, 0.25), 0)  # folds beside the mouth, under the eyes and on the forehead
        shadow += age * _spot(x.abs() - 0.15 - 0.55 * (y - nose), y - lips + 0.1, 0.02, 0.16)
        shadow += age * _spot(side, y - up - 0.09 + 2 * side**2, 0.1, 0.015)
        shadow += age * _spot(x, y + 0.5, 0.3, 0.1) * (70 * y).sin() / 2
        pores = blotches(rng, (12, 12), size, 3) / 3 + blotches(rng, (56, 56), size)
        picture = self.skin * (1 - shadow + u(0.005, 0.035) * pores)

        hair = self._colour(1, u(0.65, 1), u(0.45, 0.9), spread=0.03) * (0.06 + u(0, 0.85) ** 3)
        hair = hair * (1 + 0.25 * blotches(rng, (14, 48), size))
        arch = y - up + u(0.1, 0.16) - u(0.5, 3) * (side - 0.02) ** 2
        brows = (1.6 * _spot(side, arch, 1.2 * wide, u(0.012, 0.032))).clamp(max=1)
        picture = picture.lerp(hair, u(0.4, 0.95) * brows)
        beard = ((y - nose - 0.05 + 0.6 * x**2) * 25).sigmoid()
        picture = picture.lerp(hair, max(u(-2, 0.9), 0) * beard)
        droop = y - lips + self.mouth[2] + u(0.02, 0.05) - u(0.5, 3) * x**2
        moustache = (u(1, 2.5) * _spot(x, droop, u(0.15, 0.25), u(0.025, 0.05))).clamp(max=1)
        picture = picture.lerp(hair, min(max(u(-2.5, 1.3), 0), 0.95) * moustache)
        if u() < 0.2:  # glasses
            rim = torch.hypot(side / u(0.16, 0.2), (y - up - 0.015) / u(0.09, 0.14)) - 1
            frame = self._colour(1, 1, 1, spread=0.2) * u(0.05, 0.6)
            picture = picture.lerp(frame, self._inside(u(0.004, 0.014) - 0.12 * rim.abs()))

        taper = 1 + u(0, 0.4) * y.clamp(min=0)
        head = self._oval(x * taper, y + 0.08, self.half, self.chin + 0.08)
        head = head.maximum(self._oval(x.abs() - self.half, y - 0.02, 0.07, 0.15))
        ragged = 0.05 * blotches(rng, (5, 14), size)[0]
        mane = self._oval(x + ragged / 2, y + 0.3, self.half + u(0.02, 0.2), u(0.65, 1.2))
        fringe = self._inside(u(-0.85, -0.45) + ragged + u(0.3, 1.6) * x**2 - y) * mane
        neck = self._inside(0.7 * self.half - x.abs()) * (y > 0)
        behind = hair.lerp(self.skin * (0.45 + 0.3 * y), neck)
        shirt = self._inside(y - u(1, 1.15) + 0.6 * x.abs() - 0.45 * x**2) * (1 - neck)
        behind = behind.lerp(self._colour(0.3, 0.3, 0.3, spread=0.6), shirt)
        picture = behind.lerp(picture, head).lerp(hair, fringe)
        light = 1 - u(0.1, 0.9) * (x - u(-0.3, 0.3)).square().clamp(max=0.6)
        outline = torch.stack([head, mane, neck, shirt]).amax(0)
        return torch.cat([picture, outline[None], light[None]])

    def draw(self, poses: Tensor) -> Tensor:
        """Frames ``(T, 3, size, size)`` for poses ``(T, len(POSE))``. All zeros is at rest."""
        p = dict(zip(POSE, poses.float().T[..., None, None, None], strict=True))
        x, y = places(self.size)
        # Follow each pixel back to where it is on the head at rest. The shoulders stay behind.
        free = ((1.25 - y) / 0.4).clamp(0, 1)
        x, y = x - free * (p["x"] - p["roll"] * (y - 0.6)), y - free * (p["y"] + p["roll"] * x)
        depth = _spot(x, y - 0.1, 0.5, 0.75) + 0.35 * _spot(x, y - 0.15, 0.12, 0.18)
        x, y = x - p["yaw"] * depth, y - p["pitch"] * depth

        below = y - self.mouth[0]
        jaw = (below / (0.02 + 0.5 * x**2)).sigmoid() * _spot(x, below - 0.2, 0.5, 0.5)
        cheeks = _spot(x.abs() - self.mouth[1], below + 0.03, 0.2, 0.17)
        lift = p["brow"] * _spot(x, y - self.eye[1] + 0.17, 0.5, 0.13) + p["smile"] * cheeks
        lift = lift + p["sneer"] * _spot(x, below + 0.08, 0.2, 0.1) - 0.8 * p["open"] * jaw
        rest = torch.cat([x - 0.7 * p["wide"] * x * cheeks, y + lift], 1).movedim(1, -1)
        layers = self.still.expand(len(poses), -1, -1, -1)
        bent = F.grid_sample(layers, rest, padding_mode="border", align_corners=False)
        frames, outline, light = bent.split([3, 1, 1], 1)
        eyes, mouth = (
            slice(round((top + 1) * self.size / 2), round((bottom + 1) * self.size / 2))
            for top, bottom in ((-0.55, 0.2), (0.1, 0.95))
        )
        for rows, add in ((eyes, self._eyes), (mouth, self._lips)):
            frames[:, :, rows] = add(frames[:, :, rows], x[:, :, rows], y[:, :, rows], p)
        return self.backdrop.lerp(frames * light, outline).clamp(0, 1)

    def _eyes(self, frames: Tensor, x: Tensor, y: Tensor, p: dict[str, Tensor]) -> Tensor:
        across, up, wide, high = self.eye
        side, y = x - across * x.sign(), y - up
        curve = (1 - (side / wide).square()).clamp(min=0)
        lower = 0.8 * high * curve
        upper = lower - 2 * high * curve * (1 - p["shut"])
        ends = self._inside(wide - side.abs())
        look = torch.hypot(side - p["gaze"], y + 0.005)
        ball = self.white.lerp(self.iris, self._inside(0.42 * wide - look))
        ball = ball * (1 - 0.8 * self._inside(0.17 * wide - look))
        opening = self._inside(y - upper) - self._inside(y - lower)
        frames = frames.lerp(0.85 * ball, opening * ends)
        return frames * (1 - self.lashes * ends * self._inside(0.008 - (y - upper).abs()))

    def _lips(self, frames: Tensor, x: Tensor, y: Tensor, p: dict[str, Tensor]) -> Tensor:
        level, wide, above, below = self.mouth
        along = (x / (wide * (1 + p["wide"]))).square().clamp(max=1)
        curve, ends, y = 1 - along, self._inside((1 - along) * wide / 2 - 0.008), y - level
        gap = (1 - 1.25 * along).clamp(min=0) ** 0.6
        middle, thickness = -p["smile"] * along, curve**0.7 * (1 - p["wide"])
        top, bottom = middle - p["sneer"] * gap, middle + p["open"] * gap
        lips = self._inside(0.6 * (y - top + above * thickness))
        lips = lips - self._inside(0.6 * (y - bottom - below * thickness))
        shine = 0.85 + 0.3 * self._inside(y - bottom) * curve
        frames = frames.lerp(self.lips * shine, lips * ends)
        teeth = self._inside(self.teeth[0] - 0.015 - y)
        teeth = teeth.maximum(self._inside(y - p["open"] + self.teeth[1] - 0.012))
        cracks = 1 - 0.2 * (70 * x).cos() ** 8
        throat = self.lips * (0.15 + 2 * y.clamp(0, 0.15))
        inside = throat.lerp(self.white * cracks * curve, teeth)
        frames = frames.lerp(inside, (self._inside(y - top) - self._inside(y - bottom)) * ends)
        dimples = _spot(x.abs() - 0.95 * wide * (1 + p["wide"]), y + p["smile"], 0.035, 0.025)
        crease = ends * self._inside(0.003 - (y - top).abs())
        return frames * (1 - self.creases[0] * crease) * (1 - self.creases[1] * dimples)


def chatter(rng: np.random.RandomState, times: Tensor) -> Tensor:
    """The poses ``(T, len(POSE))`` of someone who talks, blinks and nods, at these seconds."""

    def wave(hertz: float) -> Tensor:  # of about unit variance
        rates, phases = torch.from_numpy(rng.uniform([[0.5], [0.0]], [[1.5], [2 * np.pi]], (2, 3)))
        return 0.8 * (2 * np.pi * hertz * rates * times[:, None] + phases).sin().sum(1)

    speech, lively, restless = wave(2.2), rng.uniform(0.6, 1.3), rng.uniform(0.2, 1)
    beat = times / rng.uniform(0.9, 1.6) + rng.uniform()
    columns = [
        0.055 * lively * (speech + 0.3).clamp(0, 2.4),
        0.09 * lively * wave(1.3),
        0.005 + 0.012 * wave(0.4),
        0.012 * (speech / 2 + wave(1.5) + 0.2).clamp(0, 2.5),
        (1.6 - 11 * (beat % 1 - 0.5).abs()).clamp(0, 1).maximum(0.1 * wave(0.5)),
        0.01 * wave(0.4),
        0.012 * wave(0.5),
        *(restless * reach * wave(0.45) for reach in (0.025, 0.025, 0.04, 0.025, 0.02)),
    ]
    return (torch.stack(columns, 1) * (5 * times[:, None]).clamp(max=1)).float()  # rest at first
