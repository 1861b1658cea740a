"""``probe``: what a linear classifier can read from each code. MTC-VAE's section IV-D."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor

from mtclib.checks import check_count
from mtclib.data.clips import Clips, as_clips, seeded
from mtclib.evaluation.classifier import byte_clip
from mtclib.metrics.swaps import accuracy, chance
from mtclib.model import Model
from mtclib.runs.suitability import check_preprocessing
from mtclib.text import bar

CLIPS, FRAMES, SIDE = 600, 48, 16  # at most so many clips, and frames of each; the control's pixels
FOLDS, DRAWS = 5, 5  # of the cross-validation; of the few labelled clips in each fold

Rows = NDArray[np.int64]


class Example(NamedTuple):
    """One clip: what each probe is given, the clip's labels, and the recording that it is from."""

    inputs: dict[str, Tensor]
    factors: dict[str, Any]
    recording: str


def probe(
    model: Model, clips: Any, *, shots: Sequence[int] = (), seed: int = 0
) -> dict[str, float]:
    """Does the motion code know the action, and hide the person? And the content code the reverse?

    For each label, a linear support vector machine learns to name it from one code, and is scored
    on other clips, in five folds. No recording is on both sides of a fold, and a label of the
    motion is tested on people whom the probe has not seen. The model learns nothing.

    ===========================  ==============================================================
    ``LABEL/content``            The accuracy from the content code, if the model learns one.
    ``LABEL/motion``             From the motion codes' mean and deviation over the clip.
    ``LABEL/untrained content``  From a model with the same settings and random weights.
    ``LABEL/untrained motion``   Likewise. Such codes often keep much of what the pixels show.
    ``LABEL/pixels``             From each pixel's mean and deviation, at 16 pixels a side.
    ``LABEL/chance``             The share of the commonest class.
    ``LABEL/INPUT/N``            The accuracy of a probe that saw only N clips of each class.
    ===========================  ==============================================================

    Args:
        model: Gives the codes.
        clips: Labelled clips from :func:`dataset`, or a list of several splits. At most 600 are
            used, and the first 48 frames of each.
        shots: The numbers N.
        seed: Decides the clips and the folds.

    Example:
        >>> import mtclib
        >>> found = probe(mtclib.load("mtcvae-puppets"), mtclib.dataset("puppets", clips=40))
        >>> found["action/motion"] > 0.8 > found["action/content"]
        True
    """
    check_count("seed", seed, least=0)
    for count in shots:
        check_count("shots", count)
    several = isinstance(clips, list | tuple) and clips and isinstance(clips[0], Clips)
    splits = [as_clips(split) for split in (clips if several else [clips])]
    people, actions = list(splits[0].content_factors), list(splits[0].motion_factors)
    if not people + actions:
        raise ValueError(
            "A probe needs labels, and these clips have none. Give a folder a labels.csv, and name "
            "its columns with data.content=LABEL and data.motion=LABEL."
        )
    for split in splits:
        check_preprocessing(model, split)
        split.check()
    if actions and not people:
        warnings.warn("No label says who is who, so the probe may meet them twice.", stacklevel=2)

    with seeded(seed):
        untrained = type(model)(**asdict(model.settings)).to(model.device)
    examples = _examples({"": model, "untrained ": untrained}, splits, CLIPS, seed, pixels=True)
    scores, missing = dict[str, float](), list[str]()
    for label in people + actions:
        found = _label_scores(examples, label, people if label in actions else [], shots, seed)
        scores |= {f"{label}/{name}": value for name, value in found.items()}
        if not found:
            missing.append(f"{label} (two classes must each occur in two recordings, or people)")
        elif short := [str(count) for count in shots if f"pixels/{count}" not in found]:
            missing.append(f"{label} from {', '.join(short)} clips (a class has too few)")
    if not scores:
        raise ValueError(f"Nothing can be probed: {'; '.join(missing)}.")
    if missing:
        warnings.warn(f"Not probed: {'; '.join(missing)}.", stacklevel=2)
    return scores


def headline(model: Model, clips: Clips, count: int, seed: int) -> dict[str, float]:
    """The mean accuracy of each half's labels from each code, on up to ``count`` clips."""
    halves = {"content": list(clips.content_factors), "motion": list(clips.motion_factors)}
    count = min(count, CLIPS) if any(halves.values()) else 0
    examples = _examples({"": model}, [clips], count, seed, pixels=False)
    found = defaultdict[str, list[float]](list)
    for half, labels in halves.items():
        for label in labels:
            people = halves["content"] if half == "motion" else []
            for code, value in _label_scores(examples, label, people, (), seed).items():
                name = f"chance/probe/{half}" if code == "chance" else f"probe/{half}_from_{code}"
                found[name].append(value)
    return {name: fmean(values) for name, values in found.items()}


def _over_time(rows: Tensor) -> Tensor:
    """The deviation is there because a linear probe cannot tell an oscillation from its mean."""
    return torch.cat([rows.mean(0), rows.std(0, correction=0)])


def _examples(
    models: Mapping[str, Model], splits: list[Clips], count: int, seed: int, pixels: bool
) -> list[Example]:
    every = [(data, i) for data in (s.for_scoring() for s in splits) for i in range(len(data))]
    examples = []
    for index in bar(np.random.RandomState(seed).permutation(len(every))[:count], "Encoding"):
        data, i = every[index]
        clip, inputs = byte_clip(data, i), {}
        video = clip.video[:FRAMES] / 255
        for prefix, model in models.items():
            codes = model.encode(video[None])
            if model.handling.learned_content:
                inputs[f"{prefix}content"] = codes.content[0]
            inputs[f"{prefix}motion"] = _over_time(codes.motion[0])
        if pixels:
            inputs["pixels"] = _over_time(F.adaptive_avg_pool2d(video, SIDE).flatten(1))
        # Parts and copies of one file are one recording. So are other clips whose factors agree.
        marks = getattr(data, "fingerprints", None)
        recording = marks[clip.factors["file"]].partition("@")[0] if marks else str(clip.factors)
        inputs = {name: values for name, values in inputs.items() if len(values)}
        examples.append(Example(inputs, clip.factors, recording))
    return examples


def _label_scores(
    examples: list[Example], label: str, people: list[str], shots: Sequence[int], seed: int
) -> dict[str, float]:
    """Each input's accuracy on one label. Folds keep ``people`` together, or else recordings."""

    def group(example: Example) -> str:
        return str([example.factors[name] for name in people]) if people else example.recording

    known = [e for e in examples if e.factors.keys() >= {label, *people}]
    groups_of = Counter(value for value, _ in {(e.factors[label], group(e)) for e in known})
    known = [e for e in known if groups_of[e.factors[label]] > 1]  # others cannot be learned
    labels, groups = np.array([e.factors[label] for e in known]), list(map(group, known))
    if len(set(labels)) < 2:
        return {}
    splitter = StratifiedGroupKFold(min(FOLDS, max(groups_of.values())))
    with warnings.catch_warnings(action="ignore"):  # that a class is missing from some fold
        folds = [fold for fold in splitter.split(labels, labels, groups) if len(fold[1])]
    if any(len(set(labels[learn])) < 2 for learn, _ in folds):
        return {}

    trials = {"": folds}
    for count in shots:
        if all(min(Counter(labels[learn]).values()) >= count for learn, _ in folds):
            trials[f"/{count}"] = list(_few(labels, folds, count, seed))
    scores = {}
    for name in known[0].inputs:
        x = torch.stack([example.inputs[name] for example in known]).numpy()
        for suffix, pairs in trials.items():
            machine = make_pipeline(StandardScaler(), SVC(kernel="linear"))
            seen = [machine.fit(x[learn], labels[learn]).predict(x[test]) for learn, test in pairs]
            true = [labels[test] for _, test in pairs]
            scores[name + suffix] = accuracy(np.concatenate(seen), np.concatenate(true))
    return scores | {"chance": chance(labels)}


def _few(
    labels: Rows, folds: list[tuple[Rows, Rows]], count: int, seed: int
) -> Iterator[tuple[Rows, Rows]]:
    """Each fold several times, learning from ``count`` random clips of each class."""
    rng = np.random.RandomState(seed)
    for learn, test in folds * DRAWS:
        classes = (learn[labels[learn] == value] for value in np.unique(labels[learn]))
        yield np.concatenate([rng.choice(rows, count, replace=False) for rows in classes]), test
