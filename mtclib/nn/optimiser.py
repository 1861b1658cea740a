"""Adam, or Muon for matrices with Adam for the rest, and the learning-rate schedule."""

from dataclasses import dataclass
from typing import Literal, cast

import torch
from torch import Tensor, nn

from mtclib.checks import Count, Positive, Whole, check_fields


@dataclass(frozen=True)
class Optimisation:
    """The settings of training that are not the model's."""

    batch: Count = 4
    learning_rate: Positive = 1e-3
    optimiser: Literal["adam", "muon"] = "adam"
    augment: bool = False  # mirror, zoom, shift and tint each window at random
    mixed_precision: bool = False
    compile: bool = False
    micro_batch: Count | None = None  # the most windows that pass through the model at once
    validate_every: Whole | None = None  # steps

    def __post_init__(self) -> None:
        check_fields(self)

    def parts(self, windows: int) -> int:
        """In how many parts, of about equal size, so many windows pass through the model."""
        return -(-windows // (self.micro_batch or windows))


def schedule(step: int, steps: int) -> float:
    """The share of the learning rate: 30 steps of warm-up, flat, then falling over the last half.

    It depends on nothing else, so an extended run climbs back and falls again towards its new end.
    """
    return min((step + 1) / 30, 1, 2 * (1 - step / steps))


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push all singular values towards 1, with five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    # Each step multiplies x by a polynomial in x x'. Collecting the product on that small square
    # matrix, and touching x once, takes a third of the arithmetic.
    gram, product = x @ x.T, None
    for step in range(5):
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        product = factor if product is None else factor @ product
        if step < 4:
            gram = factor @ gram @ factor
    return cast(Tensor, product) @ x


class Optimiser:
    """Updates parameters, and keeps its state as plain named tensors.

    Muon (Jordan et al., 2024) orthogonalises each matrix's momentum, here with a weight decay of
    0.05. ``torch.optim.Muon`` refuses convolution kernels and computes in bfloat16, which most CPUs
    only emulate, hence this one.
    """

    def __init__(self, parameters: list[nn.Parameter], settings: Optimisation) -> None:
        muon = settings.optimiser == "muon"
        self.rate = settings.learning_rate
        self.momenta = {p: torch.zeros_like(p) for p in parameters if muon and p.ndim > 1}
        others = [p for p in parameters if p not in self.momenta]
        self.adam = torch.optim.Adam([{"params": others}], betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, share: float) -> None:
        """Apply the gradients at ``share`` of the learning rate."""
        rate = self.adam.param_groups[0]["lr"] = self.rate * share
        self.adam.step()
        for p, momentum in self.momenta.items():
            if p.grad is not None:
                ahead = p.grad.lerp(momentum.lerp_(p.grad, 0.1), 0.9).flatten(1)  # Nesterov
                length = 0.2 * max(ahead.shape) ** 0.5  # about the size of an Adam update
                p.mul_(1 - 0.05 * rate).sub_(
                    orthogonalise(ahead).view(p.shape), alpha=rate * length
                )

    def state(self) -> dict[str, Tensor]:
        """Everything needed to continue."""
        state = {f"muon.{i}": momentum for i, momentum in enumerate(self.momenta.values())}
        for i, values in self.adam.state_dict()["state"].items():
            state |= {f"adam.{i}.{key}": value for key, value in values.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        """Continue from :meth:`state`."""
        for i, momentum in enumerate(self.momenta.values()):
            momentum.copy_(state[f"muon.{i}"])
        adam = self.adam.state_dict()
        for name, value in state.items():
            if name.startswith("adam."):
                _, index, key = name.split(".")
                adam["state"].setdefault(int(index), {})[key] = value
        self.adam.load_state_dict(adam)
