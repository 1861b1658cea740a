"""Where the evaluation classifier runs, and how a fitted one is kept and known."""

import json
from dataclasses import replace

import pytest
import torch

import mtclib
from mtclib.book.experiments import execute
from mtclib.book.experiments.catalogue import Experiment
from mtclib.book.experiments.recording import RECORDS
from mtclib.book.experiments.results import results
from mtclib.book.scores import features, papers
from mtclib.evaluation import classifier
from mtclib.evaluation.classifier import Classifier


class Arrived(Exception):
    """The classifier was called. Torch's ``meta`` device, which holds no values, plays the GPU."""


class Elsewhere(mtclib.MTCVAE):
    device = torch.device("meta")

    def reenact(self, source, driver):
        return driver

    def encode(self, videos, pool=True):
        return mtclib.Codes(torch.zeros(1, 1), torch.zeros(1, 1, 1), videos.shape[1])

    def sample(self, count, frames=16, **options):
        return torch.rand(count, frames, 3, 64, 64)


@pytest.fixture
def arrival(monkeypatch):
    def features(self, frames):
        raise Arrived(f"weights on {next(self.parameters()).device}, frames on {frames.device}")

    monkeypatch.setattr(Classifier, "features", features)
    return pytest.raises(Arrived, match="weights on meta, frames on meta")


@pytest.fixture
def quick(monkeypatch, tmp_path):
    monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("mtclib.data.weizmann.Weizmann.classifier_steps", 2)
    yield
    classifier.classifier_version.cache_clear()


@pytest.fixture(autouse=True)
def no_autocast(monkeypatch):
    real = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda kind, **options: real("cpu", **options))


@pytest.mark.parametrize("score", [mtclib.evaluate, papers.picture_scores, papers.sample_scores])
def test_the_classifier_runs_on_the_models_device(puppets, arrival, score):
    with arrival:
        score(Elsewhere(size=32, networks="compact", motion_size=2), puppets)


def test_the_classifier_is_fitted_on_the_models_device(quick, arrival):
    clips = mtclib.dataset("weizmann", "test")
    with arrival:
        papers.picture_scores(Elsewhere(size=32, networks="compact", motion_size=2), clips)


def test_a_feature_network_runs_on_the_device(monkeypatch, puppets, tmp_path):
    class Network(torch.nn.Linear):
        def forward(self, frames, return_features):
            raise Arrived(f"{self.weight.device} {frames.device}")

    monkeypatch.setattr(torch.jit, "load", lambda *_: Network(1, 1))
    (tmp_path / "inception.pt").touch()
    _, read = features.reader(str(tmp_path / "inception.pt"), puppets, "meta")
    with pytest.raises(Arrived, match="meta meta"):
        read(puppets[0].video)


def test_a_damaged_classifier_in_the_cache_is_fitted_again(quick, tmp_path):
    clips = mtclib.dataset("weizmann", "test")
    first = classifier.load_classifier(clips)
    (path,) = (tmp_path / "cache").glob("judge-*")
    path.write_bytes(path.read_bytes()[:999])
    torch.testing.assert_close(classifier.load_classifier(clips).state_dict(), first.state_dict())


def test_a_cache_that_cannot_be_written_is_named_before_fitting(monkeypatch, tmp_path):
    clips = mtclib.dataset("weizmann", "test")
    (tmp_path / "file").touch()
    monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(classifier, "fit_classifier", None)
    with pytest.raises(OSError, match="MTCLIB_CACHE"):
        classifier.load_classifier(clips)


@pytest.mark.filterwarnings("ignore:Not computed")
def test_a_record_tells_two_fits_of_the_classifier_apart(quick, monkeypatch, tmp_path):
    trial = Experiment("weizmann", {"size": 32}, steps=1, pairs=2)

    def recorded(name, e=trial):
        execute.run(name, e, tmp_path / "runs", tmp_path, "cpu")
        return json.loads((tmp_path / f"{name}.json").read_text())["hardware"].get("judge")

    here, again = recorded("a"), recorded("b")
    monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path / "another machine"))
    monkeypatch.setattr(classifier, "BATCH", 11)  # stands in for another processor's rounding
    assert here and here == again != recorded("c")
    assert recorded("d", replace(trial, data="puppets")) is None  # its classifier ships


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_table_that_mixes_two_fits_gets_a_warning(tmp_path):
    def copy(model, fit):
        content = json.loads((RECORDS / f"{model}-weizmann-camera.json").read_text())
        content["hardware"]["judge"] = fit
        (tmp_path / f"{model}-weizmann-camera.json").write_text(json.dumps(content))

    copy("mtcvae", "aaaa"), copy("marionette", "aaaa")
    assert sum(map(bool, results("beyond-camera", "weizmann", tmp_path).values())) == 2
    copy("marionette", "bbbb")
    with pytest.warns(UserWarning, match=r"different fits .*\(aaaa, bbbb\)"):
        results("beyond-camera", "weizmann", tmp_path)
