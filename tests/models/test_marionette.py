import math
from dataclasses import replace

import pytest
import torch
from torch.distributions import Laplace, Normal

import mtclib
from mtclib.model import Settings
from mtclib.nn.cutouts import with_backdrop
from mtclib.runs.windows import Windows

CAMERA = {"pose": "map", "motion_size": 256, "backdrop": True, "likelihood": "laplace"}


@pytest.fixture(params=[{}, CAMERA], ids=["vector", "map"])
def marionette(request):
    torch.manual_seed(0)
    return mtclib.Marionette(size=32, window=6, **request.param)


def test_a_picture_is_its_cutouts_in_their_colours(marionette):
    z, w = torch.randn(2, 32), torch.randn(2, 3, marionette.code_sizes[1])
    decoder = marionette.decoder
    masks = decoder.pictures(decoder.masks(z, w), 3)
    torch.testing.assert_close(masks.sum(2), torch.ones(2, 3, 32, 32))
    painted = torch.einsum("bck,btkhw->btchw", decoder.palette(z), masks)
    torch.testing.assert_close(decoder(z, w), painted)


def test_reordering_the_driver_reorders_the_swap(marionette):
    source, driver = torch.rand(2, 9, 3, 32, 32)
    order = torch.randperm(9)
    torch.testing.assert_close(
        marionette.reenact(source, driver[order]), marionette.reenact(source, driver)[order]
    )


def test_the_content_never_sees_a_frame_that_it_draws(marionette):
    frames = torch.rand(2, 5, 3, 32, 32, requires_grad=True)
    terms = marionette.picture_terms(frames)
    for name, seen in (("kl_content", [1, 0, 0, 0, 0]), ("kl_motion", [0, 1, 1, 1, 1])):
        (gradient,) = torch.autograd.grad(terms[name], frames, retain_graph=True)
        assert gradient.any((0, 2, 3, 4)).int().tolist() == seen


def test_the_priors_leave_the_pictures_alone(marionette):
    terms = marionette(torch.rand(2, 6, 3, 32, 32))
    (terms["content_prior"] + terms["motion_prior"]).backward()
    pictures, priors = marionette.stages()
    assert all(p.grad is None for p in pictures.parameters)
    assert all(p.grad is not None for p in priors.parameters)


def test_the_price_of_the_motion_rises_to_its_setting(marionette):
    prices = [marionette.loss_weights(progress)["kl_motion"] for progress in (0, 0.5, 1)]
    assert prices == pytest.approx([0.02, 0.04, 0.08])


def test_scattered_frames_are_distinct_and_span_the_clip(marionette):
    clip = torch.arange(40.0).view(40, 1, 1, 1).expand(40, 3, 32, 32) / 255
    batch = Windows([clip], marionette).cut([0] * 30, 5, scattered=True)
    times = (255 * batch[:, :, 0, 0, 0]).round()
    assert all(len(row.unique()) == 5 for row in times)
    assert (times.amax(1) - times.amin(1)).mean() > 20


@pytest.mark.parametrize("size", Settings.SIZES)
def test_the_camera_settings_keep_the_interface(size):
    model, videos = mtclib.Marionette(size=size, **CAMERA), torch.rand(2, 3, 3, size, size)
    codes = model.encode(videos)
    for each in (codes, replace(codes, context=None), model.encode(videos, pool=False)):
        assert model.decode(each).shape == videos.shape
    assert model.sample(2, frames=3).shape == videos.shape
    torch.testing.assert_close(
        model.sample(2, 3, content=codes, motion=codes.motion), model.decode(codes)
    )
    torch.testing.assert_close(
        model.reenact(videos, videos)[1], model.reenact(videos[1], videos[1])
    )


def test_a_map_moves_with_the_figure():
    model, frames = mtclib.Marionette(**CAMERA), torch.zeros(1, 2, 3, 64, 64)
    frames[0, 0, :, 24:32, 24:32] = frames[0, 1, :, 24:32, 32:40] = 1
    first, second = model.encode(frames).motion.view(2, 16, 16)
    torch.testing.assert_close(first[:, 2:12], second[:, 4:14])


def test_a_map_must_be_square():
    with pytest.raises(ValueError, match="cells of a square: 256, say, and not 6"):
        mtclib.Marionette(pose="map")


def test_the_backdrop_carries_grain_but_no_figure():
    def row(*greys):
        return torch.tensor(greys).expand(1, 1, 3, 1, -1)

    # Wall in both; a figure has left; a figure has come; the source's drawing missed a limb.
    real, redrawn = row(0.62, 0.12, 0.62, 0.1), row(0.6, 0.1, 0.6, 0.6)
    output = with_backdrop(row(0.6, 0.6, 0.1, 0.6), real, redrawn)
    torch.testing.assert_close(output, row(0.62, 0.6, 0.1, 0.6), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("likelihood", "law", "constant"),
    [("gaussian", Normal, math.log(2 * math.pi) + 1), ("laplace", Laplace, 2 * math.log(2) + 2)],
)
def test_the_reconstruction_term_is_the_likelihood_at_its_best_scale(likelihood, law, constant):
    model, frames = mtclib.Marionette(size=32, likelihood=likelihood), torch.rand(1, 2, 3, 32, 32)
    drawn = []
    model.decoder.register_forward_hook(lambda module, inputs, output: drawn.append(output))
    term = model.picture_terms(frames)["reconstruction"]
    scales = torch.linspace(0.1, 1, 200)
    best = max(law(drawn[0], scale).log_prob(frames[:, 1:]).mean() for scale in scales)
    torch.testing.assert_close(term + constant, -2 * best, atol=1e-3, rtol=0)
