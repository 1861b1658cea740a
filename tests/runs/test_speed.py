"""What makes a step faster must not change what it computes."""

from dataclasses import asdict

import pytest
import torch

import mtclib
from benchmarks.steps import algorithm_1
from mtclib.models import MODELS
from mtclib.models.presets import preset_settings
from mtclib.nn import gaussian
from mtclib.nn.optimiser import Optimiser
from mtclib.runs import speed
from mtclib.runs.recipe import build
from mtclib.runs.windows import OnDisk, Windows
from mtclib.trainer import backward
from tests.runs.helpers import OneDevice

CLIPS = list(mtclib.dataset("puppets", size=32, frames=48, clips=4))


def kinds_of_model():
    """One preset for each choice of networks and terms. Other widths and weights add no code."""
    kinds = {}
    for name, cls in MODELS.items():
        for preset, data in [*(("small", d) for d in cls.presets["small"]), ("paper", "default")]:
            settings = asdict(cls.Settings()) | preset_settings(cls, preset, data)
            choices = {k: v if isinstance(v, str) else bool(v) for k, v in settings.items()}
            kinds.setdefault((name, frozenset(choices.items())), (name, preset, data))
    return list(kinds.values())


def make(name, preset="small", data="default", **changes):
    torch.manual_seed(0)
    return build(name, data, 32, preset, changes)[:2]


def test_a_stray_cpu_tensor_is_caught():
    with OneDevice(), pytest.raises(RuntimeError, match="mixes devices"):
        torch.nn.functional.linear(torch.ones(2, 3, device="meta"), torch.ones(4, 3))


@pytest.mark.parametrize(
    ("name", "preset", "data", "augmented"),
    [(*kind, True) for kind in kinds_of_model()]  # only MTC-VAE has other code for False
    + [(*kind, False) for kind in kinds_of_model() if kind[0] == "mtcvae"],
)
def test_training_and_inference_stay_on_the_models_device(
    monkeypatch, name, preset, data, augmented
):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())  # meta has none
    model, settings = make(
        name, preset, data, **({"cache_flow": augmented} if name == "mtcvae" else {})
    )
    model.to("meta")
    with OneDevice():
        for stage in model.stages():
            windows, optimiser = (
                Windows(CLIPS, model, stage.prepare, augmented),
                Optimiser(stage.parameters, settings),
            )
            if stage.start:
                with torch.no_grad():
                    stage.start(windows.cut([0, 1, 2] * 4, stage.window))
            sum(stage.terms(windows.cut([0, 1], stage.window)).values()).backward()
            optimiser.adam.step = lambda: None  # meta has no fused kernel
            optimiser.step(1.0)
        codes = model._encode(torch.rand(2, 7, 3, 32, 32, device="meta"), pool=True)
        assert model._decode(codes.to("meta")).is_meta
        assert (
            model._draw_content(codes.content).is_meta and model._draw_motion(codes, None).is_meta
        )


@pytest.mark.parametrize("chunk", [1, 3])
@pytest.mark.parametrize("preset", ["small", "paper"])
def test_cached_flow_gives_the_same_loss(monkeypatch, preset, chunk):
    monkeypatch.setattr("mtclib.runs.windows.BLOCK", 5)
    losses = []
    for cached in (False, True):
        model, _ = make("mtcvae", preset, chunk=chunk, cache_flow=cached)
        (stage,) = model.stages()
        losses.append(backward(stage, Windows(CLIPS, model, stage.prepare).cut([0, 1, 2]), 0))
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


@pytest.mark.parametrize(("memory", "disk"), [(180_000, 10**9), (0, 180_000)])
def test_where_a_clip_is_kept_does_not_change_the_batch(monkeypatch, memory, disk):
    model, _ = make("mtcvae")

    def batches():
        torch.manual_seed(0)
        windows = Windows(CLIPS, model)
        return torch.cat([windows.cut(windows.pick(4)) for _ in range(3)]), windows.store

    expected, _ = batches()
    monkeypatch.setattr("mtclib.runs.windows.MEMORY_BYTES", memory)
    monkeypatch.setattr("mtclib.runs.windows.DISK_BYTES", disk)
    found, kept = batches()
    assert torch.equal(found, expected)
    assert sum(isinstance(clip, OnDisk) for clip in kept.values()) == (3 if memory else 1)


@pytest.mark.parametrize("preset", ["small", "paper"])
@pytest.mark.parametrize("name", MODELS)
def test_mixed_precision_touches_only_the_networks(monkeypatch, name, preset):
    monkeypatch.setattr(speed, "native_bfloat16", lambda device: True)
    model, _ = make(name, preset)
    stage, results = model.stages()[0], []
    batch = Windows(CLIPS, model).cut([0, 1], stage.window)
    for mixed in (False, True):
        torch.manual_seed(0)
        with speed.accelerated(stage.networks, model.device, mixed, compiled=False):
            results.append(stage.terms(batch))
        assert all(term.dtype == torch.float32 for term in results[-1].values())
    error = "picture" if name == "warp" else "reconstruction"
    plain, mixed = (terms[error].item() for terms in results)
    assert plain != mixed == pytest.approx(plain, rel=0.01)
    assert not any("forward" in vars(part) for part in model.modules())


@pytest.mark.slow
def test_a_run_may_be_compiled_when_it_resumes(tmp_path):
    for steps, compiled in ((1, False), (3, True)):
        model = mtclib.train("mtcvae", CLIPS, tmp_path, steps=steps, settings={"compile": compiled})
    assert model.state_dict().keys() == mtclib.load(tmp_path).state_dict().keys()


@pytest.mark.parametrize("order", [2, 4])
def test_the_benchmarks_loop_computes_our_loss(monkeypatch, order):
    monkeypatch.setattr(gaussian, "noise", lambda shape, like, generator: torch.zeros(shape))
    model, _ = make("mtcvae", order=order, flow_jitter=0.0)
    windows = torch.rand(3, model.window, 3, 32, 32)
    torch.testing.assert_close(algorithm_1(model, windows), model(windows), rtol=1e-3, atol=1e-3)
