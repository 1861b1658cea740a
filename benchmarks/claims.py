"""Test the papers' pictures and their FID column, for chapters 12 and 13.

The parts fid and fid-DATA need the extra of that name. The first takes about three minutes of one
core. Each of the others trains Table I's five runs on one data set, under runs, which takes about
fifteen. The rest take about two.
"""

import argparse
import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any

import torch

import mtclib
from benchmarks import fid
from mtclib.book.experiments.catalogue import RECORDS
from mtclib.book.scores import causes, generation, traversals
from mtclib.book.verdicts.mtcvae import DATA
from mtclib.evaluation.classifier import load_classifier
from mtclib.files import atomic
from mtclib.runs.devices import pick_device
from mtclib.runs.saving import locate

RECORD = RECORDS / "claims.json"

Scores = dict[str, Any]


def walks(device: str) -> Scores:
    """MTC-VAE's Figures 7 and 8. The flow paper's labels name a sprite's direction by itself."""
    scores = {}
    for data, options in (("sprites", {"labelling": "flow"}), ("puppets", {})):
        model, clips = mtclib.load(f"mtcvae-{data}", device), mtclib.dataset(data, "test")
        judge = load_classifier(clips, device)
        scores[data] = traversals.traversal_scores(model, clips.for_scoring(), judge)
        if options:
            val, test = (mtclib.dataset(data, split, **options) for split in ("val", "test"))
            scores[data] |= traversals.unit_scores(model, val, test, judge)
    return scores


def mechanism(device: str) -> Scores:
    """The flow's section C.3."""
    model, clips = (
        mtclib.load("shuffleflow-c-dsprites", device),
        mtclib.dataset("c-dsprites", "test"),
    )
    return causes.causal_scores(model.reenact, clips, load_classifier(clips, device))


def samples(device: str) -> Scores:
    """The flow's section C.4."""
    scores = {}
    for data, options in (("sprites", {"labelling": "flow"}), ("c-dsprites", {})):
        model = mtclib.load(f"shuffleflow-{data}", device)
        clips = mtclib.dataset(data, "test", **options)
        scores[data] = generation.kept_scores(model, clips, load_classifier(clips, device))
    return scores


# Each part, and the shipped weights on which its scores depend.
PARTS = {
    "fid": (fid.of_shipped, [f"{kind}-puppets" for kind in fid.RIVALS]),
    **{f"fid-{data}": (partial(fid.of_table, data), []) for data in DATA},
    "walks": (walks, ["mtcvae-sprites", "mtcvae-puppets"]),
    "mechanism": (mechanism, ["shuffleflow-c-dsprites"]),
    "samples": (samples, ["shuffleflow-sprites", "shuffleflow-c-dsprites"]),
}


def checksums(part: str) -> dict[str, str]:
    """Those of the models that a part scores."""
    files = {name: locate(name).read_bytes() for name in PARTS[part][1]}
    return {name: hashlib.sha256(content).hexdigest()[:8] for name, content in files.items()}


def keep(path: Path, part: str, content: Scores) -> None:
    """Replace one part of a record, with its figures rounded."""
    record = json.loads(path.read_text("utf-8")) if path.exists() else {}
    record[part] = json.loads(json.dumps(content), parse_float=lambda text: round(float(text), 4))
    with atomic(path) as draft:
        draft.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.claims", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="these parts")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--ship", action="store_true", help="replace the package's record")
    args = parser.parse_args()
    device = str(pick_device(args.device))
    for part in args.only:
        scores = PARTS[part][0](device)
        print(part, json.dumps(scores, ensure_ascii=False), flush=True)
        if args.ship:
            about = {"models": checksums(part), "device": device, "torch": torch.__version__}
            keep(RECORD, part, about | {"scores": scores})


if __name__ == "__main__":
    main()
