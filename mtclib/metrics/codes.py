"""Scores of codes ``(N, units)`` against known factors ``(N, factors)``. Chapter 10.

The settings are those of the study by Locatello et al. (2019).
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

PRUNED = 0.05  # a unit whose standard deviation is below this gets no vote


def _checked(codes: ArrayLike, factors: ArrayLike) -> tuple[NDArray[np.float64], NDArray[Any]]:
    x, y = np.asarray(codes, float), np.asarray(factors)
    if x.ndim != 2 or y.ndim != 2 or len(x) != len(y) or len(x) < 5:
        raise ValueError(
            f"Expected codes (N, units) and factors (N, factors), with N at least 5, not {x.shape} "
            f"and {y.shape}."
        )
    if not np.isfinite(x).all():
        raise ValueError("The codes hold values that are not finite.")
    for k, column in enumerate(y.T):
        if len(np.unique(column)) < 2:
            raise ValueError(f"Factor {k} has only one value, so there is nothing to predict.")
    return x, y


def _gap(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each factor (column), the best unit's score minus the second best's."""
    ranked = np.sort(np.concatenate([matrix, np.zeros_like(matrix[:1])]), 0)
    return np.array(ranked[-1] - ranked[-2])


def votes(
    codes: ArrayLike, factors: ArrayLike, count: int = 10_000, batch: int = 64, seed: int = 0
) -> NDArray[np.int64]:
    """``[unit, factor]``: how often that unit varied least, in a batch that shares that factor."""
    (x, y), rng = _checked(codes, factors), np.random.RandomState(seed)
    table, spread = np.zeros((x.shape[1], y.shape[1]), int), x.std(0, ddof=1)
    live = np.flatnonzero(spread >= PRUNED)
    x, groups = x[:, live] / spread[live], []
    for k, column in enumerate(y.T):
        rows = (np.flatnonzero(column == value) for value in np.unique(column))
        groups.append([group for group in rows if len(group) > 1])
        if not groups[-1]:
            raise ValueError(f"No two rows share a value of factor {k}.")
    for k in rng.randint(len(groups), size=count) if len(live) else ():
        group = groups[k][rng.randint(len(groups[k]))]
        table[live[x[group[rng.randint(len(group), size=batch)]].var(0).argmin()], k] += 1
    return table


def factorvae_score(codes: ArrayLike, factors: ArrayLike, batch: int = 64, seed: int = 0) -> float:
    """How often the unit of least variance names the factor held fixed (Kim and Mnih, 2018).

    10,000 votes give each unit to a factor, and 5,000 more test that. Chance is 1 / factors.
    """
    owner = votes(codes, factors, 10_000, batch, seed).argmax(1)
    test = votes(codes, factors, 5_000, batch, seed + 1)
    return float(test[np.arange(len(owner)), owner].sum() / 5_000)


def mig(codes: ArrayLike, factors: ArrayLike, bins: int = 20) -> float:
    """The mutual information gap (Chen et al., 2018): how far the best unit leads the second.

    It is a share of the factor's entropy, averaged over the factors.
    """
    x, y = _checked(codes, factors)
    binned = [np.digitize(unit, np.histogram_bin_edges(unit, bins)[:-1]) for unit in x.T]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        information = np.array([[mutual_info_score(f, unit) for f in y.T] for unit in binned])
        return float(np.mean(_gap(information) / [mutual_info_score(f, f) for f in y.T]))


def _svm_accuracy(x: NDArray[Any], y: NDArray[Any], seed: int, **options: Any) -> float:
    train, test = np.split(np.random.RandomState(seed).permutation(len(x)), [len(x) * 4 // 5])
    if len(np.unique(y[train])) < 2:
        return float(np.mean(y[test] == y[train][0]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        svm = LinearSVC(dual=False, **options).fit(x[train], y[train])
        return float(np.mean(svm.predict(x[test]) == y[test]))


def sap(codes: ArrayLike, factors: ArrayLike, seed: int = 0) -> float:
    """Separated attribute predictability (Kumar et al., 2018): the best unit's lead in score.

    One unit's score is the accuracy of a linear SVM on that unit alone, on a fifth of the rows
    that it did not learn from.
    """
    x, y = _checked(codes, factors)

    def score(unit: NDArray[Any], factor: NDArray[Any]) -> float:
        if unit.var() <= 1e-12:
            return 0.0
        return _svm_accuracy(unit[:, None], factor, seed, C=0.01, class_weight="balanced")

    return float(_gap(np.array([[score(unit, f) for f in y.T] for unit in x.T])).mean())


def probe(codes: ArrayLike, labels: ArrayLike, seed: int = 0) -> float:
    """The accuracy of a linear SVM on all the units, for a random fifth of the rows."""
    x, y = _checked(codes, np.asarray(labels)[:, None])
    return _svm_accuracy(StandardScaler().fit_transform(x), y[:, 0], seed)
