"""Frame autoencoders: ``encode`` maps frames ``(N, 3, H, W)`` to features ``(N, D)``, and
``decode`` maps features to the logits of frames. Chapter 9."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DARK = -4.0  # the logit at which a decoder starts: most of a frame is background
FLOOR = 0.2  # a darker pixel is not part of an object


def _block(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.GroupNorm(8, layer.out_channels), nn.SiLU())


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    layers = [nn.Linear(inputs, width), nn.Linear(width, width), nn.Linear(width, outputs)]
    for layer in layers[:2]:
        nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layers[0], nn.SiLU(), layers[1], nn.SiLU(), layers[2])


class DeepAutoencoder(nn.Module):
    """The flow paper's (section B.3): five convolutions each way. The fifth spans the map.

    The first has ``first`` filters, and each of the next three has twice as many as the one before.
    """

    def __init__(self, size: int, units: int, first: int = 64) -> None:
        super().__init__()
        steps = list(pairwise([3, first, 2 * first, 4 * first, 8 * first]))
        side = size // 16
        self.encode = nn.Sequential(
            *(_block(nn.Conv2d(a, b, 4, 2, 1)) for a, b in steps),
            _block(nn.Conv2d(8 * first, 128, side)),
            nn.Flatten(),
            nn.Linear(128, units),
        )
        self.decode = nn.Sequential(
            nn.Unflatten(1, (units, 1, 1)),
            _block(nn.ConvTranspose2d(units, 8 * first, side)),
            *(_block(nn.ConvTranspose2d(b, a, 4, 2, 1)) for a, b in steps[:0:-1]),
            nn.ConvTranspose2d(first, 3, 4, 2, 1),
        )


class CompactAutoencoder(nn.Module):
    """Reads and renders 4 by 4 patches, which is quick on one CPU core."""

    def __init__(self, size: int, units: int) -> None:
        super().__init__()
        side, draw = size // 8, nn.Conv2d(64, 48, 1)
        self.encode = nn.Sequential(
            nn.Conv2d(3, 32, 4, 4),
            nn.SiLU(),
            _block(nn.Conv2d(32, 48, 4, 2, 1)),
            _block(nn.Conv2d(48, 64, 4, 2, 1)),
            nn.Flatten(),
            nn.Linear(16 * side**2, units),
        )
        self.decode = nn.Sequential(
            _mlp(units, 192, 32 * side**2),
            nn.Unflatten(1, (32, side, side)),
            nn.GroupNorm(8, 32),
            nn.SiLU(),
            _block(nn.ConvTranspose2d(32, 64, 4, 2, 1)),
            draw,
            nn.PixelShuffle(4),
        )
        nn.init.constant_(draw.get_parameter("bias"), DARK)


def locate(frames: Tensor) -> Tensor:
    """The centre of brightness of frames ``(N, C, H, H)``: x and y from -1 to 1, or 0 if empty."""
    mass, side = (frames.amax(1) - FLOOR).relu(), frames.shape[-1]
    axis = (2 * torch.arange(side).to(frames) + 1) / side - 1
    moments = torch.stack([mass.sum(1) @ axis, mass.sum(2) @ axis], 1)
    return moments / (mass.sum((1, 2))[:, None] + 1e-6)


def _resample(pictures: Tensor, scale: float, centre: Tensor, side: int) -> Tensor:
    axis = scale * ((2 * torch.arange(side).to(pictures) + 1) / side - 1)
    points = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1) + centre[:, None, None]
    return F.grid_sample(pictures, points, align_corners=False)


def cut_out(frames: Tensor, centre: Tensor, side: int) -> Tensor:
    """The square of half the frame's width around ``centre``, at ``side`` pixels."""
    return _resample(frames, 0.5, centre, side)


def place(glimpses: Tensor, centre: Tensor, side: int) -> Tensor:
    """Frames of ``side`` pixels that are zero, but for each glimpse at its ``centre``."""
    return _resample(glimpses, 2.0, -2 * centre, side)


class OneObjectAutoencoder(nn.Module):
    """For one bright object of one colour that moves over black, in at most half of the frame.

    The features are its position (2), its colour (3), what it looks like however it is turned
    (half of the rest), and what it looks like now. Nothing says which of these are static.
    """

    SIDE, RINGS, SCALE = 32, 16, 6.0  # the glimpse's pixels and rings; the position's factor
    rings: Tensor

    def __init__(self, size: int, units: int) -> None:
        super().__init__()
        if units < 7:
            raise ValueError(f"The glimpse autoencoder needs at least 7 features, not {units}.")
        self.size, outline = size, units - 5
        axis = torch.arange(self.SIDE) - (self.SIDE - 1) / 2
        radii = torch.cartesian_prod(axis, axis).norm(dim=1, keepdim=True)
        rings = (1 - (radii - torch.arange(self.RINGS)).abs()).relu()
        self.register_buffer("rings", rings / rings.sum(0), persistent=False)
        self.read_colour, self.draw_colour = nn.Linear(3, 3), _mlp(3, 32, 3)
        self.read_rings = _mlp(self.RINGS, 64, outline // 2)
        self.read_outline = _mlp(self.SIDE**2, 128, outline - outline // 2)
        self.draw_outline = _mlp(outline, 192, self.SIDE**2)

    def encode(self, frames: Tensor) -> Tensor:
        grey = frames.amax(1, keepdim=True)
        centre = locate(grey)
        outline = cut_out(grey, centre, self.SIDE).flatten(1)
        colour = frames.sum((2, 3)) / (grey.sum((2, 3)) + 1e-6)
        read = self.read_rings(2 * outline @ self.rings - 1), self.read_outline(outline)
        return torch.cat([self.SCALE * centre, self.read_colour(colour), *read], 1)

    def decode(self, x: Tensor) -> Tensor:
        centre, colour, outline = x.tensor_split([2, 5], 1)
        glimpse = 4 * self.draw_outline(outline).view(-1, 1, self.SIDE, self.SIDE)
        inside = place(glimpse - 3 * DARK, centre / self.SCALE, self.size) + 3 * DARK
        # A pixel is lit if it is inside the outline and the colour has that channel.
        return torch.minimum(inside, 4 * self.draw_colour(colour)[..., None, None] + 2)


AUTOENCODERS: dict[str, type[DeepAutoencoder | CompactAutoencoder | OneObjectAutoencoder]] = {
    "deep": DeepAutoencoder,
    "compact": CompactAutoencoder,
    "glimpse": OneObjectAutoencoder,
}
