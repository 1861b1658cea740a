import math
from dataclasses import replace

import pytest
import torch
from torch.distributions import Normal, kl_divergence

import mtclib
from mtclib.models.baselines import contrastive
from mtclib.models.baselines.contrastive import recolour
from mtclib.nn import gaussian
from mtclib.nn.gaussian import Gaussian

SMALL = {"size": 32, "window": 4, "networks": "compact", "features": 16, "width": 16}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def noiseless(monkeypatch):
    monkeypatch.setattr(gaussian, "noise", lambda shape, like, generator: torch.zeros(shape))


def normal(q):
    return Normal(q.mean, (q.log_variance / 2).exp())


def test_kl_between_two_gaussians():
    q, p = (Gaussian(*torch.randn(2, 5, 3)) for _ in range(2))
    torch.testing.assert_close(q.kl(p), kl_divergence(normal(q), normal(p)).sum(-1))


@pytest.mark.parametrize("posterior", ["full", "factorised", "shared"])
def test_dsvae_is_an_elbo_whose_prior_reads_the_posteriors_past(noiseless, posterior):
    model, videos = mtclib.DSVAE(**SMALL, posterior=posterior), torch.rand(2, 4, 3, 32, 32)
    codes, terms, kl, state = model.encode(videos), model(videos), 0, None
    past = torch.zeros_like(codes.motion[:, :1])
    for t in range(4):
        hidden, state = model.motion_prior.lstm(past, state)
        prior = normal(Gaussian(*model.motion_prior.top(hidden[:, 0]).chunk(2, -1)))
        kl += kl_divergence(Normal(codes.motion[:, t], codes.motion_variance[:, t] ** 0.5), prior)
        past = codes.motion[:, t, None]
    torch.testing.assert_close(terms["kl_motion"], kl.sum() / 2)
    torch.testing.assert_close(
        terms["reconstruction"], (model.decode(codes) - videos).square().sum() / 2
    )


@pytest.mark.parametrize("posterior", ["full", "factorised", "shared"])
def test_what_each_posterior_of_the_motion_may_read(posterior):
    model, x = mtclib.DSVAE(**SMALL, posterior=posterior), torch.randn(1, 4, 16, requires_grad=True)
    model.infer(x).q_w.mean[0, 1].sum().backward()
    alone = posterior == "factorised"
    assert x.grad[0].any(1).tolist() == [not alone, True, not alone, not alone]
    assert (model.content_top.weight.grad is not None) == (posterior == "full")


def test_a_long_video_is_read_in_windows_of_the_training_length():
    model, videos = mtclib.DSVAE(**SMALL), torch.rand(1, 10, 3, 32, 32)
    motion = model.encode(videos).motion
    torch.testing.assert_close(motion[:, 4:8], model.encode(videos[:, 4:8]).motion)
    torch.testing.assert_close(motion[:, 8:], model.encode(videos[:, 6:]).motion[:, 2:])


def test_mutual_information_spans_zero_to_log_b():
    apart = Gaussian(100 * torch.eye(8), torch.zeros(8, 8))
    motion = Gaussian(*(part[:, None].expand(-1, 3, -1) for part in apart))
    blank = Gaussian(torch.zeros(8, 3, 2), torch.zeros(8, 3, 2))
    found = [
        contrastive.mutual_information(apart, apart.sample(), q, q.sample())
        for q in (motion, blank)
    ]
    assert found == pytest.approx([math.log(8), 0], abs=1e-4)


def test_contrastive_losses_on_orthogonal_codes():
    eye = torch.eye(4)
    assert contrastive.nt_xent(eye, 3 * eye) == pytest.approx(math.log(1 + 6 / math.e**2))
    negatives = torch.stack([eye.roll(1, 0), eye.roll(2, 0)], 1)
    assert contrastive.info_nce(eye, eye, negatives) == pytest.approx(math.log(1 + 2 / math.e**2))


def test_recolouring_changes_every_frame_of_a_video_alike(puppets):
    still = puppets[0].video[:1].expand(8, 3, -1, -1, -1)
    views = recolour(still)
    assert torch.equal(views[:, 0], views[:, 2]) and (views - still).abs().mean() > 0.02


def test_spyl_waits_and_then_teaches_the_decoder_too():
    model = mtclib.SPYL(**SMALL)
    assert [model.loss_weights(t)["contrast_motion"] for t in (0.04, 0.06)] == [0, 1]
    model(torch.rand(2, 4, 3, 32, 32))["contrast_content"].backward()
    assert all(p.grad.any() for p in model.networks.up[0][-2].parameters())
    assert model.motion_prior.top.weight.grad is None


def test_svglp_carries_its_frame_along_and_cannot_do_without():
    model, videos = mtclib.SVGLP(**SMALL), torch.rand(2, 5, 3, 32, 32)
    codes = model.encode(videos)
    assert torch.equal(codes.context, videos[:, 0])
    other = model.decode(replace(codes, context=codes.context.flip(0)))
    assert not torch.allclose(other, model.decode(codes))
    assert mtclib.SVGLP().loss_weights(0)["kl_motion"] == pytest.approx(1.2288)
    with pytest.raises(ValueError, match="needs the context"):
        model.decode(replace(codes, context=None))
    with pytest.raises(ValueError, match="Pass content="):
        model.sample(2)


@pytest.mark.parametrize(("origin", "first"), [("posterior", 3), ("prior", 4)])
def test_svglps_prior_has_not_seen_its_frame(origin, first):
    model, videos = mtclib.SVGLP(**SMALL, motion_from=origin), torch.rand(1, 6, 3, 32, 32)
    changed = videos.index_fill(1, torch.tensor(3), 0)
    differs = (model.encode(videos).motion != model.encode(changed).motion).any(2)[0]
    assert differs.tolist() == [t >= first for t in range(6)]


def test_tcvaes_three_terms_add_up_to_the_kl():
    model = mtclib.TCVAE(size=32, networks="compact", chunk=2, window=3, beta=1.0)
    videos, draws = torch.rand(4, 1, 3, 32, 32).expand(-1, 3, -1, -1, -1), []
    logits = model.logits
    model.logits = lambda z: (draws.append(z), logits(z))[1]
    terms, q = model(videos), normal(model.posterior(videos[:, :2]))
    direct = (q.log_prob(draws[0]) - Normal(0, 1).log_prob(draws[0])).sum(1).mean()
    torch.testing.assert_close(sum(list(terms.values())[1:]), direct, atol=1e-4, rtol=0)
    assert set(model.loss_weights(0.1).values()) == {1}
    assert model.loss_weights(0)["kl_units"] == pytest.approx(0.05)


def test_tcvae_calls_a_unit_content_if_it_holds_still_within_videos():
    model = mtclib.TCVAE(size=32, networks="compact", chunk=1, window=4, units=2)
    model.posterior = lambda chunks: Gaussian(chunks[:, 0, :2, 0, 0], torch.zeros(len(chunks), 2))
    videos = torch.rand(8, 4, 3, 32, 32)
    videos[:, :, 1] = videos[:, :1, 1]
    model(videos)
    assert model.is_content.tolist() == [False, True]
    assert not model.encode(videos).content[:, 0].any()


@pytest.mark.parametrize(("share", "content"), [(0.5, [1, 1, 0]), (0.1, [1, 0, 0])])
def test_tcvaes_share_decides_a_slow_unit(share, content):
    model = mtclib.TCVAE(size=32, networks="compact", units=3, content_share=share)
    model.variances.copy_(torch.tensor([[0.02, 0.3, 1.8], [2, 2, 2]]))
    assert model.is_content.tolist() == content


@pytest.mark.parametrize("share", [0, 1, "half"])
def test_tcvae_refuses_a_share_that_leaves_a_half_empty(share):
    with pytest.raises(ValueError, match="content_share"):
        mtclib.TCVAE(size=32, content_share=share)


@pytest.mark.parametrize("frames", [2, 5, 7, 10])
def test_tcvae_puts_every_frame_back_in_its_place(frames):
    model = mtclib.TCVAE(size=32, networks="compact", units=5)
    model.posterior = lambda chunks: Gaussian(chunks[:, :, 0, 0, 0], torch.zeros(len(chunks), 5))
    model.logits = lambda z: z.logit()[..., None, None, None].expand(-1, -1, 3, 32, 32)
    videos = torch.rand(2, frames, 1, 1, 1).expand(-1, -1, 3, 32, 32)
    torch.testing.assert_close(model.decode(model.encode(videos, pool=False)), videos)


def test_an_averaged_content_is_decoded_as_often_as_the_separate_ones(noiseless):
    still = torch.rand(2, 1, 3, 32, 32).expand(-1, 4, -1, -1, -1)
    usual, averaged = (
        mtclib.MTCVAE(size=32, chunk=2, networks="compact", motion_size=4, average_content=on)
        for on in (False, True)
    )
    averaged.load_state_dict(usual.state_dict())
    torch.testing.assert_close(averaged(still), usual(still))
    moving = torch.rand(2, 4, 3, 32, 32)
    assert averaged(moving)["reconstruction"] < usual(moving)["reconstruction"] + 1
    assert averaged(moving)["reconstruction"] != usual(moving)["reconstruction"]
