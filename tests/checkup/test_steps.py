"""Each step passes a sound model, and catches the fault that it looks for."""

from functools import partial
from itertools import count

import pytest
import torch

from mtclib.checkup import cost, trials
from mtclib.checkup.trials import CPU, Skipped, Trial, Wrong
from mtclib.models import MODELS
from mtclib.nn.optimiser import Optimiser
from mtclib.runs import measuring, speed, watch
from mtclib.runs.measuring import untrained
from tests.checkup import models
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
        trials.compiling(Trial(models.Tiny, CPU, tmp_path), traced_only=False)
    monkeypatch.setattr(trials, "_device_noise", partial(next, count()))
    with pytest.raises(Skipped, match="noise on the device"):
        trials.gradients(Trial(models.Tiny, CPU, tmp_path))


@pytest.mark.slow
def test_a_traced_run_goes_through_torchs_compiler_and_says_that_it_is_cut_down(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(trials, "_why_no_compile", lambda device: None)
    monkeypatch.setattr(speed, "can_compile", lambda device: True)
    counters = torch._dynamo.utils.counters
    counters.clear()
    figures = trials.compiling(trained(models.Heavy, tmp_path), traced_only=True)
    assert counters["stats"]["unique_graphs"] and not counters["inductor"]
    assert figures["first loss"] < 1e-5 and "without generating kernels" in figures["note"]


@pytest.fixture
def clock(monkeypatch):
    """A pass takes a tenth of a second for each window, and an update a hundredth."""
    now, backward = [0.0], measuring.backward

    def passing(stage, batch, *more):
        now[0] += len(batch) / 10
        return backward(stage, batch, *more)

    monkeypatch.setattr(measuring, "perf_counter", lambda: now[0])
    monkeypatch.setattr(measuring, "backward", passing)
    monkeypatch.setattr(Optimiser, "step", lambda *_: now.append(now.pop() + 0.01))
    monkeypatch.setattr(
        models.Tiny, "presets", {"paper": {"default": {"batch": 10, "steps": 3600}}}
    )


def test_only_the_pass_is_scaled_up_from_a_smaller_batch(tmp_path, clock):
    figures = cost.paper(Trial(models.Tiny, CPU, tmp_path), whole=False)
    assert (figures["timed_batch"], figures["batch"]) == (4, 10)
    assert figures["step_seconds"] == figures["estimated_hours"] == pytest.approx(1.01)
    assert figures["counted_gib"] * 2**30 == pytest.approx(10 * 2 * 3 * 64**2 * 4, rel=0.11)


def test_a_gpu_takes_the_whole_batch_and_its_memory_is_measured(tmp_path, monkeypatch, clock):
    asked = []
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", asked.append)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda d: asked.append(d) or 2**31)
    with OneDevice():
        figures = cost.paper(Trial(models.Tiny, META, tmp_path), whole=True)
    assert asked == [META, META] and "counted_gib" not in figures
    assert (figures["timed_batch"], figures["measured_gib"]) == (10, 2)
    assert figures["step_seconds"] == pytest.approx(1.01)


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
    from mtclib.checkup.worker import attempt

    figures = cost.paper(Trial(MODELS["shuffleflow"], torch.device("cuda"), tmp_path), whole=True)
    assert figures["timed_batch"] == figures["batch"] and 0.01 < figures["measured_gib"] < 12
    assert "GPU ran out of memory" in attempt(partial(torch.empty, 2**40, device="cuda")).why
