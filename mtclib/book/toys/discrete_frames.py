"""Videos of a few symbols, where every outcome can be listed. Chapter 8 and the appendix.

A random variable is an array with one row for each equally likely outcome. Values are in nats.
"""

from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike


def entropy(*variables: ArrayLike) -> float:
    """The joint entropy of the variables."""
    _, counts = np.unique(np.column_stack(variables), axis=0, return_counts=True)
    return float(counts @ np.log(counts.sum() / counts) / counts.sum())


def information(a: ArrayLike, b: ArrayLike) -> float:
    """The mutual information ``I(a; b)``."""
    return max(entropy(a) + entropy(b) - entropy(a, b), 0.0)  # rounding may dip below zero


class CopiedFrames:
    """The 16-symbol toy model: independent, uniform frames, whose codes copy them.

    Nothing in these videos is static, so a disentangled content code would be empty.

    Attributes:
        x: The frames, which are also their codes.
        shuffled: The shuffled codes.
        z: The aggregated code, times the number of frames.

    Example:
        >>> round(CopiedFrames().objectives()["S"], 4)
        -5.2294
    """

    def __init__(self, frames: int = 2, symbols: int = 16, fixed_points: bool = True) -> None:
        orders = np.array(list(permutations(range(frames))))
        if not fixed_points:
            orders = orders[(orders != np.arange(frames)).all(1)]
        videos = np.array(list(product(range(symbols), repeat=frames)))
        self.frames = frames
        self.x, self.shuffled = videos.repeat(len(orders), 0), videos[:, orders].reshape(-1, frames)
        self.z = self.x.sum(1)

    def decoder_cost(self, memory: bool = True) -> float:
        """``-E log p(x | z~)`` for the best autoregressive decoder, which may remember codes."""
        total = 0.0
        for t in range(self.frames):
            known = self.x[:, :t], self.shuffled[:, (0 if memory else t) : t + 1]
            total += entropy(self.x[:, t], *known) - entropy(*known)
        return total

    def objectives(self) -> dict[str, float]:
        """The shuffled objective S and its two repairs, each with its best prior, beside the most
        that any expected log-likelihood can be."""
        cost, one_code = self.decoder_cost(), entropy(self.x[:, 0])
        return {
            "decoder cost": cost,
            "KL": entropy(self.z),
            "S": -cost - entropy(self.z),
            "-H(x)": -entropy(self.x),
            "mean": -self.decoder_cost(memory=False) - one_code,
            "sum": -cost - self.frames * one_code,
        }
