"""Layers that several networks share, and a switch for their batch normalisation."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mtclib.nn.gaussian import Gaussian

NARROW = -6.0  # log-variance at the start: the decoder learns to use a code that is not yet noise


def rectified(layer: nn.Linear | nn.Conv2d) -> nn.Sequential:
    """The layer and a ReLU, with first weights that keep the signal's size."""
    nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layer, nn.ReLU())


def halve(inputs: int, outputs: int) -> nn.Sequential:
    """A convolution that halves the side."""
    return rectified(nn.Conv2d(inputs, outputs, 4, 2, 1))


def mlp(inputs: int, outputs: int) -> nn.Sequential:
    """One hidden layer of 128 units."""
    return nn.Sequential(rectified(nn.Linear(inputs, 128)), nn.Linear(128, outputs))


def narrow(output: Tensor) -> Gaussian:
    """Read a layer's output as a posterior that starts narrow."""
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
    """No TF32 or bfloat16, which would keep three digits of each factor in a product."""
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
