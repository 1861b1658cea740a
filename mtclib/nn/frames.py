"""The baselines' frame networks. Chapter 11.

Each has ``encode``, from frames ``(N, 3, H, W)`` to features ``(N, F)``, and ``decode``, from a
content and a motion side by side, ``(N, Dc + Dm)``, to the logits of frames. ``dcgan`` and ``wide``
are the published ones. The others are the very networks of our two ``small`` presets.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.nn.autoencoders import CompactAutoencoder, OneObjectAutoencoder
from mtclib.nn.compact import PaintDecoder


class Hourglass(nn.Module):
    """An encoder and a decoder, in blocks. With ``skips``, as in a U-Net, each of the decoder's
    blocks but the first also reads the encoder's map of its size."""

    def __init__(self, down: Sequence[nn.Module], up: Sequence[nn.Module]) -> None:
        super().__init__()
        self.down, self.up = nn.Sequential(*down), nn.Sequential(*up)

    def encode(self, frames: Tensor) -> Tensor:
        return self.down(frames)

    def heavy(self) -> list[nn.Module]:
        """The parts that a trainer may speed up."""
        return [*self.down, *self.up]

    def skips(self, frames: Tensor) -> list[Tensor]:
        """What each block gives on the way down. The last is the features."""
        maps = [frames]
        for block in self.down:
            maps.append(block(maps[-1]))
        return maps[1:]

    def decode(self, x: Tensor, skips: Sequence[Tensor] = ()) -> Tensor:
        x = self.up[0](x)
        for i, block in enumerate(list(self.up)[1:]):
            x = block(torch.cat([x, skips[-2 - i]], 1) if skips else x)
        return x


def _leaky(layer: nn.Conv2d | nn.ConvTranspose2d | nn.Linear) -> nn.Sequential:
    if isinstance(layer, nn.Linear):
        return nn.Sequential(layer, nn.BatchNorm1d(layer.out_features), nn.LeakyReLU(0.2))
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.LeakyReLU(0.2))


def dcgan(size: int, features: int, codes: tuple[int, int], skips: bool = False) -> Hourglass:
    """The networks of SVG-LP, C-DSVAE and SPYL: four halvings, and a layer that spans the map."""
    steps, side, k = list(pairwise([3, 64, 128, 256, 512])), size // 16, 1 + skips
    top = nn.Conv2d(512, features, side), nn.BatchNorm2d(features), nn.Tanh(), nn.Flatten()
    first = nn.Unflatten(1, (-1, 1, 1)), _leaky(nn.ConvTranspose2d(sum(codes), 512, side))
    return Hourglass(
        [*(_leaky(nn.Conv2d(a, b, 4, 2, 1)) for a, b in steps), nn.Sequential(*top)],
        [
            nn.Sequential(*first),
            *(_leaky(nn.ConvTranspose2d(k * b, a, 4, 2, 1)) for a, b in steps[:0:-1]),
            nn.ConvTranspose2d(k * 64, 3, 4, 2, 1),
        ],
    )


def wide(size: int, features: int, codes: tuple[int, int]) -> Hourglass:
    """DSVAE's networks: 5 by 5 convolutions of 256 channels, and two dense layers each way."""
    halvings = {96: 4, 256: 5}.get(size, 3)  # more, so that the dense layers stay affordable
    shape = (256, size >> halvings, size >> halvings)
    flat = 256 * shape[1] ** 2
    return Hourglass(
        [
            _leaky(nn.Conv2d(3, 256, 5, 1, 2)),
            *(_leaky(nn.Conv2d(256, 256, 5, 2, 2)) for _ in range(halvings)),
            nn.Flatten(),
            *(_leaky(nn.Linear(a, b)) for a, b in pairwise([flat, 2 * features, features])),
        ],
        [
            *(_leaky(nn.Linear(a, b)) for a, b in pairwise([sum(codes), 2 * features, flat])),
            nn.Unflatten(1, shape),
            *(_leaky(nn.ConvTranspose2d(256, 256, 5, 2, 2, 1)) for _ in range(halvings)),
            nn.ConvTranspose2d(256, 3, 5, 1, 2),
        ],
    )


def compact(size: int, features: int, codes: tuple[int, int], skips: bool = False) -> Hourglass:
    """The flow's compact autoencoder. Its skips leave at a quarter and an eighth of the size."""
    down = CompactAutoencoder(size, features).encode
    up = CompactAutoencoder(size, sum(codes)).decode
    if skips:  # a 1 by 1 convolution mixes each skip in
        rest = [nn.Conv2d(32 + 48, 32, 1), up[4]], [nn.Conv2d(64 + 32, 64, 1), nn.SiLU(), up[5:]]
        return Hourglass(
            [down[:2], down[2], down[3:]], [up[:4], *(nn.Sequential(*r) for r in rest)]
        )
    return Hourglass([down], [up])


class Paint(nn.Module):
    """The compact encoder, with the decoder of MTC-VAE's ``small`` preset."""

    def __init__(self, size: int, features: int, codes: tuple[int, int]) -> None:
        super().__init__()
        self.encode, self.codes = CompactAutoencoder(size, features).encode, codes
        self.decoder = PaintDecoder(1, size, *codes, maps=24)

    def heavy(self) -> list[nn.Module]:
        return [self.encode, self.decoder]

    def decode(self, x: Tensor) -> Tensor:
        return self.decoder.pictures(self.decoder(*x[:, None].split(self.codes, 2))).flatten(0, 3)


class OneObject(nn.Module):
    """The flow's autoencoder for one bright object, with a linear layer at each end."""

    UNITS = 11

    def __init__(self, size: int, features: int, codes: tuple[int, int]) -> None:
        super().__init__()
        self.inner = OneObjectAutoencoder(size, self.UNITS)
        self.out, self.back = nn.Linear(self.UNITS, features), nn.Linear(sum(codes), self.UNITS)

    def heavy(self) -> list[nn.Module]:
        return []  # a position needs float32

    def encode(self, frames: Tensor) -> Tensor:
        return self.out(self.inner.encode(frames))

    def decode(self, x: Tensor) -> Tensor:
        return self.inner.decode(self.back(x))


NETWORKS: dict[str, Callable[[int, int, tuple[int, int]], Hourglass | Paint | OneObject]] = {
    "dcgan": dcgan,
    "wide": wide,
    "compact": compact,
    "paint": Paint,
    "glimpse": OneObject,
}
LIKELIHOODS = ("squared", "bernoulli")


def pixel_error(logits: Tensor, frames: Tensor, likelihood: str) -> Tensor:
    """The squared error or the cross-entropy, summed over everything."""
    if likelihood == "squared":
        return F.mse_loss(logits.sigmoid(), frames, reduction="sum")
    return F.binary_cross_entropy_with_logits(logits, frames, reduction="sum")
