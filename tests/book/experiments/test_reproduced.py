"""The page of what we reproduced gives the records' figures, and only leads that a paper has."""

import json
import re
from functools import cache
from pathlib import Path
from statistics import fmean

from mtclib.book.experiments.recording import RECORDS, record, seed_scores
from mtclib.book.experiments.results import published
from mtclib.book.experiments.results import results as read_results

PAGE = (Path(__file__).parents[3] / "book/reference/reproduced.md").read_text("utf-8")
DATA = ("lpc", "moving-mnist", "dsprites")
FID = json.loads((RECORDS / "fid.json").read_text("utf-8"))
SCORE = "two/factorvae"

results = cache(read_results)


def ours(table, data, score):
    return {label: fmean(row[score]) for label, row in results(table, data).items() if row}


def theirs(table, data, score):
    return {label: row[score] for label, row in published(table, data).items()}


def pair(figures, ahead, rivals, best=max):
    return figures[ahead], best(figures[label] for label in rivals)


def lead(table, data, score, ahead="MTC-VAE", behind=None, our_table=None, our_data=None):
    """The paper's two figures and ours. Without ``behind``, the second is the best baseline's."""
    paper = theirs(table, data, score)
    others = [label for label in paper if not label.startswith(ahead.split(",")[0])]
    sides = paper, ours(our_table or table, our_data or data, score)
    return [pair(side, ahead, [behind] if behind else others) for side in sides]


def fid(data):
    sides = theirs("mtcvae-1", data, "frechet/inception"), FID[data]["scores"]
    return [pair(side, "MTC-VAE", ("β-TCVAE", "DSVAE", "SVG-LP"), min) for side in sides]


def blind():
    paper = pair(theirs("mtcvae-f2", "moving-mnist", SCORE), "λ = 1", ["λ = 0"])
    return paper, [fmean(seed_scores(f"brl-mnist-{arm}", SCORE)) for arm in ("on", "off")]


def inception_score():
    paper = theirs("flow-2", "s-dsprites", "inception_score")
    colour, shape = (
        ours("flow-2", "s-dsprites", f"inception_score/{k}") for k in ("colour", "shape")
    )
    sides = paper, {label: fmean([colour[label], shape[label]]) for label in paper}
    return [pair(side, "flow", ("DSVAE", "C-DSVAE", "SPYL")) for side in sides]


def ablated(their_score, our_score, behind, chance=0.0):
    paper = pair(theirs("flow-3", "c-dsprites", their_score), "β = 0.5", [behind])
    plain = [chance + (1 - chance) * value for value in paper]
    return plain, pair(ours("flow-3", "c-dsprites", our_score), "β = 0.5", [behind])


def rows():
    """In the page's order."""
    yield from (lead("mtcvae-1", data, SCORE) for data in DATA)
    yield lead("mtcvae-1", "lpc", "two/sap")
    yield from map(fid, DATA)
    yield from (lead("mtcvae-2", data, "all/factorvae") for data in ("lpc", "dsprites"))
    yield from (lead("mtcvae-3", data, "probe/content") for data in ("lpc", "dsprites"))
    yield lead("mtcvae-3", "dsprites", "probe/motion")
    yield from (lead("mtcvae-f6", data, SCORE, "MTC-VAE, appearance") for data in DATA)

    yield from (lead("mtcvae-1", data, SCORE, behind="MTC-VAE, c = 1") for data in DATA[:2])
    yield blind()
    yield lead("mtcvae-f3", "moving-mnist", SCORE, "O = 2", "O = 1", our_data="puppets")

    for table in ("flow-2", "leaderboard"):
        for factor in ("shape", "size"):
            yield lead("flow-2", "c-dsprites", f"accuracy/{factor}", "flow", our_table=table)
    yield from (lead("flow-2", "sprites", f"accuracy/{k}", "flow") for k in ("body", "direction"))
    paper, (_, rival) = lead("flow-2", "sprites", "accuracy/direction", "flow")
    yield paper, (record("flow-published-sprites")["scores"]["accuracy/direction"], rival)
    yield inception_score()

    yield ablated("r2/rotation", "r2/rotation", "no shuffle")
    yield ablated("r2/x", "r2/position", "no shuffle")
    yield ablated("accuracy/shape", "accuracy/shape", "β = 2", chance=1 / 3)


def written(figures):
    return " / ".join(f"{value:z.{0 if value > 10 else 2}f}" for value in figures)


def test_each_row_has_the_papers_figures_and_those_of_the_records():
    found = re.findall(r"\| (-?[\d.]+ / -?[\d.]+) \| (-?[\d.]+ / -?[\d.]+) \|$", PAGE, re.M)
    assert found == [(written(paper), written(own)) for paper, own in rows()]


def test_each_row_is_a_lead_in_its_paper():
    for (ahead, behind), _ in rows():
        assert ahead < behind if ahead > 10 else ahead > behind  # only FID is better when lower


def test_the_figures_beside_the_departures():
    skills = ours("leaderboard", "sprites", "swap_skill")
    names = ("sprites-short", "sprites-pictures")
    shapes = (record(name)["scores"]["accuracy/shape"] for name in ("flow-seed0", "flow-compact"))
    for figures in (
        pair(skills, "MTC-VAE", ("β-TCVAE", "DSVAE", "SVG-LP")),
        [record(name)["scores"]["swap_skill"] for name in names],
        shapes,
    ):
        assert written(figures) in " ".join(PAGE.split())
