import pytest
import torch

import mtclib
from mtclib.training.windows import Windows


@pytest.fixture
def marionette():
    torch.manual_seed(0)
    return mtclib.Marionette(size=32, window=6)


def test_a_picture_is_its_cutouts_in_their_colours(marionette):
    z, w, decoder = torch.randn(2, 32), torch.randn(2, 3, 6), marionette.decoder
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
