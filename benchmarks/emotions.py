"""Does a driver's expression reach a talking photograph? ``python -m benchmarks.emotions``

Each of the eight held-out London people drives the photograph of each other one, from neutral to
each of the six expressions and back. The evaluation classifier of ``expressions`` names the result.
"""

import argparse
import json
from itertools import permutations

import numpy as np
import torch
import torch.nn.functional as F

import mtclib
from benchmarks.lips import RECORD
from mtclib.data import expression_art, face_art
from mtclib.data.expressions import NAMES
from mtclib.data.faces import face, london_split
from mtclib.evaluation.classifier import load_classifier
from mtclib.runs.saving import locate, read_model

SIZE, FRAMES = 128, 20


def performance(person: str, expression: str) -> torch.Tensor:
    """A face crop that goes to an expression's apex and back, and sways a little."""
    wave = torch.linspace(0, np.pi, FRAMES).sin()
    return face(person, SIZE).draw(face_art.posed(roll=0.015 * wave, **{expression: wave**2}))


def closer(video: torch.Tensor) -> torch.Tensor:
    """Face crops, framed as the classifier's clips are."""
    side = face_art.SPAN / expression_art.SPAN
    top = round(SIZE * (face_art.LEVEL - side * expression_art.LEVEL))
    left = round(SIZE * (1 - side) / 2)
    return F.interpolate(video[..., top : top + SIZE - 2 * left, left:-left], 64, mode="area")


def score(name: str, split: str) -> dict[str, dict[str, float]]:
    """For each expression, how often it is named in the results, and in the drivers themselves."""
    model, people = mtclib.load(name), london_split(split)
    classifier = load_classifier(mtclib.dataset("expressions", people="london"))
    scores = {"warp": {}, "driver": {}}
    for expression, label in enumerate(NAMES):
        clips = {person: performance(person, label) for person in people}
        results = (model.reenact(clips[a][:1], clips[b]) for a, b in permutations(people, 2))
        for row, videos in zip(scores.values(), (results, clips.values()), strict=True):
            named = [classifier.read(closer(video))["expression"] for video in videos]
            row[label] = round(np.equal(named, expression).mean(), 4)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.emotions", description=__doc__)
    parser.add_argument("--model", default="warp-grid", help="default: warp-grid")
    parser.add_argument("--split", default="test", choices=("val", "test"), help="default: test")
    parser.add_argument("--ship", action="store_true", help="replace the package's record")
    args = parser.parse_args()
    record = {"split": args.split, "checksum": read_model(locate(args.model))[1]["checksum"]}
    record["scores"] = score(args.model, args.split)
    if args.ship:
        RECORD.with_stem("emotions").write_text(json.dumps(record, indent=1) + "\n", "utf-8")
    for label in NAMES:
        print(f"{label:<10}", *(f"{k} {row[label]:.2f}" for k, row in record["scores"].items()))


if __name__ == "__main__":
    main()
