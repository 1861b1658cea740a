"""The diagonal Gaussian that an encoder returns. Chapter 2."""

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
        """Draw ``mean + sigma * epsilon``, through which gradients flow."""
        epsilon = noise(self.mean.shape, self.mean, generator)
        return self.mean + (self.log_variance / 2).exp() * epsilon

    def kl(self, other: "Gaussian | None" = None) -> Tensor:
        """The KL divergence to ``N(0, I)``, or to ``other``, in nats and summed over units."""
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

        Precisions add, and each mean counts in proportion to its precision (chapter 7).
        """
        mean = ((-self.log_variance).softmax(dim) * self.mean).sum(dim, keepdim=True)
        return Gaussian(mean, -(-self.log_variance).logsumexp(dim, keepdim=True))


def crossed(q: Gaussian, x: Tensor) -> Tensor:
    """``[i, j, ..., d]`` is the log-density of unit d of sample i under the posterior of item j."""
    return Gaussian(*(part[None, ..., None] for part in q)).log_density(x[:, None, ..., None])


def log_aggregate(log_densities: Tensor) -> Tensor:
    """``log q(x_i)``: the log of the mean density over the items j, which are the second axis."""
    return log_densities.logsumexp(1) - math.log(log_densities.shape[1])
