"""``evaluate``: swap held-out clips, and score who appears and what they do. Chapters 1 and 5."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import Dataset

from mtclib.checks import check_count
from mtclib.data.clips import Clip, Clips, Swap, TooFewPairsError, as_clips, random_window
from mtclib.data.folder import Folder
from mtclib.evaluation.classifier import Classifier, classifier_accuracy, device_of, load_classifier
from mtclib.metrics.swaps import accuracy, chance, r_squared, swap_skill
from mtclib.model import Codes, Model
from mtclib.runs.suitability import check_preprocessing

BATCH_VALUES = 4 * 16 * 3 * 64 * 64  # 4 swaps of 16 frames: more would outgrow a CPU's caches
GPU_FACTOR = 8  # a GPU takes so many times as much, or it would idle

Reenact = Callable[[Tensor, Tensor], Tensor]
Videos = list[Tensor]
FRAMES = 48  # of each clip that is scored
ACTIVE = 0.01  # the variance of a unit's mean above which it counts (Burda et al., 2016)


def evaluate(
    model: Model | Reenact,
    clips: Dataset[Any],
    *,
    judge: Classifier | None = None,
    pairs: int = 500,
    seed: int = 0,
) -> dict[str, float]:
    """Score swaps between held-out clips. A warning names the scores that the data do not allow.

    An evaluation classifier reads each swap, on the model's device. A ``Model`` and our own
    classifiers work on batches; a function, or your ``judge``, gets one video at a time.

    ========================  =================================================================
    ``accuracy/FACTOR``       How often the classifier sees the source's content or the driver's
                              motion.
    ``chance/FACTOR``         The accuracy of always showing the class that is most often asked for.
    ``r2/TRACK``              How well its reading of each frame follows the driver.
    ``swap_skill``            1 for the true swap; at most 0 for a model that ignores an input.
    ``own_skill``             Reconstruction skill: the same, with the true swap as both inputs.
    ``control/identity``      On Weizmann, the identity accuracy of the source's wall alone.
    ``swaps``                 How many swaps were scored.
    ``judge/FACTOR``          For a folder, the classifier's accuracy on real clips it never saw.
    ``chance/judge/FACTOR``   The share of the commonest class among those clips.
    ``overlap``               How many of the clips the model trained on, if any.
    ========================  =================================================================

    Your own clips, and any without labels, also get these. Lower is better, but for the first two.
    A model that learns no content code, such as the warp, gets no scores of it.

    ========================  =================================================================
    ``active_units/HALF``     Units of the content or motion whose mean has a variance over 0.01.
    ``content_drift``         The share of the content's variance that lies within clips.
    ``reencoding/HALF``       The error of a swap's code: 0 if right, 1 for the other input's.
    ``reconstruction_mse``    The mean squared error of a clip that drives itself.
    ========================  =================================================================

    Where the content constrains the motion, a driver's motion need not survive a swap. So, as in
    section B.2 of the flow paper, motion and skill are scored on pairs that share those factors,
    and the content on as many pairs again that are drawn freely.

    Args:
        model: A model, or any function from a source and a driver ``(T, 3, H, W)`` to a video.
        clips: From :func:`dataset`. Puppets are scored on clips of 16 frames and one action.
            Video files must have the model's crop.
        judge: Replaces the evaluation classifier: any object whose ``read(video)`` returns factors.
        pairs: How many swaps. Pairs of clips are used in both directions.
        seed: Decides the pairs.
    """
    check_count("pairs", pairs)
    check_count("seed", seed, least=0)
    clips = as_clips(clips)
    if not len(clips):
        raise ValueError(
            "This split has no clips. Add new videos to the folder, or train with data.test_share."
        )
    scores, missing = dict[str, float](), list[str]()
    if isinstance(model, Model):
        check_preprocessing(model, clips)
    clips.check()
    labelled = bool(clips.content_factors or clips.motion_factors)
    if labelled or (len(clips) > 1 and type(clips).reenact is not Clips.reenact):
        try:
            scores = _swap_scores(model, clips.for_scoring(), judge, pairs, seed)
        except TooFewPairsError as error:
            if not clips.from_files:
                raise
            missing.append(f"accuracy ({str(error).rstrip('.')})")
    if clips.from_files:
        missing += _unscored(clips, scores, fitted=judge is None)
    elif not labelled:
        missing.append("accuracy (these clips have no labels)")
    if "swap_skill" not in scores:
        missing.append("swap_skill and own_skill (these clips have no true swap)")
    if clips.from_files or not labelled:
        if isinstance(model, Model):
            scores |= unlabelled_scores(model, clips, pairs, seed)
        if "active_units/motion" not in scores:
            missing.append("the scores of the codes (they need a Model, and two different clips)")
    if missing:
        warnings.warn(f"Not computed: {'; '.join(missing)}.", stacklevel=2)
    if isinstance(model, Model) and (count := clips.overlap(model.history)):
        scores["overlap"] = count
        warnings.warn(
            f"The model trained on {count} of these {len(clips)} clips, so the scores flatter it.",
            stacklevel=2,
        )
    return scores


def _unscored(folder: Clips, scores: dict[str, float], fitted: bool) -> list[str]:
    """Which of a folder's accuracies are missing, and why."""
    halves = {"content": folder.content_factors, "motion": folder.motion_factors}
    missing = [
        f"accuracy of the {half} (no label describes it; name one with data.{half}=LABEL)"
        for half, factors in halves.items()
        if not factors
    ]
    for name in (name for factors in halves.values() for name in factors if scores):
        if f"accuracy/{name}" not in scores:
            missing.append(f"accuracy/{name} (none of these clips has that label)")
        if fitted and f"judge/{name}" not in scores:
            missing.append(f"judge/{name} (too few videos share a class to test the classifier)")
    return missing


def _swap_scores(
    model: Model | Reenact, clips: Clips, given: Classifier | None, pairs: int, seed: int
) -> dict[str, float]:
    next(clips.swaps(1, seed))  # before a classifier is fitted in vain
    classifier = given or load_classifier(clips, device_of(model))
    most = BATCH_VALUES * (1 if str(device_of(model)) == "cpu" else GPU_FACTOR)
    answers, errors, tracks = (defaultdict[str, list[Any]](list) for _ in range(3))

    def reenact(sources: Videos, drivers: Videos) -> list[Tensor]:
        if isinstance(model, Model):
            return _stacked(model.reenact, sources, drivers)
        return list(map(model, sources, drivers))

    def read(videos: Videos) -> list[dict[str, Any]]:
        if classifier is None:  # without labels, only the skill is scored
            return [{} for _ in videos]
        return list(map(given.read, videos)) if given else _stacked(classifier.read_batch, videos)

    def answered(swaps: list[Swap]) -> Iterator[tuple[Swap, Tensor, dict[str, Any]]]:
        outputs = reenact([s.source.video for s in swaps], [s.driver.video for s in swaps])
        return zip(swaps, outputs, map(clips.relabel, read(outputs)), strict=True)

    def mark(names: Iterable[str], seen: dict[str, Any], giver: Clip) -> None:
        for name in (name for name in names if name in giver.factors):
            answers[f"accuracy/{name}"].append((seen[name], giver.factors[name]))

    for batch in _batches(clips.swaps(pairs, seed, any_causes=True) if clips.causes else (), most):
        for swap, _, seen in answered(batch):
            mark(clips.content_factors, seen, swap.source)
    for batch in _batches(clips.swaps(pairs, seed), most):
        for (source, driver, truth), output, seen in answered(batch):
            if not clips.causes:
                mark(clips.content_factors, seen, source)
            mark(clips.motion_factors, seen, driver)
            for name in clips.tracks:
                tracks[name].append((seen[name], driver.factors[name]))
            if truth is not None:
                errors["swap"].append(_mse(output, truth))
                errors["source"].append(_mse(source.video, truth))
                errors["driver"].append(_mse(driver.video, truth))
        if truths := [swap.truth for swap in batch if swap.truth is not None]:
            errors["own"] += map(_mse, reenact(truths, truths), truths)
        for name, erase in clips.controls.items():
            for swap, seen in zip(batch, read([erase(s.source.video) for s in batch]), strict=True):
                answers[f"control/{name}"].append((seen[name], swap.source.factors[name]))

    scores = {}
    for name, values in answers.items():
        guesses, true = zip(*values, strict=True)
        scores[name] = accuracy(guesses, true)
        if name.startswith("accuracy/"):
            scores[name.replace("accuracy", "chance", 1)] = chance(true)
    for name, values in tracks.items():
        scores[f"r2/{name}"] = r_squared(*map(np.concatenate, zip(*values, strict=True)))
    if errors:
        for name in ("swap", "own"):
            scores[f"{name}_skill"] = swap_skill(errors[name], errors["source"], errors["driver"])
    if classifier and not given and isinstance(clips, Folder):
        scores |= classifier_accuracy(classifier, clips)
    return scores | {"swaps": pairs}


def _batches(swaps: Iterable[Swap], most: int) -> Iterator[list[Swap]]:
    """Gather swaps until their videos hold ``most`` numbers."""
    batch, values = list[Swap](), 0
    for swap in swaps:
        batch.append(swap)
        values += max(swap.source.video.numel(), swap.driver.video.numel())
        if values >= most:
            yield batch
            batch, values = [], 0
    if batch:
        yield batch


def _stacked(function: Callable[..., Iterable[Any]], *columns: Videos) -> list[Any]:
    """Map a function of batches over videos. Those of equal shapes share one call."""
    alike, results = defaultdict[object, list[int]](list), dict[int, Any]()
    for i, videos in enumerate(zip(*columns, strict=True)):
        alike[tuple(video.shape for video in videos)].append(i)
    for rows in alike.values():
        batches = (torch.stack([column[i] for i in rows]) for column in columns)
        results.update(zip(rows, function(*batches), strict=True))
    return [results[i] for i in sorted(results)]


def _mse(found: Tensor, wanted: Tensor) -> float:
    return float(F.mse_loss(found, wanted))


def unlabelled_scores(model: Model, clips: Clips, pairs: int, seed: int) -> dict[str, float]:
    """Score an excerpt from each of at most ``pairs`` clips. :func:`evaluate` lists the scores."""
    rng, whole, chunked, errors = np.random.RandomState(seed), list[Codes](), [], []
    for index in rng.permutation(len(clips))[: max(pairs, 2)].tolist():
        video = random_window(clips.pixels(index), FRAMES, rng)[None] / 255
        whole.append(model.encode(video))
        chunked.append(model.encode(video, pool=False).content[0])
        errors.append(_mse(model.decode(whole[-1]), video))
    scores = {"reconstruction_mse": float(np.mean(errors))}
    if len(whole) < 2:
        return scores

    contents, motions = torch.cat(chunked), torch.cat([codes.motion[0] for codes in whole])
    for half, codes in (("content", contents), ("motion", motions)):
        scores[f"active_units/{half}"] = int(
            ((codes - codes.mean(0)).square().mean(0) > ACTIVE).sum()
        )
    within = torch.cat([z - z.mean(0) for z in chunked]).square().sum()
    scores["content_drift"] = float(within / (contents - contents.mean(0)).square().sum())

    # Each error is measured against that of returning the other input's code.
    content, motion = np.zeros(2), np.zeros(2)
    for source, driver in zip(whole, [*whole[1:], whole[0]], strict=True):
        swap = replace(driver, content=source.content, context=source.context)
        again, shared = model.encode(model.decode(swap)), slice(source.motion.shape[1])
        content += [_mse(z, source.content) for z in (again.content, driver.content)]
        wanted = driver.motion[:, shared]
        others = again.motion[:, shared], source.motion[:, : wanted.shape[1]]
        motion += [_mse(w, wanted) for w in others]
    for half, (error, scale) in (("content", content), ("motion", motion)):
        scores[f"reencoding/{half}"] = float(error / scale) if scale else np.nan
    if not model.handling.learned_content:
        scores = {name: value for name, value in scores.items() if "content" not in name}
    return {name: value for name, value in scores.items() if np.isfinite(value)}
