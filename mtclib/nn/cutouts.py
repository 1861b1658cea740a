"""The marionette's networks. Chapter 16.

A picture is made of flat-coloured cut-outs. The pose and the content decide which cut-out covers
each pixel, and the content alone decides their colours.
"""

from math import isqrt

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.nn.blocks import halving_conv, mlp, narrow_gaussian, with_relu
from mtclib.nn.gaussian import Gaussian

COARSE = 32  # channels of the decoder's first feature map
SAME, FINE = 0.01, 0.03  # squared distances between colours, at which a weight falls to 1 / e


class FramePose(nn.Module):
    """The pose in each of the frames ``(N, 3, H, W)``."""

    def __init__(self, size: int, units: int) -> None:
        super().__init__()
        top = mlp(48 * (size // 16) ** 2, 2 * units)
        patches = with_relu(nn.Conv2d(3, 32, 4, 4))
        self.layers = nn.Sequential(
            patches, halving_conv(32, 32), halving_conv(32, 48), nn.Flatten(), top
        )

    def forward(self, frames: Tensor) -> Gaussian:
        scaled = (2 * frames - 0.5).contiguous(memory_format=torch.channels_last)
        return narrow_gaussian(self.layers(scaled))


class CutoutDecoder(nn.Module):
    """A content ``(B, Dc)`` and poses ``(B, T, Dm)`` to frames ``(B, T, 3, H, W)``."""

    def __init__(self, size: int, content: int, motion: int, cutouts: int, width: int) -> None:
        super().__init__()
        self.side, self.cutouts = size // 4, cutouts  # patches a side
        self.build(motion, width)
        self.draw = nn.Linear(width, cutouts * 16)  # a 4 by 4 patch of every cut-out
        self.tailor, self.colours = mlp(content, COARSE + width), mlp(content, 3 * cutouts)
        with torch.no_grad():  # patches start flat, and all contents nearly in one shape
            self.draw.weight.copy_(self.draw.weight[::16].repeat_interleave(16, 0))
            self.draw.bias.zero_()
            self.tailor.get_parameter("1.weight").mul_(0.1)

    def build(self, motion: int, width: int) -> None:
        """Make the layers of :meth:`coarse_map`, and ``refine``, from that map to patches."""
        self.waves = nn.Linear(motion, 128)
        nn.init.normal_(self.waves.weight, std=motion**-0.5)
        nn.init.uniform_(self.waves.bias, -torch.pi / 2, torch.pi / 2)
        self.sketch = nn.Sequential(
            with_relu(nn.Linear(128, 128)), with_relu(nn.Linear(128, COARSE * self.side**2 // 4))
        )
        self.refine: nn.Module = nn.ConvTranspose2d(COARSE, width, 4, 2, 1, bias=False)
        nn.init.normal_(self.refine.get_parameter("weight"), std=1 / 8)

    def coarse_map(self, w: Tensor) -> Tensor:
        """What the pose alone puts where: ``(B, T, rows, columns, COARSE)``."""
        return self.sketch((2 * self.waves(w)).sin()).unflatten(2, (self.side // 2, -1, COARSE))

    def forward(self, z: Tensor, w: Tensor) -> Tensor:
        return self.pictures(self.palette(z) @ self.masks(z, w), w.shape[1])

    def palette(self, z: Tensor) -> Tensor:
        """The colour of each cut-out: ``(B, 3, cutouts)``."""
        return 0.3 + 0.25 * self.colours(z).unflatten(1, (3, -1))

    def masks(self, z: Tensor, w: Tensor) -> Tensor:
        """Each cut-out's share of each pixel, in patches: ``(B, cutouts, T * H * W)``."""
        B, coarse = len(z), self.coarse_map(w)
        gain, bias = self.tailor(z)[:, None].tensor_split([COARSE], 2)  # the same at every place
        coarse = coarse * (1 + gain[:, None, None])
        features = self.refine(coarse.flatten(0, 1).permute(0, 3, 1, 2))
        features = (features.permute(0, 2, 3, 1).reshape(B, -1, bias.shape[2]) + bias).relu()
        logits = self.draw.weight.expand(B, -1, -1) @ features.mT + self.draw.bias[:, None]
        return logits.view(B, self.cutouts, -1).softmax(1)

    def pictures(self, values: Tensor, frames: int) -> Tensor:
        """Values ``(B, C, ...)`` in the order of the masks, as pictures ``(B, T, C, H, W)``."""
        patches = values.reshape(len(values), -1, frames, self.side, self.side)
        return F.pixel_shuffle(patches.transpose(1, 2), 4)


def _scaled(pictures: Tensor, side: int) -> Tensor:
    if pictures.shape[-1] != side:
        if pictures.requires_grad:  # mps has no backward pass for the resize, so use its matrix
            eye = torch.eye(pictures.shape[-1])[None, None]
            weights = F.interpolate(eye, (eye.shape[-1], side), mode="bilinear", antialias=True)
            weights = weights[0, 0].to(pictures)
            pictures = weights.T @ pictures @ weights
        else:
            pictures = F.interpolate(pictures, side, mode="bilinear", antialias=True)
    return pictures.contiguous(memory_format=torch.channels_last)


class MapPose(nn.Module):
    """One number for each of ``units`` square cells of the frames ``(N, 3, H, W)``."""

    def __init__(self, size: int, units: int) -> None:
        super().__init__()
        self.cells = isqrt(units)
        self.layers = nn.Sequential(
            with_relu(nn.Conv2d(3, 32, 4, 4)),
            with_relu(nn.Conv2d(32, 32, 3, padding=1)),
            nn.Conv2d(32, 2, 3, padding=1),
        )

    def forward(self, frames: Tensor) -> Gaussian:
        contrast = 4 * (frames - frames.mean((2, 3), keepdim=True))
        return narrow_gaussian(self.layers(_scaled(contrast, 4 * self.cells)).flatten(1))


class MapDecoder(CutoutDecoder):
    """Renders each patch from the cells around it, and from its height in the picture.

    Like :class:`MapPose`, it never sees a whole body, so it cannot learn a few clips by heart.
    """

    def build(self, motion: int, width: int) -> None:
        self.cells = isqrt(motion)
        self.around = nn.Conv2d(1, COARSE, 5, padding=2)
        self.heights = nn.Parameter(torch.zeros(self.side * COARSE))  # flat, for Adam
        self.refine = nn.Conv2d(COARSE, width, 3, padding=1)

    def coarse_map(self, w: Tensor) -> Tensor:
        seen = _scaled(self.around(w.reshape(-1, 1, self.cells, self.cells)), self.side)
        coarse = seen.permute(0, 2, 3, 1) + self.heights.view(-1, 1, COARSE)
        return coarse.relu().unflatten(0, w.shape[:2])


def with_backdrop(frames: Tensor, real: Tensor, rebuilt: Tensor) -> Tensor:
    """Add to frames ``(B, T, 3, H, W)`` what a model misses in real frames ``(B, J, 3, H, W)``.

    ``rebuilt`` is its reconstruction of those. A pixel takes their error only where both outputs
    show one colour, and only if that error is small: a large one is a misplaced limb.
    """
    total, weights = torch.zeros_like(frames), torch.zeros_like(frames[:, :, :1])
    for error, there in zip((real - rebuilt).split(1, 1), rebuilt.split(1, 1), strict=True):
        distance = (frames - there).square() / SAME + error.square() / FINE
        weight = (-distance.sum(2, keepdim=True)).exp()
        total, weights = total + weight * error, weights + weight
    return (frames + total / weights.clamp(min=1)).clamp(0, 1)
