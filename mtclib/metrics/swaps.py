"""Scores of swaps: against the true swap, by a classifier, and as pictures. Chapters 1 and 10."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

RADIUS = 5  # of SSIM's window, which is 11 pixels wide


def swap_skill(output: ArrayLike, source: ArrayLike, driver: ArrayLike) -> float:
    """This book's own measure: ``1 - MSE(output) / (min(MSE(source), MSE(driver)) / 2)``.

    Each argument holds squared errors against the true swap, and is pooled over all pairs. The
    truth scores 1, a model that ignores one input at most 0, and a copy of an input at most -1.

    Example:
        >>> swap_skill(output=[0.1, 0.1], source=[1.0, 3.0], driver=[4.0, 4.0])
        0.9
    """
    error, from_source, from_driver = (np.asarray(e).mean() for e in (output, source, driver))
    return float(1 - 2 * error / min(from_source, from_driver))


def r_squared(predicted: ArrayLike, true: ArrayLike) -> float:
    """The share of the variance of ``true`` ``(N, D)`` that is explained, pooled over columns."""
    predicted, true = np.asarray(predicted), np.asarray(true)
    return float(1 - ((predicted - true) ** 2).sum() / ((true - true.mean(0)) ** 2).sum())


class Entropies(NamedTuple):
    """How sure and how varied an evaluation classifier's answers are."""

    conditional: float  # H(y|x), in nats: low if each video is clearly of one class
    marginal: float  # H(y): high if all the classes occur
    inception_score: float  # exp(H(y) - H(y|x)): at most the number of classes


def accuracy(predicted: ArrayLike, labels: ArrayLike) -> float:
    """How often the predicted class is the true one. It is not adjusted for chance."""
    return float(np.mean(np.equal(predicted, labels)))


def chance(labels: ArrayLike) -> float:
    """The :func:`accuracy` of always naming the commonest class, which needs no look at a video.

    Example:
        >>> chance(["talk", "talk", "talk", "nod"])
        0.75
    """
    counts = np.unique(labels, return_counts=True)[1]
    return float(counts.max() / counts.sum())


def entropies(probabilities: ArrayLike) -> Entropies:
    """``H(y|x)``, ``H(y)`` and the inception score (Salimans et al., 2016).

    Example:
        >>> round(entropies(np.eye(4)).inception_score, 6)
        4.0
    """
    p = np.asarray(probabilities, float)
    if p.ndim != 2 or not len(p) or p.min() < 0 or not np.allclose(p.sum(1), 1, atol=1e-3):
        raise ValueError("Expected probabilities (N, classes), each row of which sums to 1.")
    conditional = float(scipy.special.entr(p).sum(1).mean())
    marginal = float(scipy.special.entr(p.mean(0)).sum())
    return Entropies(conditional, marginal, float(np.exp(marginal - conditional)))


def ssim(a: ArrayLike, b: ArrayLike) -> float:
    """The structural similarity (Wang et al., 2004) of pictures ``(..., H, W)`` in [0, 1].

    It is the mean over all leading axes, such as frames and channels.
    """
    x, y = np.asarray(a, np.float32), np.asarray(b, np.float32)
    if x.shape != y.shape or x.ndim < 2 or min(x.shape[-2:]) <= 2 * RADIUS:
        raise ValueError(
            f"Expected two equal shapes (..., H, W) of at least 11 pixels a side, not {x.shape} "
            f"and {y.shape}."
        )
    if not (-1e-4 <= min(x.min(), y.min()) <= max(x.max(), y.max()) <= 1 + 1e-4):
        raise ValueError("The pictures must lie in [0, 1].")
    products = np.stack([x, y, x * y, x * x + y * y])
    local = scipy.ndimage.gaussian_filter(products, 1.5, radius=RADIUS, axes=(-2, -1))
    mean_x, mean_y, cross, squares = local[..., RADIUS:-RADIUS, RADIUS:-RADIUS]
    both, each = mean_x * mean_y, mean_x**2 + mean_y**2
    brightness = (2 * both + 0.01**2) / (each + 0.01**2)
    structure = (2 * (cross - both) + 0.03**2) / (squares - each + 0.03**2)
    return float((brightness * structure).mean(dtype=float))


def _root(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """A matrix R, with no more rows than there are samples, whose RᵀR is their covariance."""
    return np.array(np.linalg.qr(features - features.mean(0), "r") / (len(features) - 1) ** 0.5)


def frechet_distance(a: ArrayLike, b: ArrayLike) -> float:
    """The squared distance between Gaussians that are fitted to two sets of features ``(N, D)``.

    It is FID only if the features are Inception's. It grows as N shrinks, so hold N fixed.
    """
    x, y = np.asarray(a, float), np.asarray(b, float)
    if x.ndim != 2 or y.ndim != 2 or x.shape[1] != y.shape[1] or min(len(x), len(y)) < 2:
        raise ValueError(f"Expected two sets of features (N, D), not {x.shape} and {y.shape}.")
    r, s = _root(x), _root(y)
    # The singular values of R Sᵀ are the roots of the eigenvalues of the covariances' product.
    # This stays exact and quick with fewer samples than features, where those are singular.
    shape = np.square(r).sum() + np.square(s).sum() - 2 * np.linalg.norm(r @ s.T, "nuc")
    return max(float(np.square(x.mean(0) - y.mean(0)).sum() + shape), 0.0)
