"""Scores of a judge's answers. Chapter 10."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr


class Entropies(NamedTuple):
    """How sure and how varied a judge's answers are."""

    conditional: float  # H(y|x), in nats: low if each video is clearly of one class
    marginal: float  # H(y): high if all the classes occur
    inception_score: float  # exp(H(y) - H(y|x)): at most the number of classes


def accuracy(seen: ArrayLike, labels: ArrayLike) -> float:
    """How often the class that the judge names is the true one. It is not adjusted for chance."""
    return float(np.mean(np.equal(seen, labels)))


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
    conditional, marginal = float(entr(p).sum(1).mean()), float(entr(p.mean(0)).sum())
    return Entropies(conditional, marginal, float(np.exp(marginal - conditional)))
