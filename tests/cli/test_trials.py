"""Each step passes a sound model, and catches the fault that it looks for."""

from functools import partial
from itertools import count

import pytest
import torch

from mtclib.cli import trials
from mtclib.cli.check import attempt
from mtclib.cli.trials import CPU, Skipped, Trial, Wrong
from mtclib.models import MODELS
from mtclib.nn.optimiser import Optimiser
from mtclib.runs import speed, watch
from mtclib.runs.speed import untrained
from tests.cli import models
from tests.runs.helpers import OneDevice

META = torch.device("meta")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(watch, "find_spec", lambda name: None)  # TensorBoard


@pytest.fixture
def bfloat16(monkeypatch):
    for module in (trials, speed):
        monkeypatch.setattr(module, "native_bfloat16", lambda device: True)


def trained(cls, folder, device=CPU):
    trials.training(trial := Trial(cls, device, folder))
    return trial


def test_a_sound_model_passes(tmp_path, bfloat16):
    trial = trained(models.Heavy, tmp_path)
    assert max(trials.gradients(trial).values()) < 1e-5
    assert trials.resuming(trial) == {"weights": 0}
    assert trials.reenacting(trial)["pixel"] < 1e-5
    assert 0 < trials.mixed_precision(trial)["first loss"] < 0.02
    assert torch.backends.mkldnn.enabled


@pytest.mark.parametrize(
    ("cls", "step", "message"),
    [
        (
            models.WrongGradient,
            trials.gradients,
            "in stage main, the gradient of tint.bias differs",
        ),
        (models.WrongLoss, trials.gradients, "the term error differs"),
        (models.WrongSwap, trials.reenacting, "a pixel of the swap differs"),
        (models.WrongInBfloat16, trials.mixed_precision, "the first loss differs"),
    ],
)
def test_a_wrong_result_is_caught(tmp_path, bfloat16, cls, step, message):
    with pytest.raises(Wrong, match=message):
        step(trained(cls, tmp_path))


def test_a_gradient_that_is_not_finite_is_caught(tmp_path):
    with pytest.raises(Wrong, match="not finite"):
        trials.gradients(Trial(models.NotFinite, CPU, tmp_path))


def test_an_optimiser_that_does_nothing_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(Optimiser, "step", lambda self, share: None)
    with pytest.raises(Wrong, match="changed no weight"):
        trained(models.Tiny, tmp_path)


def test_a_resumed_run_that_lost_its_momenta_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(Optimiser, "restore", lambda self, state: None)
    with pytest.raises(Wrong, match="resumed weights miss"):
        trials.resuming(trained(MODELS["mtcvae"], tmp_path))


def test_what_does_not_apply_is_skipped_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "native_bfloat16", lambda device: False)
    with pytest.raises(Skipped, match="no native bfloat16"):
        trials.mixed_precision(Trial(models.Heavy, CPU, tmp_path))
    with pytest.raises(Skipped, match="no network"):
        trials.compiling(Trial(models.Tiny, CPU, tmp_path))
    monkeypatch.setattr(trials, "_device_noise", partial(next, count()))
    with pytest.raises(Skipped, match="noise on the device"):
        trials.gradients(Trial(models.Tiny, CPU, tmp_path))


@pytest.mark.slow
def test_on_a_cpu_a_run_is_traced_by_torchs_compiler(tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "_why_no_compile", lambda device: None)
    monkeypatch.setattr(speed, "can_compile", lambda device: True)
    counters = torch._dynamo.utils.counters
    counters.clear()
    figures = trials.compiling(trained(models.Heavy, tmp_path))
    assert counters["stats"]["unique_graphs"] and not counters["inductor"]
    assert figures["first loss"] < 1e-5


@pytest.fixture
def clock(monkeypatch):
    """A pass takes a tenth of a second for each window, and an update a hundredth."""
    now, forward = [0.0], models.Tiny.forward

    def passing(model, batch):
        now[0] += len(batch) / 10
        return forward(model, batch)

    monkeypatch.setattr(speed, "perf_counter", lambda: now[0])
    monkeypatch.setattr(models.Tiny, "forward", passing)
    monkeypatch.setattr(Optimiser, "step", lambda *_: now.append(now.pop() + 0.01))
    monkeypatch.setattr(
        models.Tiny, "presets", {"paper": {"default": {"batch": 10, "steps": 3600}}}
    )
    return now


def test_only_the_pass_is_scaled_up_from_a_smaller_batch(clock):
    model, settings, _ = untrained(models.Tiny, "paper", 32)
    assert speed.step_seconds(model, settings) == pytest.approx(1.01)
    assert clock[0] == pytest.approx(0.21 + 0.41 + 0.41)  # batches of 2, 4 and 4


def test_a_gpu_takes_the_whole_batch_and_its_memory_is_measured(tmp_path, monkeypatch, clock):
    cuda, asked = torch.device("cuda"), []
    monkeypatch.setattr(models.Tiny, "to", lambda model, device: model)  # it only claims the GPU
    monkeypatch.setattr(models.Tiny, "device", cuda)
    monkeypatch.setattr(speed, "puppet_batch", lambda *_: torch.rand(4, 2, 3, 8, 8))
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", asked.append)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda d: asked.append(d) or 2**31)
    figures = trials.paper(Trial(models.Tiny, cuda, tmp_path))
    assert asked == [cuda, cuda] and figures["measured_gib"] == 2
    assert figures["step_seconds"] == figures["estimated_hours"] == pytest.approx(1.01)
    assert clock[0] == pytest.approx(2 * 1.01)


@pytest.mark.parametrize(
    "name", ["mtcvae", "marionette"]
)  # test_speed.py has every model's own part
def test_the_comparison_stays_on_a_second_device_and_brings_its_results_back(name):
    model = untrained(name, "small", min(MODELS[name].Settings.SIZES))[0].to(META)
    with OneDevice():
        stages = trials.one_pass(model)
    assert list(stages) == [stage.name for stage in model.stages()]
    assert {g.device for _, gradients in stages.values() for g in gradients.values()} == {CPU}


@needs_cuda
@pytest.mark.parametrize("name", MODELS)
def test_a_model_passes_on_cuda(tmp_path, name):
    trial = trained(MODELS[name], tmp_path, torch.device("cuda"))
    found = trials.gradients(trial) | trials.resuming(trial) | trials.reenacting(trial)
    assert all(value <= trials.LIMITS[figure] for figure, value in found.items())


@needs_cuda
def test_memory_is_measured_on_cuda_and_running_out_of_it_is_reported(tmp_path):
    figures = trials.paper(Trial(MODELS["shuffleflow"], torch.device("cuda"), tmp_path))
    assert 0.01 < figures["measured_gib"] < 12
    assert "GPU ran out of memory" in attempt(partial(torch.empty, 2**40, device="cuda")).why
