from dataclasses import fields
from itertools import product

import pytest
import torch
from torch.distributions import Bernoulli, Normal, kl_divergence

from mtclib import MTCVAE
from mtclib.models.presets import preset_settings
from mtclib.trainer import backward

NETWORKS = ["conv3d", "compact"]


def build(**settings):
    torch.manual_seed(0)
    return MTCVAE(**{"size": 32, "chunk": 2, "content_size": 3, "motion_size": 2} | settings)


def literal_terms(model, windows):
    """Equations 3 to 6 as loops, one chunk at a time, with the noise that forward draws."""
    s, count = model.settings, len(windows)
    noise_z = torch.randn(count, s.order, s.content_size)
    noise_w = torch.randn(count, s.order, s.motion_size)
    kept = torch.arange(s.order).expand(count, -1)
    if s.contents:
        kept = torch.rand(count, s.order).argsort(1)[:, : s.contents]

    def encode(encoder, x, noise):
        mean, log_variance = encoder(x)
        q = Normal(mean[0], (log_variance[0] / 2).exp())
        return q.loc + q.scale * noise, kl_divergence(q, Normal(0, 1)).sum()

    x, z, w, L_r, L_b, L_a, L_m = {}, {}, {}, 0, 0, 0, 0
    for b, k in product(range(count), range(s.order)):
        start = k * s.chunk
        x[b, k] = windows[b, start : start + s.chunk]
        flow = model.optical_flow(windows[None, b, start : start + max(s.chunk, 2)].mean(2))
        z[b, k], kl_z = encode(model.content_encoder, x[b, k][None], noise_z[b, k])
        w[b, k], kl_w = encode(model.motion_encoder, flow, noise_w[b, k])
        L_a, L_m = L_a - kl_z, L_m - kl_w

    def p(w, z):
        logits = model.decoder.pictures(model.decoder(z[None, None], w[None, None]))
        return Bernoulli(logits=logits[0, 0, 0], validate_args=False)

    for b, k in product(range(count), range(s.order)):
        for j in kept[b].tolist():
            L_r = L_r + p(w[b, k], z[b, j]).log_prob(x[b, k]).sum()
        reenacted = [p(w[(b + 1) % count, k], z[b, j]) for j in kept[b].tolist()]
        for P, Q in product(reenacted, reenacted):
            L_b = L_b - (kl_divergence(P, Q) + kl_divergence(Q, P)).sum() / 2
    return [term / count for term in (L_r, L_b, L_a, L_m)]


@pytest.mark.parametrize(
    "settings",
    [{"order": order, "networks": networks} for order in (1, 2, 3, 4) for networks in NETWORKS]
    + [
        {"networks": "compact"} | s
        for s in ({"chunk": 1}, {"chunk": 4}, {"order": 4, "contents": 2})
    ],
    ids=str,
)
def test_loss_equals_the_literal_equations_in_value_and_gradient(settings):
    model = build(blind_weight=0.7, beta=3.0, filters=8, **settings)
    windows = torch.rand(3 if settings["networks"] == "compact" else 2, model.window, 3, 32, 32)
    torch.optim.swa_utils.update_bn([windows], model)  # realistic statistics, which then stay fixed
    model, windows = model.double().eval(), windows.double()
    torch.manual_seed(1)
    terms = backward(model.stages()[0], windows, progress=0)
    torch.manual_seed(1)
    L_r, L_b, L_a, L_m = literal_terms(model, windows)
    L = L_r + 0.7 * L_b + 3.0 * (L_a + L_m)

    expected = [-term.item() for term in (L, L_r, L_b, L_a, L_m)]
    assert list(terms.values()) == pytest.approx(expected, rel=1e-6, abs=1e-9)
    assert (terms["blind"] > 1e-3) == (model.settings.order > 1)
    for p, gradient in zip(
        model.parameters(), torch.autograd.grad(-L, list(model.parameters())), strict=True
    ):
        torch.testing.assert_close(p.grad, gradient, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("cache_flow", [False, True])
def test_a_warm_up_raises_beta_and_then_the_statistics_stay_fixed(cache_flow):
    model = build(filters=2, beta=4.0, warm_up=0.25, cache_flow=cache_flow)
    first, second = model.stages()
    assert (first.share, second.share) == (0.25, 0.75)
    assert first.weights(0.5) == {"reconstruction": 1, "blind": 1, "kl_content": 2, "kl_motion": 2}
    assert first.weights(1.0) == second.weights(0.0) == model.loss_weights(0.0)

    windows = torch.rand(2, model.window, 3, 32, 32)
    batch = torch.stack([first.prepare(video) for video in windows]) if cache_flow else windows
    for stage in (second, first):
        before = [buffer.clone() for buffer in model.buffers()]
        model.zero_grad()
        backward(stage, batch, 0.5)
        assert all(map(torch.equal, before, model.buffers())) == (stage is second)
        assert all(p.grad.any() for p in model.parameters())
        assert all(module.training for module in model.modules())


@pytest.mark.parametrize("size", [32, 64])
def test_on_faces_the_small_preset_has_the_papers_networks_and_loss(size):
    small, paper = (preset_settings(MTCVAE, p, "expressions", size) for p in ("small", "paper"))
    own = {field.name: field.default for field in fields(MTCVAE.Settings)}
    changed = {key for key in own if (own | small)[key] != (own | paper)[key]}
    assert changed == {"filters", "content_size", "motion_size", "beta", "warm_up", "cache_flow"}


def test_m4_closed_form():
    logits = torch.tensor([[0, 2], [1, -1], [-2, 0.5]])
    assert build().blind_reenactment(logits[None]).item() == pytest.approx(5.5816, abs=1e-4)


@pytest.mark.parametrize(("size", "layers"), [(64, 5), (256, 7)])
def test_published_depth(size, layers):
    model = build(size=size)
    for part in (model.content_encoder, model.motion_encoder, model.decoder):
        assert (
            sum(isinstance(m, torch.nn.Conv3d | torch.nn.ConvTranspose3d) for m in part.modules())
            == layers
        )


@pytest.mark.parametrize("networks", NETWORKS)
@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("chunk", [1, 2, 5])
def test_a_driver_of_any_length(networks, overlap, chunk):
    model, video = (
        build(networks=networks, chunk=chunk, overlap_tail=overlap),
        torch.rand(11, 3, 32, 32),
    )
    whole = model.reenact(video[:1], video)
    for frames in (1, 4, 5, 7):
        output = model.reenact(video[:1], video[:frames])
        assert output.shape == (frames, 3, 32, 32)
        settled = frames // chunk * chunk - (chunk == 1)
        torch.testing.assert_close(output[:settled], whole[:settled])


def test_an_overlapping_tail_is_the_end_of_the_last_full_chunk():
    model, video = build(networks="compact", chunk=5, overlap_tail=True), torch.rand(7, 3, 32, 32)
    torch.testing.assert_close(model.reenact(video, video)[5:], model.reenact(video, video[2:])[3:])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"chunks": 3}, "Did you mean 'chunk'"),
        ({"chunk": 0}, "chunk must be a whole number"),
        ({"beta": float("nan")}, "beta must be a finite number"),
        ({"contents": 3}, "at most order=2"),
        ({"warm_up": 1.0}, "share below 1"),
        ({"size": 48}, "size must be one of"),
        ({"overlap_tail": "no"}, "true or false"),
        ({"networks": "compact", "motion_size": 7}, "even"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(ValueError, match=cause):
        build(**settings)


@pytest.mark.parametrize("size", [32, 256])
def test_filters_scale_every_hidden_layer_of_the_3d_networks(size):
    def widths(**settings):
        with torch.device("meta"):
            layers = MTCVAE(size=size, **settings).modules()
        return [layer.num_features for layer in layers if isinstance(layer, torch.nn.BatchNorm3d)]

    assert [4 * width for width in widths(filters=8)] == widths()
    assert min(widths(filters=1)) == 1
