"""MTC-VAE's published networks: five 3D convolutions, with batch normalisation and ReLU.

At 256 pixels each network has two more layers (Appendix D). The paper gives no kernel sizes or
filter counts, only that the decoder has twice the encoders' filters; the rest is our choice.
The encoders' last four hidden layers have 1, 2, 4 and 8 times ``first`` filters.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from mtclib.nn.gaussian import Gaussian

KERNEL, STRIDE = (3, 4, 4), (1, 2, 2)  # keep the frames, and halve or double height and width


def _filters_and_side(size: int, first: int) -> tuple[list[int], int]:
    """The encoder's hidden filter counts, and the side of its last feature map."""
    filters = [-(-first // 4), -(-first // 2)] * (size == 256) + [first << k for k in range(4)]
    return filters, size >> len(filters)


def _channels_last(x: Tensor) -> Tensor:
    """The layout in memory that convolutions prefer. Every later layer keeps it."""
    return x.contiguous(memory_format=torch.channels_last_3d)


class Encoder3d(nn.Module):
    """Chunks ``(N, frames, channels, size, size)`` to a Gaussian over ``(N, units)``."""

    def __init__(self, frames: int, channels: int, size: int, units: int, first: int = 32) -> None:
        super().__init__()
        filters, side = _filters_and_side(size, first)
        self.layers = nn.Sequential()
        for a, b in pairwise([channels, *filters]):
            conv = nn.Conv3d(a, b, KERNEL, STRIDE, padding=1, bias=False)
            self.layers += nn.Sequential(conv, nn.BatchNorm3d(b), nn.ReLU(inplace=True))
        self.layers.append(nn.Conv3d(filters[-1], 2 * units, (frames, side, side)))

    def forward(self, chunks: Tensor) -> Gaussian:
        return Gaussian(*self.layers(_channels_last(chunks.transpose(1, 2))).flatten(1).chunk(2, 1))


class Decoder3d(nn.Module):
    """Contents ``(B, J, Dc)`` and motions ``(B, K, Dm)`` to logits ``(B, J, K, c, 3, H, W)``."""

    def __init__(self, frames: int, size: int, content: int, motion: int, first: int = 32) -> None:
        super().__init__()
        filters, side = _filters_and_side(size, first)
        filters = [2 * count for count in reversed(filters)]
        seed = nn.ConvTranspose3d(content + motion, filters[0], (frames, side, side), bias=False)
        self.layers, self.units = nn.Sequential(seed), (content, motion)
        for a, b in pairwise([*filters, 3]):
            conv = nn.ConvTranspose3d(a, b, KERNEL, STRIDE, padding=1, bias=b == 3)
            self.layers += nn.Sequential(nn.BatchNorm3d(a), nn.ReLU(inplace=True), conv)

    def forward(self, z: Tensor, w: Tensor) -> Tensor:
        content, motion = self.units
        pad = nn.functional.pad
        # [z_j, 0] + [0, w_k] broadcasts to every pair [z_j, w_k]: (B, J, K, Dc + Dm).
        pairs = pad(z, (0, motion))[:, :, None] + pad(w, (content, 0))[:, None]
        first = self.layers[0](pairs.flatten(0, 2)[..., None, None, None])
        logits = self.layers[1:](_channels_last(first))
        return logits.transpose(1, 2).unflatten(0, pairs.shape[:3])

    def arrange(self, chunks: Tensor) -> Tensor:
        """Put the chunks' pixels in the order of the logits. Only the compact decoder differs."""
        return chunks

    pictures = arrange  # its inverse
