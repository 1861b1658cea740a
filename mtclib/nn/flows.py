"""Invertible layers on sequences ``(B, T, D)``, each told a context z ``(B, T, C)``. Chapter 6.

``forward`` goes from the data towards the noise, and also returns ``log |det|`` of its Jacobian
for each sequence. ``inverse`` goes back. Every layer starts as the identity, or a reordering.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Conditioner(nn.Module):
    """Three linear layers that give a shift, and a log-scale between ``-limit`` and ``limit``."""

    def __init__(self, inputs: int, width: int, outputs: int, limit: float) -> None:
        super().__init__()
        self.limit, self.top = limit, nn.Linear(width, 2 * outputs)
        self.body = nn.Sequential(
            nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        nn.init.zeros_(self.top.weight)
        nn.init.zeros_(self.top.bias)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        shift, raw = self.top(self.body(torch.cat(inputs, -1))).chunk(2, -1)
        return shift, self.limit * (raw / self.limit).tanh()


class Coupling(nn.Module):
    """Affine coupling: ``(a, b) → ((b − m) / exp(ℓ), a)``, with m and ℓ read from a and z."""

    def __init__(self, units: int, context: int, width: int) -> None:
        super().__init__()
        self.half_units = units // 2
        self.net = Conditioner(self.half_units + context, width, units - self.half_units, limit=1)

    def forward(self, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        kept, changed = x.tensor_split([self.half_units], -1)
        shift, log_scale = self.net(kept, z)
        return torch.cat([(changed - shift) / log_scale.exp(), kept], -1), -log_scale.sum((1, 2))

    def inverse(self, y: Tensor, z: Tensor) -> Tensor:
        changed, kept = y.tensor_split([-self.half_units], -1)
        shift, log_scale = self.net(kept, z)
        return torch.cat([kept, changed * log_scale.exp() + shift], -1)


class Standardise(nn.Module):
    """Subtract a mean and divide by a deviation, both set once from data and never trained."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, units: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(units))
        self.register_buffer("deviation", torch.ones(units))

    def forward(self, x: Tensor, z: Tensor | None = None) -> tuple[Tensor, Tensor]:
        log_det = -x.shape[1] * self.deviation.log().sum()
        return (x - self.mean) / self.deviation, log_det.expand(len(x))

    def inverse(self, y: Tensor, z: Tensor | None = None) -> Tensor:
        return y * self.deviation + self.mean


class Mix(nn.Module):
    """Multiply each frame by one learned matrix, whatever the context."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.change = nn.Parameter(torch.zeros(units * units))  # flat: weight decay would hurt
        self.log_scale = nn.Parameter(torch.zeros(units))

    def matrix(self) -> Tensor:
        units = len(self.log_scale)
        identity = torch.eye(units, device=self.change.device)
        return (identity + self.change.view(units, units)) * self.log_scale.exp()

    def forward(self, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        matrix = self.matrix()
        return x @ matrix, (x.shape[1] * matrix.slogdet()[1]).expand(len(x))

    def inverse(self, y: Tensor, z: Tensor) -> Tensor:
        return torch.linalg.solve(self.matrix(), y, left=False)


class Autoregressive(nn.Module):
    """``y_t = (x_t − m) / exp(ℓ)``, with m and ℓ read from the frame before, and from z.

    It runs forwards for all frames at once, and backwards one frame at a time.
    """

    def __init__(self, units: int, context: int, width: int) -> None:
        super().__init__()
        self.net = Conditioner(units + 1 + context, width, units, limit=4)
        self.carry = nn.Parameter(torch.zeros(units))  # how much of its last value a unit keeps

    def predict(self, before: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """``before`` is the previous frame followed by a 1, or all zeros at the first frame."""
        shift, log_scale = self.net(before, z)
        return shift + self.carry * before[..., :-1], log_scale

    def forward(self, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        before = F.pad(F.pad(x, (0, 1), value=1), (0, 0, 1, -1))  # append a 1; delay by a frame
        shift, log_scale = self.predict(before, z)
        return (x - shift) / log_scale.exp(), -log_scale.sum((1, 2))

    def inverse(self, y: Tensor, z: Tensor) -> Tensor:
        before, frames = y.new_zeros(len(y), y.shape[2] + 1), []
        for t in range(y.shape[1]):
            shift, log_scale = self.predict(before, z[:, t])
            frames.append(y[:, t] * log_scale.exp() + shift)
            before = F.pad(frames[-1], (0, 1), value=1)
        return torch.stack(frames, 1)


class Carry(Autoregressive):
    """Linear autoregression: each unit's shift is a share of its last value, for any context.

    It cannot round a noisy value to the nearest class, so it is a poor place to keep content.
    """

    def __init__(self, units: int) -> None:
        nn.Module.__init__(self)
        self.carry = nn.Parameter(torch.zeros(units))
        self.first, self.later = (nn.Parameter(torch.zeros(units)) for _ in range(2))  # log-scales

    def predict(self, before: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        return self.carry * before[..., :-1], self.first.lerp(self.later, before[..., -1:])


class Flow(nn.ModuleList):
    """Layers in sequence. Their log-determinants add."""

    def forward(self, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        total = x.new_zeros(len(x))
        for layer in self:
            x, log_det = layer(x, z)
            total = total + log_det
        return x, total

    def inverse(self, y: Tensor, z: Tensor) -> Tensor:
        layer: Any
        for layer in reversed(self):
            y = layer.inverse(y, z)
        return y
