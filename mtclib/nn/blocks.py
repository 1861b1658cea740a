"""What the networks share: a few layers, and the modes in which they run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mtclib.nn.gaussian import Gaussian

NARROW = -6.0  # log-variance at the start: the decoder learns to use a code that is not yet noise


def with_relu(layer: nn.Linear | nn.Conv2d) -> nn.Sequential:
    """The layer with Kaiming initialisation, and then a ReLU."""
    nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layer, nn.ReLU())


def halving_conv(inputs: int, outputs: int) -> nn.Sequential:
    """A convolution that halves the height and width, and then a ReLU."""
    return with_relu(nn.Conv2d(inputs, outputs, 4, 2, 1))


def mlp(inputs: int, outputs: int) -> nn.Sequential:
    """A multilayer perceptron with one hidden layer of 128 units."""
    return nn.Sequential(with_relu(nn.Linear(inputs, 128)), nn.Linear(128, outputs))


def narrow_gaussian(output: Tensor) -> Gaussian:
    """Split a layer's output into the mean and log-variance of a posterior that starts narrow."""
    mean, log_variance = output.chunk(2, -1)
    return Gaussian(mean, log_variance + NARROW)


@contextmanager
def fixed_statistics(network: nn.Module) -> Iterator[None]:
    """Inside, 3D batch normalisation uses its running statistics, and leaves them as they are."""
    layers = [m for m in network.modules() if isinstance(m, nn.BatchNorm3d) and m.training]
    try:
        for layer in layers:
            layer.eval()
        yield
    finally:
        for layer in layers:
            layer.train()


@contextmanager
def full_float32() -> Iterator[None]:
    """Inside, no product uses TF32 or bfloat16, which keep only three digits of each factor."""
    # A switch that has been set no longer follows those above it, even if it gets its old value
    # back. So go from the top down, and set only those that did not follow.
    top: Any = torch.backends
    gpu = [top.cudnn, top.cudnn.conv, top.cudnn.rnn, top.cuda.matmul]
    with ExitStack() as restore:
        for switch in [top, *gpu, top.mkldnn.conv, top.mkldnn.rnn, top.mkldnn.matmul]:
            if switch.fp32_precision != "ieee":
                restore.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
                switch.fp32_precision = "ieee"
        yield


@contextmanager
def inference(module: nn.Module) -> Iterator[None]:
    """Eval mode, no gradients, no autocast and no TF32. Everything is restored afterwards."""
    modes = {part: part.training for part in module.modules()}
    modes = modes if any(modes.values()) else {}  # setting them is slow, for a few frames at a time
    try:
        if modes:
            module.eval()
        device = next(module.parameters(), torch.empty(0)).device
        with full_float32(), torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield
    finally:
        for part, mode in modes.items():
            part.training = mode
