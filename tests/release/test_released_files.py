"""Runs, models and codes of the earlier releases mean the same today. See ``make_fixtures.py``."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

import mtclib
from mtclib.runs.checkpoint import read_checkpoint
from mtclib.runs.saving import read_tensors
from tests.release import cases

RUNS = [(release, name) for release, runs in cases.RUNS.items() for name in runs]
STOPS = [(release, name, step) for release, name in RUNS for step in cases.RUNS[release][name][-1]]
SHIPPED = [
    *(f"{name}-puppets" for name in cases.FIRST if name not in ("folder", "own")),
    *(f"{name}-sprites" for name in ("mtcvae", "shuffleflow", "marionette")),
    *(f"shuffleflow-{name}-dsprites" for name in "sc"),
]
each_release = pytest.mark.parametrize("release", cases.RUNS)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    for release in cases.RUNS:
        with tarfile.open(cases.HERE / f"{release}.tar.xz") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                path = folder / release / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def expected(unpacked, release, monkeypatch):
    """What the release gave. The test runs among its files, and must copy what it changes."""
    monkeypatch.chdir(unpacked / release)
    monkeypatch.setattr("mtclib.runs.watch.PREVIEWS", 1)  # or each of the few steps would get one
    shutil.rmtree("copy", ignore_errors=True)
    return json.loads(Path("expected.json").read_text("utf-8"))


def assert_outputs(model, released):
    outputs = cases.outputs(model)
    for name, old in released.items():
        assert outputs[name]["shape"] == old["shape"], name
        tolerance = 2e-3 * np.abs(old["values"]).max()
        np.testing.assert_allclose(
            outputs[name]["values"], old["values"], 0, tolerance, False, name
        )


def test_the_fixtures_are_small():
    assert sum(path.stat().st_size for path in cases.HERE.glob("*.*")) < 2**20


@pytest.mark.parametrize("release", ["01f2e99"])
@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_gives_the_same_outputs(expected, name):
    assert_outputs(mtclib.load(name), expected[name])


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_a_finished_run_gives_the_same_outputs(expected, name):
    model, released = cases.load(name, f"finished/{name}"), expected[f"finished/{name}"]
    assert_outputs(model, released["outputs"])
    history = {key: value for key, value in released["history"].items() if key != "data.rules"}
    history |= {"data.fps": 25} if name == "taichi" else {}  # its files' 10 was false
    assert {key: model.history.get(key) for key in history} == history
    assert model.fps == history.get("data.fps", model.fps)


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_a_finished_run_is_left_as_it_is_by_its_command(expected, release, name):
    shutil.copytree(folder := f"finished/{name}", "copy")
    cases.printed(cases.train_command(release, name, "copy"))
    before, after = (cases.load(name, run).state_dict() for run in (folder, "copy"))
    torch.testing.assert_close(after, before, rtol=0, atol=0)
    assert cases.log("copy") == cases.log(folder)


@pytest.mark.parametrize(("release", "name", "step"), STOPS)
def test_an_interrupted_run_ends_where_the_release_ended(expected, release, name, step):
    shutil.copytree(folder := f"interrupted/{name}-{step}", "copy")
    assert len(cases.log("copy")) == step
    cases.printed(cases.train_command(release, name, "copy"))

    for row, old in zip(cases.log("copy"), expected[folder]["log"], strict=True):
        assert (row["step"], row["stage"]) == (old["step"], old["stage"])
        terms = {k: float(v) for k, v in old.items() if v and k not in ("step", "stage")}
        assert {k: float(row[k]) for k in terms} == pytest.approx(terms, rel=5e-3, abs=1e-3)
    # A few steps hardly change the weights, so compare how far they moved. Adam magnifies the
    # rounding in gradients that should be zero, so a few of them may differ.
    before, after = (cases.weights(cases.load(name, run)) for run in (folder, "copy"))
    moved = torch.tensor(expected[folder]["moved"])
    assert (after - before - moved).abs().sum() < 0.03 * moved.abs().sum()


@pytest.mark.parametrize(
    ("release", "name"), [run for run in RUNS if run[1] in ("folder", "tuned", "recording", "warp")]
)
def test_a_run_resumes_from_its_record_alone(expected, release, name):
    what, *_, (step, *_) = cases.RUNS[release][name]
    shutil.copytree(folder := f"interrupted/{name}-{step}", "copy")
    cases.printed(f"train {what.partition(' --')[0]} -o copy --device cpu --steps 6")
    cases.printed(f"train {what.partition(' --')[0]} -o copy --device cpu")  # now in today's form
    losses = [
        [float(row["loss"]) for row in log] for log in (cases.log("copy"), expected[folder]["log"])
    ]
    assert losses[0] == pytest.approx(losses[1], rel=5e-3, abs=1e-3)
    assert Path("copy/split.csv").read_bytes() == Path(folder, "split.csv").read_bytes()
    before, after = (mtclib.load(run).history["data.splits"] for run in (folder, "copy"))
    assert after == before


@pytest.mark.parametrize("release", ["01f2e99"])
def test_a_run_goes_on_without_a_video_that_its_release_passed_over(expected):
    shutil.copytree("interrupted/folder-3", "copy/run")
    shutil.copytree("videos", "copy/videos")
    shutil.copy("videos/0.mp4", "copy/videos/no suffix")
    with pytest.warns(UserWarning, match=r"no suffix \(not in this run\)"):
        history = mtclib.train("mtcvae", "copy/videos", "copy/run", device="cpu").history
    assert (history["steps"], history["data.clips"]) == (6, 8)


@pytest.mark.parametrize("release", ["3c2770f"])
def test_only_a_best_step_by_the_swap_skill_is_still_the_one_to_beat(expected):
    assert read_tensors(Path("finished/folder/checkpoint.safetensors"))[1]["best"]
    assert not read_checkpoint(Path("finished/folder"), mtclib.MTCVAE)[1]["best"]
    assert read_checkpoint(Path("finished/shuffleflow"), mtclib.ShuffleFlow)[1]["best"]


@each_release
@pytest.mark.parametrize("file", cases.EXPORTS)
def test_exported_codes_keep_their_keys_and_values(expected, file):
    Path("copy").mkdir()
    cases.printed(f"{cases.EXPORTS[file]} --device cpu -o copy/{file}")
    with np.load(file) as released, np.load(f"copy/{file}") as codes:
        for key, old in released.items():
            assert (codes[key].shape, codes[key].dtype.kind) == (old.shape, old.dtype.kind), key
            if old.dtype.kind == "f":  # decoders round colours differently
                tolerance = 0.02 * np.abs(np.nan_to_num(old)).max()
                np.testing.assert_allclose(codes[key], old, 0, tolerance, err_msg=key)
            else:
                np.testing.assert_array_equal(codes[key], old, key)


@each_release
def test_the_released_commands_run(expected, release):
    shutil.copytree("finished/folder", "copy/run")
    for command in (
        "--version",
        cases.train_command(release, "folder", "copy/run") + " --steps 7",
        "train mtcvae videos --out copy/next --init copy/run --preset small --steps 1",
        "reenact copy/run videos/0.mp4 videos/1.mp4 --out copy/swap.gif --device cpu",
        "encode copy/run videos --out copy/codes.npz --split train --set data.frames=6",
        "reproduce leaderboard --dry-run --out copy/runs --preset small --jobs 1 --folds 1 "
        "--steps 2 --data puppets --features judge --device cpu --model tests.release.own:Plain",
    ):
        cases.printed(command)
    assert mtclib.load("copy/run").history["steps"] == 7
    scores = cases.printed("evaluate copy/run videos --json --split train --pairs 4 --seed 1")
    assert json.loads(scores)
