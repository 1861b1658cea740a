"""The evaluation classifier: a small network that names a clip's factors. Chapter 10.

It alone is trained on labels. Its files, and the scores of its own accuracy, are called ``judge``.
"""

import hashlib
from collections import Counter
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.data import DATASETS
from mtclib.data.cache import cache_folder, digest, writable
from mtclib.data.clips import FOLD_OPTIONS, Clip, Clips, as_pixels, resize
from mtclib.data.folder import Folder
from mtclib.metrics.swaps import accuracy, chance
from mtclib.nn.autoencoders import cut_out, locate
from mtclib.nn.blocks import inference
from mtclib.nn.optimiser import Optimisation, Optimiser, schedule
from mtclib.runs.saving import PRETRAINED, halved, read_tensors, write_tensors
from mtclib.text import bar

_TAKEN = frozenset(dir(nn.ModuleDict()))
BATCH = 12
UNKNOWN = -100  # the class that cross_entropy ignores


def _key(label: str) -> str:
    """A module may not be called ``type`` or ``no.``, but a user's label may."""
    return f"label {label.encode().hex()}" if "." in label or label in _TAKEN else label


class Classifier(nn.Module):
    """Reads each frame, then pools over time. Classes and tracks are given as name: width."""

    def __init__(self, classes: dict[str, int], tracks: dict[str, int]) -> None:
        super().__init__()
        self.classes, self.tracks = classes, tracks
        self.frame = nn.Sequential(
            *(nn.Conv2d(3, 24, 4, 4), nn.BatchNorm2d(24), nn.ReLU()),
            *(nn.Conv2d(24, 48, 3, 2, 1), nn.BatchNorm2d(48), nn.ReLU()),
            *(nn.Conv2d(48, 64, 3, 2, 1), nn.BatchNorm2d(64), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(1024, 112), nn.ReLU()),
        )
        self.clip = nn.Sequential(nn.Linear(224, 128), nn.ReLU())
        self.heads = nn.ModuleDict(
            {_key(name): nn.Linear(128, count) for name, count in classes.items()}
            | {_key(name): nn.Linear(112, width) for name, width in tracks.items()}
        )

    def features(self, frames: Tensor) -> Tensor:
        """What the classifier sees in each of the frames ``(N, 3, H, W)``: ``(N, 112)``."""
        return self.frame(resize(frames, 64).contiguous(memory_format=torch.channels_last))

    def forward(self, videos: Tensor) -> dict[str, Tensor]:
        """Logits ``(B, classes)`` for each factor, and values ``(B, T, width)`` for each track."""
        frames = self.features(videos.flatten(0, 1)).unflatten(0, videos.shape[:2])
        clip = self.clip(torch.cat([frames.mean(1), frames.amax(1)], 1))
        inputs = dict.fromkeys(self.classes, clip) | dict.fromkeys(self.tracks, frames)
        return {name: self.heads[_key(name)](x) for name, x in inputs.items()}

    def read(self, video: Tensor) -> dict[str, Any]:
        """One video's factors, in the form of ``Clip.factors``."""
        return self.read_batch(video[None])[0]

    def read_batch(self, videos: Tensor) -> list[dict[str, Any]]:
        """The factors of each of the videos ``(B, T, 3, H, W)``."""
        with inference(self):
            output = self(videos.to(next(self.parameters()).device))
        columns = {
            name: value.cpu().numpy() if name in self.tracks else value.argmax(1).tolist()
            for name, value in output.items()
        }
        return [{name: column[i] for name, column in columns.items()} for i in range(len(videos))]


class OneObjectClassifier(Classifier):
    """Finds the one bright object of each frame, and reads the picture around it."""

    def features(self, frames: Tensor) -> Tensor:
        return super().features(cut_out(frames, locate(frames), 64))

    def forward(self, videos: Tensor) -> dict[str, Tensor]:
        output, centre = super().forward(videos), locate(videos.flatten(0, 1))
        # A shape's centre of brightness is near its position; the network corrects the rest.
        output["position"] = 2 * centre.unflatten(0, videos.shape[:2]) + 0.05 * output["position"]
        return output


def _learn_and_test(folder: Folder) -> tuple[Folder, Folder]:
    """The files of every split: those that the classifier learns from, and those that test it.

    A classifier must know every class, also the held-out people. So up to a fifth of the files
    test it, and only files whose classes occur again.
    """
    learn, test = folder.select(None), folder.select(None)
    names, test.files = [*folder.content_factors, *folder.motion_factors], []
    classes = {f: [(n, row[n]) for n in names if n in row] for f, row in folder.labels.items()}
    left = Counter(pair for pairs in classes.values() for pair in pairs)
    labelled = sorted((file for file, pairs in classes.items() if pairs), key=digest)
    for file in labelled:
        if len(test.files) < len(labelled) // 5 and all(left[p] > 1 for p in classes[file]):
            test.files.append(file)
            left.subtract(classes[file])
    learn.files = sorted(set(labelled) - set(test.files))
    return learn, test


def byte_clip(clips: Clips, index: int) -> Clip:
    """One clip with its video as uint8. A folder's is mapped, and not read into memory."""
    if isinstance(clips, Folder):
        return Clip(clips.pixels(index), clips.factors(index))
    clip = clips[index]
    return Clip(as_pixels(clip, index), clip.factors)


def classifier_accuracy(classifier: Classifier, folder: Folder) -> dict[str, float]:
    """How often a folder's classifier is right about the clips that were kept from it."""
    test, rng = _learn_and_test(folder)[1], np.random.RandomState(0)
    answers: dict[str, list[tuple[int, int]]] = {}
    for clip in (test.excerpt(i, rng) for i in range(len(test))):
        for name, seen in classifier.read(clip.video).items():
            if name in clip.factors:
                answers.setdefault(name, []).append((seen, clip.factors[name]))
    scores = dict[str, float]()
    for name, pairs in answers.items():
        seen, true = zip(*pairs, strict=True)
        scores |= {f"judge/{name}": accuracy(seen, true), f"chance/judge/{name}": chance(true)}
    return scores


def _blank(clips: Clips) -> Classifier:
    labels = DATASETS.get(clips.classifier, clips)
    factors = labels.content_factors | labels.motion_factors
    classes = {name: len(names) for name, names in factors.items()}
    return (OneObjectClassifier if clips.one_object else Classifier)(classes, labels.tracks)


def _loss(
    classifier: Classifier, output: dict[str, Tensor], labels: list[dict[str, Any]]
) -> Tensor:
    losses = []
    for name, value in output.items():
        true = torch.stack([torch.as_tensor(label.get(name, UNKNOWN)) for label in labels])
        if name in classifier.tracks:
            losses.append(10 * F.mse_loss(value, true.float().to(value.device)))
        elif (true != UNKNOWN).any():
            losses.append(F.cross_entropy(value, true.to(value.device)))
    return torch.stack(losses).sum()


def fit_classifier(
    clips: Clips, path: Path, steps: int | None = None, device: str | torch.device = "cpu"
) -> None:
    """Train the classifier of a data set and save it.

    Half the batches are blurred and all get noise, so that sharpness does not count.
    """
    steps = steps or clips.classifier_steps
    if isinstance(clips, Folder):
        examples: Clips = _learn_and_test(clips)[0]
    else:
        examples = clips.classifier_examples()
    example = lru_cache(0 if clips.from_files else None)(partial(byte_clip, examples))

    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        classifier = _blank(clips).to(device)
        optimiser = Optimiser(list(classifier.parameters()), Optimisation(BATCH, 3e-3, "muon"))
        for step in bar(range(steps), "Fitting the classifier"):
            videos, labels = [], []
            for clip in map(example, torch.randint(len(examples), (BATCH,)).tolist()):
                length = min(len(clip.video), 16)
                start = int(torch.randint(len(clip.video) - length + 1, ()))
                frames = slice(start + step % 2, start + length, 2) if length > 8 else slice(8)
                videos.append(clip.video[frames])
                labels.append(
                    {n: v[frames] if n in classifier.tracks else v for n, v in clip.factors.items()}
                )
            longest = torch.arange(max(map(len, videos)))
            batch = torch.stack([video[longest % len(video)] for video in videos]) / 255
            if torch.rand(()) < 0.5:
                small = resize(batch.flatten(0, 1), int(torch.randint(24, 64, ())))
                batch = resize(small, batch.shape[-1]).view_as(batch)
            batch = batch + 0.03 * torch.rand(()) * torch.randn(batch.shape[2:])
            output = classifier(batch.to(device))
            classifier.zero_grad()
            _loss(classifier, output, labels).backward()
            optimiser.step(schedule(step, steps))
    write_tensors(path, halved(classifier), {"judge": clips.name, "steps": steps})


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:8]


def _shipped(clips: Clips | type[Clips]) -> Path:
    return PRETRAINED / f"judge-{clips.classifier or clips.name}.safetensors"


@cache
def classifier_version(data: str) -> str:
    """A shipped classifier's checksum. One that is fitted on first use is known by its recipe."""
    path, steps = _shipped(DATASETS[data]), DATASETS[data].classifier_steps
    return _checksum(path) if path.exists() else f"fitted in {steps} steps"


def _file(clips: Clips) -> Path:
    """The shipped classifier, or else a name in the cache that is the same for every split."""
    if (shipped := _shipped(clips)).exists():
        return shipped
    name = shipped.stem
    if not clips.classifier:
        options = (clips.select(None) if isinstance(clips, Folder) else clips).describe()
        facts = [
            fact for fact in options.items() if fact[0] not in ("split", "clips", *FOLD_OPTIONS)
        ]
        labels = clips.content_factors, clips.motion_factors, getattr(clips, "labels", None)
        name += "-" + digest([facts, labels])
    return cache_folder() / f"{name}-{clips.version}.safetensors"


def _intact(path: Path) -> bool:
    try:
        return bool(read_tensors(path))
    except (ValueError, OSError):
        return False


def fitted_checksum(clips: Clips) -> str | None:
    """The checksum of the classifier that was fitted to these clips here, if one was.

    Another machine rounds differently and fits another classifier from the same recipe. So scores
    compare exactly only if this is equal.
    """
    path = _file(clips.for_scoring())
    return _checksum(path) if path.parent != PRETRAINED and path.exists() else None


def device_of(model: object) -> str | torch.device:
    """Where a model runs, and so where it is scored. A plain function counts as on the CPU."""
    return getattr(model, "device", "cpu")


def load_classifier(clips: Clips, device: str | torch.device = "cpu") -> Classifier | None:
    """The data set's classifier on ``device``, or None if it has no labels.

    One that does not ship is fitted on first use, and cached until the data or labels change.
    """
    if not clips.content_factors and not clips.motion_factors:
        return None
    path = _file(clips)
    if path.parent != PRETRAINED and not _intact(path):
        writable(path.parent)
        fit_classifier(clips, path, device=device)
    with torch.random.fork_rng(devices=[]):
        classifier = _blank(clips)
    classifier.load_state_dict(read_tensors(path)[0])
    return classifier.to(device).eval()
