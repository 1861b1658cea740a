"""The flow's loss against its definition, its switches, and its two stages of training."""

from dataclasses import fields

import pytest
import torch
from torch.distributions import Normal

import mtclib
from mtclib import ShuffleFlow
from mtclib.files import read_rows
from mtclib.models.presets import preset_settings
from mtclib.nn.gaussian import Gaussian

TINY = {"size": 32, "window": 4, "features": 6, "content_size": 3, "width": 8}


def tiny(**settings):
    """With random weights, since a new flow is the identity."""
    torch.manual_seed(0)
    model = ShuffleFlow(**TINY | {"autoencoder": "compact"} | settings)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def test_the_product_is_the_normalised_product_of_densities():
    q = Gaussian(torch.tensor([[[1.0], [3.0]]]), torch.tensor([[[1.0], [3.0]]]).log()).product(1)
    assert (q.mean.item(), q.log_variance.exp().item()) == pytest.approx((1.5, 0.75))


def test_each_video_shuffles_its_own_codes_uniformly():
    torch.manual_seed(0)
    means = torch.arange(3000 * 3.0).view(3000, 3, 1)
    codes = tiny().frame_codes(Gaussian(means, torch.full_like(means, -50)))
    torch.testing.assert_close(codes.sort(1).values, means)
    _, counts = (codes.round() % 3).unique(dim=0, return_counts=True)
    assert len(counts) == 6 and 420 < counts.min() <= counts.max() < 580


def test_on_faces_the_small_preset_has_the_papers_networks_and_loss():
    small = preset_settings(ShuffleFlow, "small", "expressions")
    paper = {field.name: field.default for field in fields(ShuffleFlow.Settings)}
    changed = {key for key in paper if small.get(key, paper[key]) != paper[key]}
    assert changed == {"filters", "width", "features", "content_size", "window", "pretraining"}


def test_own_codes_are_refused_beside_the_shuffle():
    with pytest.raises(ValueError, match="needs shuffle=false"):
        tiny(own_codes=True)


@pytest.mark.parametrize(("shuffle", "own"), [(True, False), (False, False), (False, True)])
def test_the_terms_are_those_of_s47(monkeypatch, shuffle, own):
    model, x = (
        tiny(shuffle=shuffle, own_codes=own, motion_prior="detached", prior_couplings=0),
        torch.randn(1, 4, 6),
    )
    monkeypatch.setattr(Gaussian, "sample", lambda self: self.mean)
    monkeypatch.setattr(model, "add_noise", lambda x: x)
    monkeypatch.setattr(model, "frame_codes", lambda q: q.mean.flip(1))
    terms, q = model.flow_terms(x), model.posterior(x)

    variance = 1 / (-q.log_variance).exp().sum(1)
    z = variance * (q.mean / q.log_variance.exp()).sum(1)
    codes = q.mean.flip(1) if shuffle else q.mean if own else z.expand(1, 4, 3)
    matrix = torch.autograd.functional.jacobian(lambda x: model.flow(x, codes)[0], x).view(24, 24)
    likelihood = Normal(0, 1).log_prob(model.flow(x, codes)[0]).sum() + matrix.slogdet()[1]
    kl = (Normal(z, variance.sqrt()).log_prob(z) - Normal(0, 1).log_prob(z)).sum()
    torch.testing.assert_close(terms["likelihood"], -likelihood, atol=1e-3, rtol=0)
    torch.testing.assert_close(terms["kl_content"], kl)
    weights = model.loss_weights(0)
    assert (weights["likelihood"], weights["kl_content"]) == (10, 0.5)


def test_the_elbo_is_minus_the_unshuffled_terms_at_unit_weights():
    model, videos = tiny(shuffle=False), torch.rand(3, 4, 3, 32, 32)
    torch.manual_seed(1)
    terms = model.flow_terms(model.features(videos))
    for each in (model, tiny(shuffle=True)):
        torch.manual_seed(1)
        torch.testing.assert_close(each.elbo(videos).mean(), -sum(terms.values()))


@pytest.mark.parametrize(
    ("settings", "term", "trained"),
    [
        ({}, "reconstruction", {"autoencoder"}),
        ({}, "likelihood", {"static_encoder", "flow", "motion_prior"}),
        ({}, "kl_content", {"static_encoder", "content_prior"}),
        ({"motion_prior": "detached"}, "likelihood", {"static_encoder", "flow"}),
        ({"motion_prior": "detached"}, "motion_prior", {"motion_prior"}),
    ],
)
def test_each_term_trains_only_its_parts(settings, term, trained):
    model = tiny(**settings)
    model(torch.rand(2, 4, 3, 32, 32))[term].backward()
    assert {n.split(".")[0] for n, p in model.named_parameters() if p.grad is not None} == trained


def test_without_a_static_code_a_swap_is_the_driver():
    model, (source, driver) = tiny(static=False), torch.rand(2, 5, 3, 32, 32)
    torch.testing.assert_close(model.reenact(source, driver), model.reenact(driver, driver))
    assert model(driver[None, :4])["kl_content"] == 0
    assert model.sample(2, frames=3).shape == (2, 3, 3, 32, 32)


@pytest.mark.parametrize("prior", ["lstm", "detached", "mixture"])
def test_one_run_trains_both_stages_and_extends_the_second(tmp_path, prior):
    settings = TINY | {"motion_prior": prior, "features": 8, "batch": 4, "data.clips": 20}

    def train(steps):
        return mtclib.train("shuffleflow", "c-dsprites", tmp_path, steps=steps, settings=settings)

    before, after = train(8), train(12)
    assert [row["stage"] for row in read_rows(tmp_path / "log.csv")] == ["autoencoder"] * 2 + [
        "flow"
    ] * 10
    torch.testing.assert_close(before.autoencoder.state_dict(), after.autoencoder.state_dict())
    assert not torch.equal(before.flow[1].net.top.weight, after.flow[1].net.top.weight)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pretraining": 1}, "share below 1"),
        ({"motion_prior": "gru"}, "lstm"),
        ({"feature_noise": 0}, "feature_noise"),
        ({"shuffle": "no"}, "shuffle"),
        ({"couplings": 0, "last_layer": None}, "No layer reads the content"),
        ({"autoencoder": "glimpse", "features": 4}, "at least 7"),
    ],
)
def test_wrong_settings_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        ShuffleFlow(**settings)


def test_filters_narrow_the_deep_autoencoder():
    model = ShuffleFlow(size=32, filters=8, features=4, content_size=4, width=8)
    norms = [m for m in model.autoencoder.modules() if isinstance(m, torch.nn.GroupNorm)]
    assert [norm.num_channels for norm in norms] == [8, 16, 32, 64, 128, 64, 32, 16, 8]
    video = torch.rand(2, 3, 32, 32)
    assert model.reenact(video, video).shape == video.shape
    with pytest.raises(ValueError, match="filters must be a multiple of the 8 groups, not 12"):
        ShuffleFlow(filters=12)
