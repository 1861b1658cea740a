"""Does resemblance, which needs no labels, rank models as swap skill does?

    python -m benchmarks.agreement

It scores the shipped models of puppets, five poor ones that it trains in a few minutes, and three
that do not swap at all, on 64 swaps of the validation clips.
"""

import argparse
from pathlib import Path

import torch
from scipy.stats import spearmanr
from torch import Tensor

import mtclib
from mtclib.book.experiments.catalogue import Experiment
from mtclib.book.experiments.execute import trained
from mtclib.evaluation.validation import resemblance, swap_inputs
from mtclib.metrics.swaps import swap_skill
from mtclib.text import aligned

SHIPPED = ("marionette", "mtcvae", "shuffleflow", "dsvae", "cdsvae", "spyl", "svglp", "tcvae")


def flow(steps: int, **settings: int) -> Experiment:
    options = {f"data.{key}": value for key, value in settings.items()}
    return Experiment(
        "puppets", options, steps, model="shuffleflow", autoencoder="shuffleflow-puppets"
    )


POOR = {
    **{f"mtcvae-{steps}-steps": Experiment("puppets", steps=steps) for steps in (50, 150, 400)},
    "flow-30-steps": flow(30, clips=300),
    "flow-one-action": flow(1500, clips=300, actions=1),  # its content takes the action
}


def scores(swaps: Tensor, sources: Tensor, drivers: Tensor, truths: Tensor) -> dict[str, float]:
    errors = (float((video - truths).square().mean()) for video in (swaps, sources, drivers))
    return {"swap_skill": swap_skill(*errors)} | resemblance(swaps, sources, drivers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.agreement", description=__doc__)
    parser.add_argument("--runs", type=Path, default="runs/agreement", help="for the poor models")
    runs = parser.parse_args().runs
    models = {name: mtclib.load(f"{name}-puppets") for name in SHIPPED}
    models |= {name: trained(e, runs / name, "cpu") for name, e in POOR.items()}
    sources, drivers, _ = known = swap_inputs(mtclib.dataset("puppets", "val"), 64, seed=0)
    cheats = {"source": sources, "driver": drivers, "half of each": (sources + drivers) / 2}
    rows = {name: scores(swaps, *known) for name, swaps in cheats.items()}
    for name, model in models.items():
        swaps = torch.cat(list(map(model.reenact, sources.split(8), drivers.split(8))))
        rows[name] = scores(swaps, *known)
    rows = dict(sorted(rows.items(), key=lambda item: -item[1]["swap_skill"]))
    print(aligned({name: {k: f"{v:z.2f}" for k, v in row.items()} for name, row in rows.items()}))
    for title, names in ((f"all {len(rows)}", rows), ("the shipped models", SHIPPED)):
        columns = ([rows[name][key] for name in names] for key in ("swap_skill", "resemblance"))
        print(f"Rank correlation over {title}: {spearmanr(*columns).statistic:.2f}")
