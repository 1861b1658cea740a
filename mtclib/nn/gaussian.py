"""The diagonal Gaussian that an encoder returns, and the densities of a batch. Chapter 2."""

import math
from typing import NamedTuple

import torch
from torch import Tensor


def noise(shape: tuple[int, ...], like: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """Standard normal noise, drawn on the CPU so that a seed means the same on every device."""
    return torch.randn(shape, generator=generator).to(like)


def log_standard_normal(x: Tensor) -> Tensor:
    """``log N(x; 0, I)``, summed over the last axis."""
    return -(x**2 + math.log(2 * math.pi)).sum(-1) / 2


class Gaussian(NamedTuple):
    """``N(mean, exp(log_variance))``, with the code's units on the last axis."""

    mean: Tensor
    log_variance: Tensor

    def sample(self, generator: torch.Generator | None = None) -> Tensor:
        """A reparameterised sample ``μ + σ ε``, so that gradients flow to μ and σ."""
        epsilon = noise(self.mean.shape, self.mean, generator)
        return self.mean + (self.log_variance / 2).exp() * epsilon

    def kl(self, other: "Gaussian | None" = None) -> Tensor:
        """The KL divergence in nats to ``other``, or to N(0, I): ``½ Σ (μ² + σ² − 1 − log σ²)``."""
        if other is not None:  # it is the same after both are scaled to make the other N(0, I)
            mean = (self.mean - other.mean) / (other.log_variance / 2).exp()
            return Gaussian(mean, self.log_variance - other.log_variance).kl()
        return (self.mean**2 + self.log_variance.exp() - 1 - self.log_variance).sum(-1) / 2

    def log_density(self, x: Tensor) -> Tensor:
        """The log-density at ``x``, summed over units."""
        standardised = (x - self.mean) / (self.log_variance / 2).exp()
        return log_standard_normal(standardised) - self.log_variance.sum(-1) / 2

    def product(self, dim: int) -> "Gaussian":
        """The normalised product of the Gaussians along ``dim``, which keeps a length of 1.

        Precisions add: ``1/σ² = Σ_t 1/σ_t²``, and ``μ = σ² Σ_t μ_t/σ_t²``. Chapter 7.
        """
        mean = ((-self.log_variance).softmax(dim) * self.mean).sum(dim, keepdim=True)
        return Gaussian(mean, -(-self.log_variance).logsumexp(dim, keepdim=True))


def pairwise_log_density(q: Gaussian, x: Tensor) -> Tensor:
    """``[i, j, ..., d]`` is the log-density of unit d of sample i under the posterior of item j."""
    return Gaussian(*(part[None, ..., None] for part in q)).log_density(x[:, None, ..., None])


def log_aggregate(log_densities: Tensor) -> Tensor:
    """The aggregate posterior ``log q(x_i) ≈ log mean_j q(x_i | j)``, with j on the second axis.

    Published code also divides by the size of the training set, a constant that has no gradient.
    """
    return log_densities.logsumexp(1) - math.log(log_densities.shape[1])
