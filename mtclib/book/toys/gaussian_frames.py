"""Videos of one-number Gaussian frames, where the flow's objective has a closed form.

Chapter 7 and the appendix. Values are in nats, and expectations over codes and orders are exact.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from mtclib.book.toys.chunks import Array, kl_normal, log_normal


@dataclass(frozen=True)
class GaussianFrames:
    """One video of the Gaussian frame toy model: ``z ~ N(0, 1)``, ``x_t = z + sqrt(noise) w_t``.

    Each frame's encoder is the exact posterior given that frame alone.

    Example:
        >>> round(GaussianFrames().log_evidence(), 4)
        -3.5502
    """

    x: tuple[float, ...] = (1, 2)
    noise: float = 0.25  # a variance

    def encoder(self) -> tuple[Array, float]:
        """The mean for each frame, and the variance, of ``q(z | x_t)``."""
        return np.array(self.x) / (1 + self.noise), self.noise / (1 + self.noise)

    def aggregate(self) -> tuple[float, float]:
        """The mean and variance of the normalised product of the frames' posteriors."""
        means, variance = self.encoder()
        return float(means.mean()), variance / len(means)

    def posterior(self) -> tuple[float, float]:
        """The mean and variance of the true ``p(z | x)``."""
        return sum(self.x) / (len(self.x) + self.noise), self.noise / (len(self.x) + self.noise)

    def log_evidence(self) -> float:
        """``log p(x)``."""
        x, covariance = np.array(self.x), 1 + self.noise * np.eye(len(self.x))
        log_det = np.linalg.slogdet(2 * np.pi * covariance)[1]
        return float(-(log_det + x @ np.linalg.solve(covariance, x)) / 2)

    def expected(self, means: ArrayLike, variance: float) -> Array:
        """``E log p(x_t | z~_t)`` for each frame, when ``z~_t ~ N(means, variance)``."""
        return log_normal(self.x, means, self.noise) - variance / (2 * self.noise)

    def elbo(self, mean: float, variance: float) -> float:
        """The unshuffled ELBO (S4), for any Gaussian ``q(z | x)``."""
        return float(self.expected(mean, variance).sum() - kl_normal(mean, variance))

    def shuffled_likelihood(self) -> float:
        """``E log p(x | z~)``, by going through every order."""
        means, variance = self.encoder()
        return float(np.mean([self.expected(c, variance).sum() for c in permutations(means)]))

    def objectives(self) -> dict[str, float]:
        """S of (S25), and the two repairs that subtract the mean or the sum of the frames' KLs."""
        each = kl_normal(*self.encoder())
        rates = {"S": kl_normal(*self.aggregate()), "mean": each.mean(), "sum": each.sum()}
        return {name: self.shuffled_likelihood() - float(kl) for name, kl in rates.items()}


def shuffling_loss(reads: tuple[int | None, ...], noise: float = 0.25) -> float:
    """Delta of (S9), averaged over the videos of the Gaussian frame toy model.

    The decoder centres frame ``t`` on the code in place ``reads[t]``, or ignores the codes if
    that is ``None``. Places count from zero.

    Example:
        >>> round(shuffling_loss((None, 0)), 2)
        -0.4
    """
    frames = len(reads)
    covariance, gain = 1 + noise * np.eye(frames), 1 / (1 + noise)
    errors = (1 + noise) - 2 * gain * covariance + gain + noise * gain  # E (x_t - z_j)^2 at [t, j]
    lost = [errors[t].mean() - errors[t, j] for t, j in enumerate(reads) if j is not None]
    return float(sum(lost) / (2 * noise))


def copying_loss(r: ArrayLike, frames: int, alpha: float = 10, beta: float = 0.5) -> Array:
    """``J - alpha H(x)`` for independent frames, when each code explains a share ``r`` of its own
    frame's variance. The decoder is linear and has no memory; it and the prior are optimal."""
    r = np.asarray(r)
    return np.asarray(alpha * frames / 2 * np.log(1 - r / frames**2) - beta / 2 * np.log(1 - r))


def rotated_swap_error(turn: float = 1) -> float:
    """The mean squared change in ``epsilon ~ N(0, I_2)`` when ``w = Rotation(turn s) epsilon``
    is decoded with another ``s``. By quadrature over ``s - s' ~ N(0, 2)``."""
    points, weights = np.polynomial.hermite_e.hermegauss(60)
    chord = 2 - 2 * np.cos(turn * np.sqrt(2) * points)  # squared, for a unit vector
    return float(2 * weights @ chord / weights.sum())


def exchanged_pair(
    drift: float = 0, correlation: float = 0, variance: float = 1
) -> dict[str, float]:
    """Two frames of unit variance and means 0 and ``drift``, whose codes ``z_t = x_t + N(0,
    variance)`` are exchanged. Gives both sides of (S54), and what the codes say about them."""
    frames = np.array([[1, correlation], [correlation, 1]])
    codes = frames + variance * np.eye(2)
    gain = frames @ np.linalg.inv(codes)  # E[x | Z] moves by gain times a change in Z
    move = gain @ [1, -1]  # for each unit of z_1 - z_2, when the two are exchanged
    gap = drift**2 + 2 - 2 * correlation  # E (x_1 - x_2)^2
    left = (gap + 2 * variance) * move @ np.linalg.solve(frames - gain @ frames, move) / 2
    return {
        "left side": float(left),
        "V": gap / variance,
        "I(Z; d)": float(np.linalg.slogdet(codes / variance)[1] / 2),
        "I(z; d)": float(np.log(1 + frames.mean() / (variance / 2)) / 2),
    }
