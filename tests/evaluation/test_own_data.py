"""Evaluating and exporting a reader's own folder."""

import json
import shutil
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import mtclib
from mtclib.cli import main
from mtclib.data import puppet_art
from mtclib.evaluation.classifier import Classifier
from mtclib.files import read_rows

pytestmark = pytest.mark.filterwarnings("ignore:Not computed")


@pytest.fixture(scope="module")
def study(tmp_path_factory, puppets):
    """Four people in two actions, twice each, and a run that holds out two of the people."""
    root, rows = tmp_path_factory.mktemp("study"), ["File;Person;Action"]
    for person in range(4):
        for action in (puppet_art.ACTIONS[0], puppet_art.ACTIONS[2]):
            for take in range(2):
                poses = puppet_art.pose(action, take + np.arange(17) / 2.5)
                video = puppets.render(puppets[person].factors, poses)
                mtclib.write_video(root / f"videos/{person}-{action}-{take}.mp4", video, 15)
                rows.append(f"{person}-{action}-{take};P{person};{action}")
    (root / "videos/labels.csv").write_text("\n".join(rows))
    settings = {
        "data.split_by": "person",
        "data.fps": 15,
        "data.crop": "letterbox",
        "learning_rate": 1e-6,
    }
    mtclib.train(
        "mtcvae", root / "videos", root / "run", steps=1, settings=settings, init="mtcvae-puppets"
    )
    return root


@pytest.fixture(autouse=True)
def quick_judge(monkeypatch):
    monkeypatch.setattr("mtclib.data.folder.Folder.classifier_steps", 120)


def scores_of(capsys, *args):
    with warnings.catch_warnings(action="default", category=UserWarning):
        assert main(["evaluate", *map(str, args), "--pairs", "20", "--json"]) == 0
    out, err = capsys.readouterr()
    return json.loads(out), err


def test_the_run_keeps_its_split(study):
    rows = read_rows(study / "run/split.csv")
    people = {
        split: {r["file"][0] for r in rows if r["split"] == split} for split in ("train", "test")
    }
    assert len(rows) == 16 and len(people["test"]) == 2 and not people["train"] & people["test"]
    again = mtclib.dataset(study / "videos", "test", labels=study / "run/split.csv")
    assert {file[0] for file in again.files} == people["test"]


def test_a_judge_is_fitted_from_the_table(study, capsys):
    scores, err = scores_of(capsys, study / "run", study / "videos")
    assert (
        min(scores[f"{kind}/{n}"] for kind in ("accuracy", "judge") for n in ("person", "action"))
        > 0.8
    )
    assert scores["chance/person"] == 0.5 and 1 / 4 <= scores["chance/judge/person"] < 1
    assert "overlap" not in scores and "Not computed: swap_skill and own_skill" in err
    copied = mtclib.evaluate(
        lambda source, driver: driver,
        mtclib.dataset(study / "videos", fps=15, crop="letterbox"),
        pairs=20,
    )
    assert copied["accuracy/person"] < 0.2


def test_with_one_common_class_copying_the_source_is_no_better_than_chance(tmp_path):
    rows = ["file,person,action,split"]
    for i, action in enumerate(["talk"] * 11 + ["nod"]):
        mtclib.write_video(tmp_path / f"{i}.mp4", torch.full((4, 3, 16, 16), i / 12))
        rows.append(f"{i}.mp4,p{i:02},{action},test")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    clips = mtclib.dataset(tmp_path, "test", size=16)
    factors = {round(12 * float(clip.video.mean())): clip.factors for clip in clips}
    exact = SimpleNamespace(read=lambda video: factors[round(12 * float(video.mean()))])
    scores = mtclib.evaluate(lambda source, driver: source, clips, judge=exact, pairs=200)
    assert 0.75 < scores["accuracy/action"] < scores["chance/action"]
    assert scores["chance/action"] == pytest.approx(11 / 12, abs=0.04)
    assert scores["accuracy/person"] == 1 and scores["chance/person"] < 0.15
    assert list(scores)[:2] == ["accuracy/person", "chance/person"]


def test_training_clips_are_flagged_under_any_name(study, tmp_path):
    model, trained = (
        mtclib.load(study / "run"),
        mtclib.dataset(study / "videos", split_by="person").files,
    )
    for i, file in enumerate(trained[:3]):
        shutil.copy(study / "videos" / file, tmp_path / f"renamed{i}.mp4")
    with pytest.warns(UserWarning, match="trained on 3 of these 3 clips"):
        assert (
            mtclib.evaluate(model, mtclib.dataset(tmp_path, fps=15, crop="letterbox"))["overlap"]
            == 3
        )


def test_clips_that_were_cropped_otherwise_than_the_models_are_refused(study, tmp_path, capsys):
    model, clips = mtclib.load(study / "run"), mtclib.dataset(study / "videos", "test", fps=15)
    cause = "crop=centre, but the model learned from crop=letterbox"
    with pytest.raises(ValueError, match=cause):
        mtclib.evaluate(model, clips, pairs=2)
    for command in (["evaluate"], ["encode", "-o", tmp_path / "codes.npz"]):
        line = [*command, study / "run", study / "videos", "--set", "data.crop=centre"]
        assert main(list(map(str, line))) == 1 and cause in capsys.readouterr().err


def test_clips_at_another_frame_rate_get_a_warning(model, videos):
    with pytest.warns(UserWarning, match="30 frames a second, but the model learned from 15"):
        mtclib.evaluate(model, mtclib.dataset(videos, fps=30), pairs=2)


def test_the_training_split_of_a_named_set_is_flagged(model):
    with pytest.warns(UserWarning, match="trained on 1328 of these"):
        mtclib.evaluate(model, mtclib.dataset("puppets", "train"), pairs=2)


def test_new_videos_are_all_test_clips(study, videos, capsys):
    scores, _ = scores_of(capsys, study / "run", videos)
    assert "overlap" not in scores and scores["active_units/motion"] > 0


class Exact(mtclib.Model):
    """The content is a frame's red, the motion its green. ``leak`` sends red with the motion."""

    stride, source_frames, code_sizes, leak = 1, 1, (1, 2), False
    forward = loss_weights = None

    def __init__(self):
        super().__init__(size=32)
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def _encode(self, videos, pool):
        colours = videos.mean((3, 4))
        motion = colours[..., :2] * torch.tensor([self.leak, 1])
        return mtclib.Codes(
            colours[:, 0, :1] if pool else colours[..., :1], motion, videos.shape[1]
        )

    def _decode(self, codes):
        red, green = codes.motion.unbind(2)
        red = red if self.leak else codes.content.expand_as(red)
        return torch.stack([red, green, 0 * red], 2)[..., None, None].expand(-1, -1, -1, 32, 32)


@pytest.mark.parametrize("label", ["type", "values", "training", "no.", "a.b"])
def test_a_judge_reads_a_label_of_any_name(label):
    seen = Classifier({"person": 2, label: 1}, {}).read(torch.rand(2, 3, 32, 32))
    assert list(seen) == ["person", label] and seen[label] == 0


def test_scores_without_labels_on_known_answers():
    torch.manual_seed(0)
    colours = torch.randint(256, (9, 6, 3, 1, 1)) / 255
    colours[:, :, 0], colours[:, :, 2] = colours[:, :1, 0].clone(), 0
    model, videos = Exact(), list(colours.expand(-1, -1, -1, 32, 32))
    with pytest.warns(UserWarning, match="Not computed: accuracy .*; swap_skill"):
        scores = mtclib.evaluate(model, videos)
    units = {"active_units/content": 1, "active_units/motion": 1}
    assert len(scores) == 6 and scores == pytest.approx(dict.fromkeys(scores, 0) | units, abs=1e-6)
    model.leak = True
    assert mtclib.evaluate(model, videos)["reencoding/content"] == pytest.approx(1)
    noise = list(torch.rand(20, 40, 3, 1, 1).expand(-1, -1, -1, 32, 32))
    assert mtclib.evaluate(model, noise)["content_drift"] > 0.9


def test_encode_exports_every_chunk(study, tmp_path, monkeypatch):
    monkeypatch.setattr(mtclib.Model, "block_frames", 1)
    assert (
        main(["encode", str(study / "run"), str(study / "videos"), "-o", str(tmp_path / "c.npz")])
        == 0
    )
    codes, model = dict(np.load(tmp_path / "c.npz", allow_pickle=False)), mtclib.load(study / "run")
    assert {len(column) for column in codes.values()} == {16 * 4}
    saved = {row["file"]: row["split"] for row in read_rows(study / "run/split.csv")}
    assert dict(zip(codes["file"], codes["split"], strict=True)) == saved
    file = str(codes["file"][-1])
    rows = codes["file"] == file
    assert set(codes["label_person"][rows]) == {f"p{file[0]}"}
    np.testing.assert_allclose(codes["time"][rows], np.array([0, 5, 10, 12]) / 15)
    q_z, q_w = model.posteriors(*model.cut(model.prepare(study / "videos" / file)[None]))
    for half, q in (("content", q_z), ("motion", q_w)):
        np.testing.assert_allclose(codes[half][rows], q.mean[0].detach(), atol=1e-4)
        np.testing.assert_allclose(
            codes[f"{half}_variance"][rows], q.log_variance[0].exp().detach(), rtol=1e-3
        )


def test_encode_a_named_set_with_the_flow(tmp_path):
    line = f"encode shuffleflow-puppets puppets -o {tmp_path}/c.npz --set data.clips=2"
    line += " --set data.frames=3"
    assert main(line.split()) == 0
    codes = np.load(tmp_path / "c.npz")
    assert codes["split"][::6].tolist() == ["train", "val", "test"] and codes["motion"].shape == (
        18,
        32,
    )
    assert codes["content_variance"].all() and not codes["motion_variance"].any()
    clips = mtclib.dataset("puppets")
    assert codes["label_hat"][0] == clips.content_factors["hat"][clips[0].factors["hat"]]


def test_reenact_applies_the_models_crop(study, tmp_path, puppets):
    model, wide = (
        mtclib.load(study / "run"),
        torch.nn.functional.pad(puppets[0].video[:10], (32, 32)),
    )
    mtclib.write_video(tmp_path / "wide", wide)
    mtclib.reenact_files(model, tmp_path / "wide", tmp_path / "wide", tmp_path / "out")
    boxed = mtclib.read_video(tmp_path / "wide", 64, crop="letterbox")
    expected = model.reenact(*[model.prepare(boxed)] * 2)
    assert torch.equal(model.prepare(tmp_path / "wide"), model.prepare(boxed))
    torch.testing.assert_close(model.prepare(tmp_path / "out"), expected, atol=1 / 255, rtol=0)
