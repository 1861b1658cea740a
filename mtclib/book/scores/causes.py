"""Does a swap obey the rules of its new content? The flow's section C.3, in chapter 13."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from mtclib.data.clips import Clip
from mtclib.data.dsprites import CausalDSprites
from mtclib.evaluation.classifier import Classifier
from mtclib.evaluation.evaluate import Reenact
from mtclib.metrics.swaps import r_squared

STEPS = 15.5  # of the grid, each about a pixel, from the middle to a position of 1
SLACK = 1.5  # steps that we allow for the classifier's error
LARGER = 2  # sizes


def wall(size: int) -> float:
    """How many steps from the middle a shape of this size may go."""
    return STEPS - 2 * size


def turns(path: NDArray[np.float64]) -> int:
    """How often a path ``(T,)`` goes back on itself by more than ``SLACK``.

    Example:
        >>> turns(np.array([0, 3, 6, 5.5, 6, 3, 0, 3]))
        2
    """
    legs, heading, low, high = 0, 0, path[0], path[0]
    for place in path:
        low, high = min(low, place), max(high, place)
        now = 1 if place - low > SLACK else -1 if high - place > SLACK else heading
        if now != heading:
            legs, heading = legs + 1, now
        if heading:  # only the furthest point of this leg matters
            low, high = (place, high) if heading > 0 else (low, place)
    return max(legs - 1, 0)


def path_scores(positions: list[NDArray[np.float64]], sizes: list[int]) -> dict[str, float]:
    """For paths ``(T, 2)``: the share of frames ``outside`` the walls of their size, the ``speed``
    in steps along an axis, and the ``turns`` along an axis in one clip."""
    paths = STEPS * np.stack(positions)
    walls = np.array([wall(size) for size in sizes])[:, None]
    return {
        "outside": float((abs(paths).max(2) > walls + SLACK).mean()),
        "speed": float(abs(np.diff(paths, axis=1)).mean()),
        "turns": float(np.mean([turns(axis) for path in paths for axis in path.T])),
    }


def _pairs(
    clips: CausalDSprites, count: int, wanted: Callable[[int, int], bool]
) -> Iterator[tuple[Clip, Clip]]:
    """Seeded pairs, chosen by how the source's shape and size differ from the driver's."""
    for source, driver, _ in clips.swaps(1000 * count, seed=0, any_causes=True):
        shape, size = (source.factors[name] - driver.factors[name] for name in clips.causes)
        if wanted(shape, size):
            yield source, driver
            if not (count := count - 1):
                return
    raise ValueError(f"These {len(clips)} clips hold too few shapes and sizes.")


def causal_scores(
    reenact: Reenact, clips: CausalDSprites, judge: Classifier, pairs: int = 200
) -> dict[str, float]:
    """The size causes the path, and the shape the rotation. Change one cause at a time.

    - ``r2/position``: between other shapes of one size, where the path should survive;
    - ``r2/rotation``: between other sizes of one shape, where the rotation should;
    - with a source at least two sizes larger than its driver: the ``correlation`` of the two paths,
      how often the swap has the source's ``size``, and :func:`path_scores` of the ``swap``, of the
      source drawn on a ``copy`` of the driver's path, and of the ``real`` source.
    """
    scores = {}
    for track, wanted in (
        ("position", lambda shape, size: shape != 0 and size == 0),
        ("rotation", lambda shape, size: shape == 0 and size != 0),
    ):
        found = [
            (judge.read(reenact(source.video, driver.video))[track], driver.factors[track])
            for source, driver in _pairs(clips, pairs, wanted)
        ]
        scores[f"r2/{track}"] = r_squared(*map(np.concatenate, zip(*found, strict=True)))

    paths: dict[str, list[NDArray[np.float64]]] = {"copy": [], "swap": [], "real": []}
    sizes, kept = [], []
    for source, driver in _pairs(clips, pairs, lambda shape, size: size >= LARGER):
        seen = judge.read(reenact(source.video, driver.video))
        paths["swap"].append(seen["position"])
        paths["copy"].append(judge.read(clips.render(source.factors, driver.factors))["position"])
        paths["real"].append(judge.read(source.video)["position"])
        sizes.append(source.factors["size"])
        kept.append(seen["size"] == sizes[-1])
    for name, positions in paths.items():
        scores |= {f"{name}/{key}": value for key, value in path_scores(positions, sizes).items()}
    correlation = np.corrcoef(np.ravel(paths["swap"]), np.ravel(paths["copy"]))[0, 1]
    return scores | {"correlation": float(correlation), "size": float(np.mean(kept))}
