"""A toy model of a video in chunks, whose every term is exact: in nats, with the paper's signs.

Chunk k has two pixels, ``(u_k, y_k) = (z, w_k) + N(0, noise I)``, which is also the decoder. The
encoders are the exact posteriors given one chunk.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def log_normal(x: ArrayLike, mean: ArrayLike, variance: float) -> Array:
    """``log N(x; mean, variance)``, element by element."""
    return np.asarray(-(np.log(2 * np.pi * variance) + np.subtract(x, mean) ** 2 / variance) / 2)


def kl_normal(
    mean: ArrayLike, variance: float, to_mean: float = 0, to_variance: float = 1
) -> Array:
    """``KL(N(mean, variance) || N(to_mean, to_variance))``, element by element."""
    ratio = variance / to_variance
    return np.asarray(
        (np.subtract(mean, to_mean) ** 2 / to_variance + ratio - 1 - np.log(ratio)) / 2
    )


@dataclass(frozen=True)
class GaussianChunks:
    """One observed window of the Gaussian chunk toy model.

    Example:
        >>> round(GaussianChunks().log_evidence(), 4)
        -7.2557
    """

    u: tuple[float, ...] = (1, 1)  # each chunk's content pixel
    y: tuple[float, ...] = (2, -2)  # each chunk's motion pixel
    noise: float = 0.25  # a variance

    @property
    def order(self) -> int:
        """O, the number of chunks."""
        return len(self.u)

    def encoder(self, pixels: ArrayLike) -> tuple[Array, float]:
        """The mean for each pixel, and the variance, of its code's one-chunk posterior."""
        return np.asarray(pixels) / (1 + self.noise), self.noise / (1 + self.noise)

    def log_evidence(self) -> float:
        """``log p(x)`` when all chunks share one z."""
        u, covariance = np.array(self.u), 1 + self.noise * np.eye(self.order)
        content = (
            -(np.linalg.slogdet(2 * np.pi * covariance)[1] + u @ np.linalg.solve(covariance, u)) / 2
        )
        return float(content + log_normal(self.y, 0, 1 + self.noise).sum())

    def log_evidence_of_chunks(self) -> float:
        """``sum_k log p(x_k)``, the evidence when each chunk has a z of its own."""
        return float(log_normal(self.u + self.y, 0, 1 + self.noise).sum())

    def likelihoods(self) -> Array:
        """``E log p(x_k | w_k, z_j)`` at ``[j, k]``."""
        (z, variance), (w, _) = self.encoder(self.u), self.encoder(self.y)
        at_means = log_normal(self.u, z[:, None], self.noise) + log_normal(self.y, w, self.noise)
        return at_means - variance / self.noise

    def blind(self) -> float:
        """The expected L_b of (6). The driver cancels."""
        z, variance = self.encoder(self.u)
        pairs = ((z[:, None] - z) ** 2 + 2 * variance) / (2 * self.noise)
        return float(self.order * (pairs.trace() - pairs.sum()))

    def terms(self, leak: bool = False) -> dict[str, float]:
        """L_r, L_b, L_a and L_m. With ``leak``, each w_k also carries its chunk's content, and
        the decoder ignores z."""
        table = self.likelihoods()
        content, motion = (-float(kl_normal(*self.encoder(x)).sum()) for x in (self.u, self.y))
        if leak:
            return {
                "L_r": self.order * float(table.trace()),
                "L_b": 0,
                "L_a": 0,
                "L_m": content + motion,
            }
        return {"L_r": float(table.sum()), "L_b": self.blind(), "L_a": content, "L_m": motion}

    def chunkwise_elbo(self) -> float:
        """Objective (2): each chunk's own ELBO, added up."""
        t = self.terms()
        return float(self.likelihoods().trace()) + t["L_a"] + t["L_m"]

    def objective(self, blind_weight: float = 1, beta: float = 1, leak: bool = False) -> float:
        """L of (7)."""
        t = self.terms(leak)
        return t["L_r"] + blind_weight * t["L_b"] + beta * (t["L_a"] + t["L_m"])

    def bound(self, leak: bool = False) -> float:
        """``B = (L_r + L_a) / O + L_m``, which never exceeds ``log p(x)``."""
        t = self.terms(leak)
        return (t["L_r"] + t["L_a"]) / self.order + t["L_m"]
