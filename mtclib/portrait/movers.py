"""The networks by which the warp reads a picture and a change, and moves the picture. Chapter 17.

Shapes use B videos and T frames.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.portrait.warping import gaussian_window, places, resized

FEATURES = 24  # that describe each place of the source


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1)
    return nn.Sequential(conv, nn.GroupNorm(4, outputs), nn.SiLU())


def convolutions(*steps: tuple[int, int, int]) -> nn.Sequential:
    """A 3 x 3 convolution and a SiLU for each of the ``steps``: its inputs, outputs and stride."""
    convs = [nn.Conv2d(a, b, 3, stride, 1) for a, b, stride in steps]
    for conv in convs:
        nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(*(nn.Sequential(conv, nn.SiLU()) for conv in convs))


def _with_coordinates(x: Tensor) -> Tensor:
    """Feature maps with two more channels, which hold each pixel's x and y."""
    x = torch.cat([x, places(x.shape[-1], x.device).expand(len(x), -1, -1, -1).to(x)], 1)
    return x.contiguous(memory_format=torch.channels_last)


class ChangeEncoder(nn.Module):
    """Reads how grey frames ``(B, T, 1, 64, 64)`` differ from a reference ``(B, 1, 64, 64)``."""

    def __init__(self, units: int) -> None:
        super().__init__()
        layers = [*convolutions((3, 16, 2), (16, 32, 2), (34, 32, 1), (32, 48, 2), (48, 64, 2))]
        self.near, self.far = nn.Sequential(*layers[:2]), nn.Sequential(*layers[2:])
        self.top = nn.Sequential(nn.Linear(64, 96), nn.SiLU(), nn.Linear(96, units))

    def forward(self, frames: Tensor, reference: Tensor) -> Tensor:
        now = torch.cat([reference[:, None], frames], 1)
        then = reference[:, None].expand_as(now)
        x = torch.cat([2 * (now - then), now / 2, then / 2], 2).flatten(0, 1)
        x = self.far(_with_coordinates(self.near(x.contiguous(memory_format=torch.channels_last))))
        codes = self.top(2 * x.mean((2, 3))).unflatten(0, now.shape[:2])
        return codes[:, 1:] - codes[:, :1]


class SourceReader(nn.Module):
    """A U-Net. It describes each place of a picture, at half its size, and finds the head."""

    def __init__(self) -> None:
        super().__init__()
        steps = [(5, 16), (16, 32), (32, 48), (48, 64)]
        self.down = nn.ModuleList(_layer(a, b, 2) for a, b in steps)
        self.middle = _layer(64, 64)
        self.up = nn.ModuleList(
            [_layer(64 + 50, 40), _layer(40 + 34, 24), _layer(24 + 18, FEATURES)]
        )
        self.head = nn.Conv2d(24, 1, 1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        window = gaussian_window(pictures.shape[-1], 0.1, 0.5, 0.5, pictures.device) / 3
        centred = pictures - (pictures * window).sum((1, 2, 3), keepdim=True)
        spread = (centred.square() * window).sum((1, 2, 3), keepdim=True).sqrt()
        x, skips, ups = _with_coordinates(centred / (2 * spread + 0.02)), [], []
        for layer in self.down:
            skips.append(x := layer(x))
        x = self.middle(skips.pop())
        for layer, skip in zip(self.up, reversed(skips), strict=True):
            x = layer(_with_coordinates(torch.cat([resized(x, skip.shape[-1]), skip], 1)))
            ups.append(x)
        return x, (self.head(ups[1]) + 1).sigmoid()


class Mover(nn.Module):
    """Turns features ``(B, F, s, s)`` and codes ``(B, T, Dm)`` into maps ``(B T, 7, s, s)``.

    The code sets the weights of a small network, which then looks at each place alone.
    """

    def __init__(self, units: int) -> None:
        super().__init__()
        self.weights = nn.Sequential(nn.Linear(units, 64), nn.SiLU(), nn.Linear(64, FEATURES**2))
        self.top = nn.Linear(FEATURES, 7, bias=False)

    def forward(self, features: Tensor, codes: Tensor) -> Tensor:
        weights = self.weights(F.pad(codes, (0, 0, 1, 0)))  # a code of zero goes first
        hidden = F.silu(weights.view(len(codes), -1, FEATURES) @ features.flatten(2))
        maps = self.top.weight @ hidden.unflatten(1, (-1, FEATURES))
        return (maps[:, 1:] - maps[:, :1]).reshape(-1, 7, *features.shape[2:])
