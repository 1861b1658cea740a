"""What the models share: cutting videos into chunks, a few layers, and the modes they run in."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from mtclib.nn.gaussian import Gaussian

NARROW = -6.0  # log-variance at the start: the decoder learns to use a code that is not yet noise


# Chunks (chapter 3).


def apply_to_each(network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a network to every frame or chunk of a batch ``(B, K, ...)``."""
    return network(x.flatten(0, 1)).unflatten(0, x.shape[:2])


def chunk_indices(frames: int, length: int, stride: int, overlap: bool) -> Tensor:
    """The frame numbers ``(K, length)`` of a video's chunks, which start ``stride`` apart.

    A last chunk that would run past the end repeats the last frame, or with ``overlap`` starts
    earlier.

    Example:
        >>> [chunk_indices(5, 3, 3, overlap).tolist() for overlap in (False, True)]
        [[[0, 1, 2], [3, 4, 4]], [[0, 1, 2], [2, 3, 4]]]
    """
    starts = torch.arange(0, frames, stride)
    if overlap:
        starts = starts.clamp(max=max(frames - length, 0))
    return (starts[:, None] + torch.arange(length)).clamp(max=frames - 1)


def join_chunks(chunks: Tensor, frames: int, overlap: bool) -> Tensor:
    """Chunks ``(B, K, c, ...)``, cut by :func:`chunk_indices`, to videos ``(B, frames, ...)``."""
    c, joined = chunks.shape[2], chunks.flatten(1, 2)
    if overlap and frames > c:
        return torch.cat([joined[:, :-c], chunks[:, -1, -frames % c :]], 1)
    return joined[:, :frames]


def average_of_first(mean: Tensor, variance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean and variance of the average of samples from the first ``count`` of K posteriors."""
    mean, variance = mean[:, :count], variance[:, :count]
    return mean.mean(1), variance.mean(1) / mean.shape[1]


def per_chunk(content: Tensor, count: int) -> Tensor:
    """A content for each of ``count`` chunks, ``(B, K, Dc)``, from one for each video."""
    return content if content.ndim == 3 else content[:, None].expand(-1, count, -1)


def stream_blocks(
    frames: Iterable[Tensor], length: int, stride: int
) -> Iterator[tuple[Tensor, int]]:
    """Cut a stream of frames into blocks of about ``length``, in whole chunks of ``stride``.

    Yields each block with the number of its frames to keep. The rest, two chunks, start the next
    block. So the last block is never short, and optical flow can look ahead.
    """
    block, ahead = -(-length // stride) * stride, 2 * stride
    stream, held = iter(frames), list[Tensor]()
    while held := held + list(islice(stream, block + ahead - len(held))):
        count = block if len(held) == block + ahead else len(held)
        yield torch.stack(held), count
        held = held[count:]


# Layers.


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


# Modes.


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
