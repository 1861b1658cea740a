"""The faster convolutions against PyTorch's own."""

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mtclib import MTCVAE
from mtclib.nn.conv3d import KERNEL, STRIDE, Decoder3d
from mtclib.runs.speed import accelerated
from mtclib.runs.toomcook import toom_cook


def conv(kind, inputs, outputs, bias=False, **options):
    return kind(inputs, outputs, KERNEL, STRIDE, **{"padding": 1, "bias": bias} | options)


def fast(layer, video):
    with toom_cook([layer]):
        return layer(video)


def results(forward, layer, video):
    """The output and its gradients, and the arithmetic that they took."""
    with FlopCounterMode(display=False) as counter:
        out = forward(video + 0)  # the counter's hooks refuse a leaf
        weights = torch.randn(out.shape, generator=torch.Generator().manual_seed(0))
        gradients = torch.autograd.grad(out, [video, *layer.parameters()], weights.to(out.dtype))
    return [out, *gradients], counter.get_total_flops()


@pytest.mark.parametrize("frames", [2, 3, 4, 5, 6, 9])
@pytest.mark.parametrize("side", [(6, 3), (3, 6)])
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (nn.Conv3d, (2, 8)),
        (nn.Conv3d, (16, 5, True)),
        (nn.ConvTranspose3d, (7, 16, False)),
        (nn.ConvTranspose3d, (5, 4, False)),
        (nn.ConvTranspose3d, (6, 3, True)),
    ],
)
def test_outputs_and_gradients_are_pytorchs(kind, arguments, side, frames):
    torch.manual_seed(0)
    layer, scale = conv(kind, *arguments), 2 if kind is nn.Conv3d else 1
    video = torch.randn(8, arguments[0], frames, *(scale * n for n in side), requires_grad=True)
    ours, _ = results(lambda x: fast(layer, x), layer, video)
    expected, _ = results(layer, layer, video)
    for a, b in zip(ours, expected, strict=True):
        assert a.shape == b.shape
        assert (a - b).norm() < 2e-5 * b.norm()


def test_five_frames_take_little_more_than_half_the_arithmetic():
    layer, video = (
        conv(nn.ConvTranspose3d, 32, 16, False),
        torch.randn(2, 32, 5, 8, 8, requires_grad=True),
    )
    _, ours = results(lambda x: fast(layer, x), layer, video)
    _, direct = results(layer, layer, video)
    assert 7 / 15 < ours / direct < 0.55


def test_a_gradient_can_itself_be_differentiated():
    layer = conv(nn.ConvTranspose3d, 4, 16, False).double()
    video = torch.randn(2, 4, 3, 8, 8, dtype=torch.float64, requires_grad=True)

    def second(out):
        (first,) = torch.autograd.grad(out.square().sum(), video, create_graph=True)
        return torch.autograd.grad(first.square().sum(), layer.weight)

    torch.testing.assert_close(second(fast(layer, video)), second(layer(video)))


def test_inference_and_bfloat16_keep_the_plain_convolution():
    layer, video = conv(nn.ConvTranspose3d, 16, 16, False), torch.randn(2, 16, 5, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(fast(layer, video), layer(video))
    assert torch.equal(fast(layer.eval(), video), layer(video))


def test_the_decoder_is_its_layers_applied_to_each_pair_of_codes():
    decoder, z, w = Decoder3d(3, 32, 4, 2, first=2), torch.randn(5, 1, 4), torch.randn(5, 1, 2)
    expected = decoder.layers(torch.cat([z, w], 2).view(5, 6, 1, 1, 1)).transpose(1, 2)
    torch.testing.assert_close(decoder(z, w)[:, 0, 0], expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("options", "side"), [({"groups": 2}, 16), ({"padding": 0}, 16), ({}, 17)])
def test_another_shape_keeps_the_plain_convolution(options, side):
    layer = conv(nn.Conv3d, 16, 16, **options)
    video = torch.randn(4, 16, 5, side, side, requires_grad=True)
    ours, expected = (results(f, layer, video) for f in (lambda x: fast(layer, x), layer))
    torch.testing.assert_close(ours, expected, rtol=0, atol=0)


def test_a_training_step_has_the_same_gradients_from_less_arithmetic():
    model = MTCVAE(size=32, filters=4).double()  # in float32, rounding flips a few ReLUs
    found, counts = [], []
    for networks in (model.heavy_networks(), []):
        torch.manual_seed(0)
        with (
            accelerated(networks, model.device, mixed_precision=False, compiled=False),
            FlopCounterMode(display=False) as counter,
        ):
            loss = sum(model(torch.rand(2, model.window, 3, 32, 32, dtype=torch.float64)).values())
            loss.backward()
        found.append([loss, *(p.grad for p in model.parameters())])
        counts.append(counter.get_total_flops())
        model.zero_grad()
    torch.testing.assert_close(*found)
    assert counts[0] < counts[1]
