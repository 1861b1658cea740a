from itertools import islice, tee
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import mtclib
from mtclib.book.experiments.catalogue import SHIPPED
from mtclib.book.experiments.recording import record
from mtclib.book.scores.sources import source_scores
from mtclib.data.clips import Clip, Swap
from mtclib.data.puppets import Puppets
from mtclib.data.weizmann import wall_only
from mtclib.evaluation.classifier import fit_classifier, load_classifier
from mtclib.metrics.swaps import r_squared

FACTORS = {  # the classes, and the tracks
    "puppets": ("skin shirt trousers hat build action", "pose"),
    "expressions": ("person expression", ""),
    "sprites": ("body bottomwear topwear hair motion", ""),
    "s-dsprites": ("colour shape size", "position"),
    "c-dsprites": ("colour shape size", "position rotation"),
    "dsprites": ("shape size", "position"),
    "moving-mnist": ("digit", "position"),
    "lpc": ("shirt pants hat action view", ""),
}


def accuracies(scores):
    return [value for name, value in scores.items() if name.startswith("accuracy/")]


def tracks(scores):
    return [value for name, value in scores.items() if name.startswith("r2/")]


def names_of_scores(name):
    """Written out for each data set, so that a score which goes missing is noticed."""
    factors, moving = FACTORS[name]
    names = [f"{kind}/{f}" for f in factors.split() for kind in ("accuracy", "chance")]
    names += [f"r2/{t}" for t in moving.split()]
    return {*names, "swap_skill", "own_skill", "swaps"}


@pytest.mark.parametrize(
    "name", ["puppets", "expressions", "sprites", "s-dsprites", "dsprites", "moving-mnist", "lpc"]
)
def test_the_truth_satisfies_the_judge(name):
    clips = mtclib.dataset(name, "test")
    clips = clips.for_scoring()
    asked, answered = tee(clips.swaps(300, seed=0))  # so that each is rendered once

    def oracle(source, driver):
        return source if source is driver else next(answered).truth

    swaps = clips.swaps
    clips.swaps = lambda count, seed: asked if count == 300 else swaps(count, seed)
    scores = mtclib.evaluate(oracle, clips, pairs=300)
    assert scores.keys() == names_of_scores(name)
    assert min(accuracies(scores) + tracks(scores)) >= 0.98
    assert scores["swap_skill"] == 1
    assert sum(p.numel() for p in load_classifier(clips).parameters()) <= 200_000


def test_where_content_causes_motion_only_pairs_that_share_the_causes_score_the_motion():
    clips = mtclib.dataset("c-dsprites", "test")
    source = mtclib.evaluate(lambda source, driver: source, clips, pairs=100)
    driver = mtclib.evaluate(lambda source, driver: driver, clips, pairs=100)
    assert min(accuracies(source)) >= 0.98 and max(tracks(source)) < 0
    assert min(tracks(driver)) >= 0.98 and max(accuracies(driver)) < 0.5


@pytest.mark.parametrize("name", ["mtcvae-puppets", "shuffleflow-c-dsprites"])
def test_batches_score_as_single_videos_do(name, monkeypatch):
    model, clips = mtclib.load(name), mtclib.dataset(SHIPPED[name].data, "test")
    single = SimpleNamespace(read=load_classifier(clips).read)
    expected = mtclib.evaluate(model.reenact, clips, judge=single, pairs=7)
    sizes, reenact = [], model.reenact
    monkeypatch.setattr(model, "reenact", lambda s, d: sizes.append(len(s)) or reenact(s, d))
    values = 4 * clips.for_scoring()[0].video.numel()
    monkeypatch.setattr("mtclib.evaluation.evaluate.BATCH_VALUES", values)
    assert mtclib.evaluate(model, clips, pairs=7) == pytest.approx(expected, abs=1e-5)
    assert set(sizes) == {4, 3}


def test_a_gpu_gets_larger_batches(model, puppets, monkeypatch):
    sizes, reenact = [], model.reenact
    monkeypatch.setattr(model, "reenact", lambda s, d: sizes.append(len(s)) or reenact(s, d))
    monkeypatch.setattr("mtclib.evaluation.evaluate.device_of", lambda _: torch.device("cuda"))
    mtclib.evaluate(model, puppets, judge=load_classifier(puppets), pairs=34)
    assert set(sizes) == {32, 2}


def test_clips_of_unequal_length_keep_their_answers_in_a_batch(model):
    class Uneven(Puppets):
        def for_scoring(self):
            return self

        def swaps(self, count, seed):
            for i, swap in enumerate(Puppets("test").for_scoring().swaps(count, seed)):
                cut = slice(10 + 3 * (i % 3))
                source, driver = (
                    Clip(clip.video[cut], clip.factors | {"pose": clip.factors["pose"][cut]})
                    for clip in swap[:2]
                )
                yield Swap(source, driver, swap.truth[cut])

    scores, expected = (mtclib.evaluate(m, Uneven("test"), pairs=8) for m in (model, model.reenact))
    assert scores == pytest.approx(expected, abs=1e-5) and scores["accuracy/shirt"] == 1


def test_copying_an_input_is_caught(puppets):
    source = mtclib.evaluate(lambda source, driver: source, puppets, pairs=60)
    driver = mtclib.evaluate(lambda source, driver: driver, puppets, pairs=60)
    assert max(source["swap_skill"], driver["swap_skill"]) == pytest.approx(-1)
    assert (
        source["accuracy/action"] < 0.4 and source["r2/pose"] < 0 and driver["accuracy/shirt"] < 0.4
    )


@pytest.mark.parametrize(("name", "skill"), [("mtcvae", 0.7), ("shuffleflow", 0.85)])
def test_the_papers_own_models_swap_faces_as_their_records_say(name, skill):
    model, clips = mtclib.load(f"{name}-expressions", "auto"), mtclib.dataset("expressions", "test")
    recorded = record(f"{name}-expressions")["scores"]
    scores = mtclib.evaluate(model, clips, pairs=40) | source_scores(model, clips, 40)
    for source in ("", "neutral/", "apex/"):
        assert recorded[f"{source}swap_skill"] >= skill
        assert scores[f"{source}swap_skill"] == pytest.approx(recorded["swap_skill"], abs=0.04)
        for found in (scores, recorded):
            assert found[f"{source}accuracy/person"] >= 0.98
            assert found[f"{source}accuracy/expression"] >= 0.95
    assert sum(p.numel() for p in model.parameters()) <= 2_500_000


@pytest.mark.parametrize(
    ("name", "accuracy", "skill"),
    [
        ("mtcvae-puppets", 0.97, 0.85),
        ("mtcvae-sprites", 0.9, 0.75),
        ("shuffleflow-puppets", 0.97, 0.85),
        ("shuffleflow-sprites", 0.9, 0.8),
        ("shuffleflow-s-dsprites", 0.99, 0.85),
        ("shuffleflow-c-dsprites", 0.99, 0.7),
        ("marionette-puppets", 0.98, 0.97),
        ("marionette-sprites", 0.97, 0.86),
    ],
)
def test_shipped_weights_reach_their_targets_and_their_record(name, accuracy, skill):
    model = mtclib.load(name, "auto")
    scores = mtclib.evaluate(model, mtclib.dataset(SHIPPED[name].data, "test"))
    assert scores.keys() == names_of_scores(SHIPPED[name].data)
    for track in FACTORS[SHIPPED[name].data][1].split():
        assert scores[f"r2/{track}"] >= {"position": 0.99, "rotation": 0.9, "pose": 0.98}[track]
    assert (
        scores["swaps"] == 500
        and min(accuracies(scores)) >= accuracy
        and scores["swap_skill"] >= skill
    )
    kinds = ("accuracy/", "r2/", "swap", "own_skill")
    recorded = {k: v for k, v in record(name)["scores"].items() if k.startswith(kinds)}
    assert {k: v for k, v in scores.items() if k.startswith(kinds)} == pytest.approx(
        recorded, abs=0.005
    )
    assert sum(p.numel() for p in model.parameters()) <= 1_000_000


def test_the_flow_swaps_sprites_that_face_the_same_way():
    clips, model = (
        mtclib.dataset("sprites", "test", labelling="flow"),
        mtclib.load("shuffleflow-sprites"),
    )
    judge, right = load_classifier(clips), []
    swaps = clips.swaps(500, seed=0)
    while batch := list(islice(swaps, 25)):
        sources, drivers = (torch.stack([swap[i].video for swap in batch]) for i in (0, 1))
        readings = map(clips.relabel, judge.read_batch(model.reenact(sources, drivers)))
        for (source, driver, truth), seen in zip(batch, readings, strict=True):
            wanted = source.factors | {"action": driver.factors["action"]}
            assert truth is not None and source.factors["direction"] == driver.factors["direction"]
            right.append([seen[key] == wanted[key] for key in [*clips.content_factors, "action"]])
    assert np.mean(right, 0).min() >= 0.9


def test_weizmann_scores_identity_action_and_the_wall(tmp_path, monkeypatch):
    monkeypatch.setattr("mtclib.evaluation.classifier.cache_folder", lambda: tmp_path)
    clips = mtclib.dataset("weizmann", "test")
    fit_classifier(clips, tmp_path / "judge-weizmann-1.safetensors", steps=60)
    scores = mtclib.evaluate(lambda source, driver: wall_only(source), clips, pairs=20)
    assert scores["accuracy/identity"] == scores["control/identity"]
    scores = mtclib.evaluate(lambda source, driver: source, clips, pairs=20)
    assert scores["accuracy/identity"] > 0.7 > scores["accuracy/action"]


def test_metrics_on_known_answers():
    true = np.array([[0.0], [2.0]])
    assert [r_squared(p, true) for p in (true, true * 0 + 1, true[::-1])] == [1, 0, -3]
