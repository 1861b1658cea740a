"""The scores in the two papers' tables, for any model. Chapters 12 and 13."""

import copy
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mtclib.book.scores.features import reader
from mtclib.data.clips import Clips
from mtclib.data.synthetic import table_factors
from mtclib.evaluation.classifier import device_of, load_classifier
from mtclib.metrics.codes import factorvae_score, mig, probe, sap, votes
from mtclib.metrics.swaps import entropies, frechet_distance, ssim
from mtclib.model import Model
from mtclib.models.baselines.tcvae import TCVAE
from mtclib.nn.blocks import inference

CHUNKS = 4  # rows from each clip, so that a model of single frames gets no more than the others


def code_rows(
    model: Model, clips: Clips, count: int
) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
    """Both codes of evenly spaced chunks of ``count`` clips, and each row's factors.

    The factors ``content`` and ``motion`` each have a class for every combination of their parts.
    A factor that never varies is left out.
    """
    rng, rows, found = np.random.RandomState(0), [], []
    for index in rng.permutation(len(clips))[:count].tolist():
        clip = clips.excerpt(index, rng)
        codes = model.encode(clip.video[None], pool=False)
        both = torch.cat([codes.content[0], codes.motion[0]], 1).numpy()
        rows.append(both[np.unique(np.linspace(0, len(both) - 1, CHUNKS).round().astype(int))])
        found += [clip.factors] * len(rows[-1])
    factors = dict[str, NDArray[Any]]()
    for half, names in zip(("content", "motion"), table_factors(clips), strict=True):
        if names:
            parts = np.array([[row[name] for name in names] for row in found])
            factors |= dict(zip(names, parts.T, strict=True))
            factors[half] = np.unique(parts, axis=0, return_inverse=True)[1].ravel()
    return np.concatenate(rows), {k: v for k, v in factors.items() if len(np.unique(v)) > 1}


def code_scores(model: Model, clips: Clips, count: int = 300) -> dict[str, float]:
    """MTC-VAE's Tables I to IV: for ``two`` factors, for ``all``, and a ``probe`` for each."""
    codes, factors = code_rows(model, clips, count)
    scores = {f"probe/{name}": probe(codes, labels) for name, labels in factors.items()}
    every = [name for half in table_factors(clips) for name in half if name in factors]
    for kind, names in (("two", ["content", "motion"]), ("all", every if len(every) > 2 else [])):
        if names and factors.keys() >= set(names):
            table = np.stack([factors[name] for name in names], 1)
            for name, metric in (("factorvae", factorvae_score), ("mig", mig), ("sap", sap)):
                scores[f"{kind}/{name}"] = metric(codes, table)
    return scores


def voted(model: Model, clips: Clips, count: int = 300) -> Model:
    """A β-TCVAE whose units are dealt out by FactorVAE's vote, as in MTC-VAE's tables.

    That uses labels, so nothing else may score it. Any other model is returned as it is.
    """
    if not isinstance(model, TCVAE):
        return model
    codes, factors = code_rows(model, clips, count)
    if not factors.keys() >= {"content", "motion"}:
        return model
    table = votes(codes, np.stack([factors["content"], factors["motion"]], 1))
    content, motion = torch.from_numpy(table.reshape(2, -1, 2).sum(0)).to(model.device).T
    model = copy.deepcopy(model)
    model.variances[0, content > motion] = 0  # a unit without a majority keeps its side
    model.variances[0, motion > content] = torch.inf
    return model


@torch.no_grad()
def picture_scores(
    model: Model, clips: Clips, pairs: int = 200, features: str = "judge"
) -> dict[str, float]:
    """SSIM against the source, as published, and against the true swap; a Fréchet distance.

    The distance compares the frames of the swaps with those of their drivers.
    """
    name, read = reader(features, clips, device_of(model))
    found, real, fake = defaultdict(list), [], []
    for source, driver, truth in clips.swaps(pairs, seed=0):
        output = model.reenact(source.video, driver.video)
        shared = min(len(output), len(source.video))
        found["ssim/source"].append(ssim(output[:shared], source.video[:shared]))
        if truth is not None:
            found["ssim/truth"].append(ssim(output, truth))
        real.append(read(driver.video))
        fake.append(read(output))
    scores = {key: float(np.mean(values)) for key, values in found.items()}
    return scores | {f"frechet/{name}": frechet_distance(torch.cat(real), torch.cat(fake))}


@torch.no_grad()
def sample_scores(model: Model, clips: Clips, count: int = 200) -> dict[str, float]:
    """The flow's Table 2: the entropies of each factor, when its half is drawn from the prior.

    The other half is a real clip's. A model with no prior on the content gets only the motion's.
    """
    judge, rng, seen = (
        load_classifier(clips, device_of(model)),
        np.random.RandomState(0),
        defaultdict(list),
    )
    assert judge is not None
    generator = torch.Generator().manual_seed(0)
    for index in rng.permutation(len(clips))[:count].tolist():
        codes = model.encode(clips.excerpt(index, rng).video[None])
        halves: list[tuple[dict[str, Any], Any]] = [
            ({"motion": codes.motion}, () if model.needs_context else clips.content_factors),
            ({"content": codes}, judge.classes.keys() - clips.content_factors.keys()),
        ]
        for kept, factors in halves:
            if names := [name for name in judge.classes if name in factors]:
                video = model.sample(1, codes.frames, generator=generator, **kept)
                with inference(judge):
                    output = judge(video.to(device_of(model)))
                for name in names:
                    seen[name].append(output[name][0].softmax(0).cpu())
    found = {name: entropies(torch.stack(rows))._asdict() for name, rows in seen.items()}
    return {f"{key}/{name}": value for name, row in found.items() for key, value in row.items()}
