"""Divide whole videos, or the stretches of a long one, into splits. Chapter 14.

This happens before any training window is cut, so that no frame is in two splits.
"""

import hashlib
import math
import warnings
from collections.abc import Mapping, Sequence

from mtclib.checks import check_choice, check_count, check_number
from mtclib.data.clips import SPLITS
from mtclib.data.labels import Labels

FOLDS, SCENARIOS = 5, ("soft", "appearance", "motion")
SPELLINGS = {"training": "train", "validation": "val", "valid": "val", "testing": "test"}
SHORTEST, LONGEST = 32, 100  # frames of a clip that is cut from a long recording
LONG = 10 * SHORTEST  # frames from which a recording fills all three splits


def check_fold(
    fold: int, scenario: str = "soft", folds: int = FOLDS, scenarios: tuple[str, ...] = SCENARIOS
) -> None:
    """Refuse an unknown fold or scenario."""
    check_count("fold", fold, least=0)
    check_choice("scenario", scenario, scenarios)
    if fold >= folds:
        raise ValueError(f"fold must be from 0 to {folds - 1}, not {fold}.")


def check_share(what: str, value: object) -> None:
    """Refuse anything but a share from 0 to 1, such as a percentage or a count."""
    if isinstance(value, str) or (isinstance(value, int | float) and value >= 1):
        raise ValueError(f"{what} is a share below 1, not {value!r}. For 20%, write 0.2.")
    check_number(what, value)


def given_splits(labels: Labels, copies: Sequence[Sequence[str]]) -> dict[str, str]:
    """Each file's split from its label ``split``. Copies join the earliest split among them."""
    given = {file: SPELLINGS.get(name, name) for file, name in _groups(labels, "split").items()}
    for file, name in given.items():
        check_choice(f"split of {file}:", name, SPLITS)
    for files in copies:
        if len(splits := {given[file] for file in files}) > 1:
            first = min(splits, key=SPLITS.index)
            given |= dict.fromkeys(files, first)
            message = f"{' and '.join(files)} are copies in different splits. All go to {first}."
            warnings.warn(message, stacklevel=2)
    return given


def _groups(labels: Labels, by: str) -> dict[str, str]:
    names = sorted({name for row in labels.values() for name in row})
    check_choice("split_by", by, ["file", "time", *names])
    if missing := [file for file, row in labels.items() if by != "file" and by not in row]:
        raise ValueError(f"Cannot split by {by}: there is none for {', '.join(missing)}.")
    return {file: file if by == "file" else row[by] for file, row in labels.items()}


def split_files(
    labels: Labels,
    copies: Sequence[Sequence[str]],
    by: str,
    val_share: float,
    test_share: float,
    fold: int,
    least_val: int = 2,
) -> dict[str, str]:
    """Each file's split. Copies stay together, as do files that share a value of the label ``by``.

    The groups are ordered by a hash of their names, so the result is the same on every machine.
    ``by="file"`` makes each file a group. Each ``fold`` starts a fifth further along the order.
    A ``val`` that gets any group gets ``least_val``, if that leaves two to train on.
    """
    group = _groups(labels, by)
    for files in copies:
        joined = {group[file] for file in files}
        group |= {file: min(joined) for file, name in group.items() if name in joined}
    names = sorted(
        set(group.values()), key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest()
    )
    val, test = (int(len(names) * share + 1e-9) for share in (val_share, test_share))
    if test or (test_share and by != "file"):
        test = max(test, min(2, len(names) // 2), 1)  # a swap needs two
    if val and len(names) - test - least_val >= 2:
        val = max(val, least_val)
    if val + test >= len(names):
        raise ValueError(
            f"Holding out {val + test} of {len(names)} values of {by} leaves nothing to train on."
        )
    order = ["test"] * test + ["val"] * val + ["train"] * (len(names) - val - test)
    first = fold * len(names) // FOLDS
    split = dict(zip(names[first:] + names[:first], order, strict=True))
    return {file: split[name] for file, name in group.items()}


def split_time(
    frames: int, length: int | None, fps: float, val_share: float, test_share: float, fold: int
) -> dict[range, str]:
    """Cut a recording into clips of ``length`` frames: first ``train``, then ``val`` and ``test``.

    A second or more is dropped between two splits, because neighbouring frames are nearly copies.
    Each ``fold`` moves the held-out clips a fifth earlier. A recording that is too short to hold
    anything out is all ``train``.
    """
    if val_share + test_share >= 1:
        raise ValueError("val_share and test_share together leave nothing to train on.")
    length = length or min(max(frames // 24, SHORTEST), LONGEST)
    count, gap = frames // length, [""] * math.ceil(fps / length)
    held: list[str] = []
    for split, share in (("val", val_share), ("test", test_share)):
        if share:
            held += gap + [split] * max(int(count * share + 1e-9), 2)  # a swap needs two
    order = ["train"] * count
    if count - len(held) - len(gap) >= 2:
        first = fold * count // FOLDS
        order = order[len(held) :] + held
        if fold:  # training resumes after the test clips
            order[: len(gap)] = gap
        order = order[first:] + order[:first]
    return {range(i * length, (i + 1) * length): split for i, split in enumerate(order) if split}


def _interval(mark: str) -> tuple[str, float, float]:
    video, _, seconds = mark.partition("@")
    begin, end = map(float, seconds.split("-")) if seconds else (0, math.inf)
    return video, begin, end


def known_splits(marks: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str | None]:
    """The split in which a model met any frame of each clip, or None.

    Args:
        marks: Each clip's fingerprint, which for a part of a video ends in ``@BEGIN-END`` seconds.
        known: The split of each fingerprint, from the model's history.
    """
    met: dict[str, list[tuple[float, float, str]]] = {}
    for mark, split in known.items():
        video, begin, end = _interval(mark)
        met.setdefault(video, []).append((begin, end, split))

    def earliest(video: str, begin: float, end: float) -> str | None:
        splits = (split for a, b, split in met.get(video, ()) if a < end and begin < b)
        return min(splits, key=SPLITS.index, default=None)

    return {clip: earliest(*_interval(mark)) for clip, mark in marks.items()}
