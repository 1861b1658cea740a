"""The measures of the papers' pictures, on models whose answer is known."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import mtclib
from benchmarks import claims, fid
from mtclib.book.experiments import recording
from mtclib.book.experiments.execute import folder_of
from mtclib.book.experiments.plan import Request, plan
from mtclib.book.scores import causes, generation, traversals
from mtclib.evaluation.classifier import load_classifier
from mtclib.model import Codes

SHAPES = mtclib.dataset("c-dsprites", "test")


@pytest.mark.parametrize("part", claims.PARTS)
def test_the_record_is_of_the_shipped_weights(part):
    assert json.loads(claims.RECORD.read_text("utf-8"))[part]["models"] == claims.checksums(part)


def rows_of_pixels(frames):
    return frames.mean(3).flatten(1)


def test_fid_is_zero_for_a_model_that_copies_the_driver_and_not_for_the_truth(monkeypatch):
    monkeypatch.setattr(fid, "inception_v3", lambda device: rows_of_pixels)
    monkeypatch.setattr(mtclib, "load", lambda *_: SimpleNamespace(reenact=lambda s, d: d))
    found = fid.of_shipped("cpu", frames=8)["puppets"]
    assert {frames: len(parts) for frames, parts in found["MTC-VAE"].items()} == {8: 1, 4: 2, 2: 4}
    assert found["MTC-VAE"][8][0] == pytest.approx(0, abs=1e-6)
    assert found["true swaps"][8][0] > 0.01


def test_table_ones_fid_trains_the_runs_that_reproduce_would(monkeypatch, tmp_path):
    short = Request("mtcvae-1", data=["dsprites"], steps=1)
    monkeypatch.setattr(fid, "plan", lambda request: plan(short)[3:4])
    monkeypatch.setattr(fid, "inception_v3", lambda device: rows_of_pixels)
    monkeypatch.setattr(fid, "RUNS", tmp_path)
    found = fid.of_table("dsprites", "cpu", frames=8)["dsprites"]
    assert found["MTC-VAE"][8][0] > found["true swaps"][8][0] > 0
    ((name, run),) = plan(short)[3].runs.items()
    assert list(tmp_path.iterdir()) == [folder_of(name, run, tmp_path)]


@pytest.mark.parametrize("data", ["puppets", "lpc", "moving-mnist", "dsprites"])
def test_the_recorded_fid_grows_as_the_sample_shrinks(data):
    for name, parts in recording.fid(data).items():
        whole, halves, quarters = map(np.mean, parts.values())
        assert whole < halves < quarters, name


@pytest.mark.parametrize("size", range(6))
def test_true_paths_reach_their_wall_and_never_pass_it(size):
    rng = np.random.RandomState(0)
    paths = [SHAPES.routine({"shape": 0, "size": size}, rng)["position"] for _ in range(50)]
    assert causes.STEPS * np.abs(paths).max() == pytest.approx(causes.wall(size))
    assert causes.path_scores(paths, [size] * 50)["outside"] == 0
    assert causes.path_scores(paths, [size + 2] * 50)["outside"] > 0.1


@pytest.mark.parametrize(
    ("path", "count"),
    [([0, 1, 0, 1, 0], 0), ([0, 2, 4, 6], 0), ([6, 3, 0, 1, 2], 1), ([0, 4, 0, 4, 0], 3)],
)
def test_turns_ignore_a_tremble(path, count):
    assert causes.turns(np.array(path, float)) == count


def test_copying_the_driver_passes_the_walls_and_copying_the_source_loses_the_path():
    judge = load_classifier(SHAPES)
    driver = causes.causal_scores(lambda s, d: d, SHAPES, judge, pairs=8)
    assert min(driver["r2/position"], driver["r2/rotation"], driver["correlation"]) > 0.9
    assert driver["swap/outside"] > 0.25 and driver["size"] == driver["real/outside"] == 0
    source = causes.causal_scores(lambda s, d: s, SHAPES, judge, pairs=8)
    assert source["r2/position"] < 0 and source["swap/outside"] == 0 and source["size"] == 1


def test_a_sample_keeps_the_half_that_it_is_given():
    model = mtclib.load("shuffleflow-c-dsprites")
    scores = generation.kept_scores(model, SHAPES, load_classifier(SHAPES), count=12)
    assert scores["content/colour"] > 0.9 > 0.5 > scores["motion/colour"]
    assert scores["motion/position"] > 0.9 > 0.5 > scores["content/position"]


def test_a_walk_keeps_the_other_half_unless_the_codes_are_exchanged(model):
    clips = mtclib.dataset("puppets", "test", frames=10, actions=1)
    scores = traversals.traversal_scores(model, clips, load_classifier(clips), pairs=2)
    assert scores["content/keeps/motion"] == scores["motion/keeps/content"] == 1
    assert scores["content/reaches/content"] == 1 and scores["both/keeps/motion"] == 0

    def exchanged(codes):
        return Codes(codes.motion, codes.content, codes.frames)

    wrong = SimpleNamespace(
        encode=lambda videos: exchanged(model.encode(videos)),
        decode=lambda codes: model.decode(exchanged(codes)),
    )
    scores = traversals.traversal_scores(wrong, clips, load_classifier(clips), pairs=2)
    assert scores["content/keeps/motion"] == scores["motion/keeps/content"] == 0


class Signs(torch.nn.Linear):
    """A classifier of "videos" of six numbers, which reads each factor from the sign of one."""

    classes = dict.fromkeys("abcdef", 2)

    def forward(self, videos):
        return {n: torch.stack([-x, x], 1) for n, x in zip(self.classes, videos.T, strict=True)}


class Numbers(list):
    content_factors, motion_factors = dict.fromkeys("abcd"), dict.fromkeys("ef")
    relabel = staticmethod(dict)


def test_a_code_with_one_unit_for_each_factor_scores_one_until_it_is_turned():
    rows = torch.randn(60, 6, generator=torch.Generator().manual_seed(0))
    clips = Numbers(SimpleNamespace(video=row) for row in rows)
    model = SimpleNamespace(
        code_sizes=(4, 2),
        encode=lambda x: Codes(x[:, :4], x[:, None, 4:], 1),
        decode=lambda codes: torch.cat([codes.content, codes.motion[:, 0]], 1),
    )
    scores = traversals.unit_scores(model, clips, clips, Signs(1, 1))
    assert [scores[f"units/{name}"] for name in "abcdef"] == [1] * 6
    assert np.mean([scores[f"turned/{name}"] for name in "abcd"]) < 0.6
