"""Resuming and extending a run. test_survival.py adds real signals and kills."""

import errno
import shutil
import warnings
from pathlib import Path

import pytest

import mtclib
from mtclib import trainer
from mtclib.checks import BuiltIn
from mtclib.data import DATASETS, options_of
from mtclib.files import read_rows
from mtclib.model import Stage
from mtclib.runs.recipe import read_config
from tests.runs.helpers import CLIPS, LOOK, MARIONETTE, SMALL, same, train


@pytest.fixture
def among_the_videos(videos, monkeypatch):
    monkeypatch.chdir(videos.parent)


def test_a_run_that_was_killed_with_its_checkpoint_set_aside_resumes(among_the_videos):
    train("run", data="videos", steps=1, settings=SMALL)
    shutil.copytree("run", "copy")
    Path("run/checkpoint.safetensors").rename("run/.checkpoint.safetensors.old")
    assert same(*(train(name, data="videos", steps=2, settings={}) for name in ("run", "copy")))


def test_a_bare_command_resumes_with_all_that_the_run_began_with(among_the_videos):
    train("first", data="videos", steps=1, settings=SMALL)
    settings = SMALL | LOOK | {"learning_rate": 0.01, "micro_batch": 2, "data.frames": 9}
    everything = {"data": "videos", "settings": settings, "seed": 3, "init": "first"}
    train("run", steps=1, **everything)
    shutil.copytree("run", "copy")
    for view in ("settings.toml", "model.safetensors", "split.csv"):
        Path("run", view).unlink()
    bare = train("run", data="videos", steps=2, settings={})
    full = train("copy", steps=2, **everything)
    assert same(bare, full) and (bare.fps, bare.crop) == (15, "letterbox")
    assert bare.history | {"seconds": 0} == full.history | {"seconds": 0}
    assert read_config("run/settings.toml") == read_config("copy/settings.toml")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"settings": {"beta": 2}}, "beta was 1.0, now 2"),
        ({"seed": 0}, "seed was 3, now 0"),
        ({"preset": "paper"}, "networks was 'compact', now 'conv3d'"),
        ({"settings": {"data.fps": 25}}, "data.fps was 15, now 25"),
        ({"settings": {"size": 64}}, "size was 32, now 64"),
        ({"data": "puppets"}, "data.name was 'folder', now 'puppets'"),
    ],
)
def test_what_the_command_states_must_still_agree(among_the_videos, change, cause):
    train("run", data="videos", steps=1, settings=SMALL | LOOK, seed=3)
    with pytest.raises(ValueError, match=cause):
        train("run", **{"data": "videos", "settings": {}} | change)


def test_a_run_outlives_a_change_of_its_preset(among_the_videos, monkeypatch):
    before = train("run", data="videos", steps=1, settings=SMALL, preset="small").settings
    monkeypatch.setitem(mtclib.MTCVAE.presets["small"]["default"], "content_size", 6)
    assert train("run", data="videos", steps=2, settings=SMALL, preset="small").settings == before


@pytest.mark.parametrize(
    "name", ["puppets", "faces", "dsprites", "s-dsprites", "c-dsprites", "sprites", "weizmann"]
)
def test_the_record_of_a_data_set_opens_the_same_clips(name):
    first = DATASETS[name](split="train")
    facts = first.describe() | {"clips": len(first)}
    options = {key: facts[key] for key in options_of(BuiltIn(name)) if key in facts}
    for split in ("train", "val"):
        plain, again = mtclib.dataset(name, split), mtclib.dataset(name, split, **options)
        assert (again.describe(), len(again), first.name) == (plain.describe(), len(plain), name)


@pytest.mark.parametrize("write", ["pathlib.Path.mkdir", "filelock.FileLock.acquire"])
def test_a_full_disk_is_named_and_the_run_resumes(tmp_path, monkeypatch, write):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    train(tmp_path, steps=1)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no room on the disk for"):
        patch.setattr(write, full)
        train(tmp_path, steps=2)
    assert train(tmp_path, steps=2).history["steps"] == 2


def interrupt_after(monkeypatch, steps):
    real, calls = trainer.backward, iter(range(steps))

    def backward(*args):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(trainer, "backward", backward)


class TwoStages(mtclib.MTCVAE):
    """Its second stage fits the decoder's parameters to cached features, with a rising weight."""

    def stages(self):
        def terms(features):
            assert features.shape == (2, self.window, 3)
            return {"colour": (next(self.decoder.parameters()).mean() - features).square().mean()}

        parameters = list(self.decoder.parameters())
        second = Stage(
            "second", parameters, terms, lambda t: {"colour": t}, 1.5, lambda v: v.mean((2, 3))
        )
        return [*super().stages(), second]


@pytest.mark.parametrize("stop", [0, 3, 4, 7])
def test_an_interrupted_run_ends_like_an_unbroken_one(tmp_path, monkeypatch, stop):
    """Before the first step, within each stage, and between the two."""
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(patch, stop)
        train(tmp_path / "broken", TwoStages, steps=10)
    assert same(
        train(tmp_path / "broken", TwoStages, steps=10),
        train(tmp_path / "whole", TwoStages, steps=10),
    )
    log = read_rows(tmp_path / "broken/log.csv")
    assert log == read_rows(tmp_path / "whole/log.csv")
    assert [row["stage"] for row in log] == ["main"] * 4 + ["second"] * 6


def test_more_steps_extend_a_run_and_fewer_are_refused(tmp_path):
    first = train(tmp_path, steps=2)
    assert same(first, train(tmp_path, steps=None))
    longer = train(tmp_path, steps=4)
    assert longer.history["steps"] == 4 and not same(first, longer)
    with pytest.raises(ValueError, match="already at step 4"):
        train(tmp_path, steps=3)
    assert same(longer, mtclib.load(tmp_path))


def test_an_extended_marionette_trains_its_pictures_and_then_its_priors(tmp_path):
    def stop(step, scores, model):
        if step == 12:
            raise KeyboardInterrupt

    first = train(tmp_path / "a", "marionette", steps=6, settings=MARIONETTE)
    longer = train(tmp_path / "a", "marionette", steps=16, settings=MARIONETTE)
    stages = [row["stage"] for row in read_rows(tmp_path / "a/log.csv")]
    assert stages == ["pictures"] * 5 + ["priors"] + ["pictures"] * 9 + ["priors"]
    assert not same(first.decoder, longer.decoder)

    train(tmp_path / "b", "marionette", steps=6, settings=MARIONETTE)
    with pytest.raises(KeyboardInterrupt):
        watched = MARIONETTE | {"validate_every": 12}
        train(tmp_path / "b", "marionette", steps=16, settings=watched, callback=stop)
    assert same(longer, train(tmp_path / "b", "marionette", steps=None, settings=MARIONETTE))


def test_an_extended_flow_keeps_the_autoencoder_that_it_was_fitted_to(tmp_path, capsys):
    settings = {"window": 4, "features": 6, "content_size": 4, "width": 8, "batch": 2}
    first, longer = (train(tmp_path, "shuffleflow", steps=n, settings=settings) for n in (2, 3))
    assert same(first.autoencoder, longer.autoencoder) and not same(first, longer)
    assert "The added steps train: flow." in capsys.readouterr().err


def test_the_warning_of_changed_code_lasts_until_that_code_has_trained(tmp_path, monkeypatch):
    before = train(tmp_path, steps=1).history

    def blind_reenactment(self, logits):
        return logits.mean()

    monkeypatch.setattr(mtclib.MTCVAE, "blind_reenactment", blind_reenactment)
    for steps in (1, 1, 2):
        with pytest.warns(UserWarning, match="code has changed"):
            history = train(tmp_path, steps=steps).history
        assert (history == before) == (steps == 1)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert train(tmp_path, steps=2).history["code.changed"] == [1]


def test_another_dataset_of_the_same_length_does_not_resume_a_run(tmp_path):
    train(tmp_path, steps=1, data=CLIPS[:3])
    with pytest.raises(ValueError, match=r"data\.clips was 3, now 5"):
        train(tmp_path, steps=2)
    with pytest.raises(ValueError, match="training clips have changed, among them clip 2"):
        train(tmp_path, steps=2, data=[*CLIPS[:2], CLIPS[4]])
    assert train(tmp_path, steps=2, data=CLIPS[:3]).history["steps"] == 2


def test_changed_videos_do_not_overwrite_a_run(tmp_path, videos, puppets):
    mtclib.train("mtcvae", videos, tmp_path / "run", steps=1, settings=SMALL)
    mtclib.write_video(videos / "1.mp4", puppets[9].video)
    with pytest.raises(ValueError, match="its training videos have changed"):
        mtclib.train("mtcvae", videos, tmp_path / "run", steps=2)
