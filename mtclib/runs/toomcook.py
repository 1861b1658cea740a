"""The 3D networks' convolutions, with fewer multiplications when they train on a CPU. Chapter 15.

The models are written with PyTorch's own layers. The trainer applies :func:`toom_cook` to them.

Along time, a convolution multiplies two polynomials: the coefficients of one are the c frames, and
those of the other are the kernel's 3 slices. Done directly, that takes 3c convolutions of images.
But the product has only c + 2 coefficients, so its values at c + 2 points determine it. The
Toom-Cook method evaluates both polynomials at those points, convolves each pair of values, and
interpolates: 7 convolutions in place of 15, at c = 5. See Lavin and Gray (2016), "Fast Algorithms
for Convolutional Neural Networks".

Videos are ``(N, C, c, H, W)``. Each layer links a *large* video to a *small* one of half its side,
in one direction or the other, and its kernel is ``(small's C, large's C, 3, 4, 4)`` in both.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

from mtclib.nn.conv3d import KERNEL, STRIDE

SHAPE = {
    "kernel_size": KERNEL,
    "stride": STRIDE,
    "padding": (1, 1, 1),
    "padding_mode": "zeros",
    "output_padding": (0, 0, 0),
    "dilation": (1, 1, 1),
    "groups": 1,
}
POINTS = (0, 1, -1, 1 / 2, -1 / 2, 2, -2)  # and infinity; with more, rounding errors grow quickly
WIDE = 16  # channels; with fewer, evaluating and interpolating cost more than they save


@cache
def _matrices(frames: int) -> tuple[Tensor, Tensor, Tensor]:
    """The matrices that evaluate the frames, evaluate the kernel, and interpolate the product."""
    points = torch.tensor(POINTS[: frames + 1], dtype=torch.float64)

    def powers(count: int) -> Tensor:  # the value at infinity is the last coefficient
        return torch.cat([torch.vander(points, count, increasing=True), torch.eye(count)[-1:]])

    return powers(frames), powers(3), powers(frames + 2).inverse()[1:-1]  # padding drops both ends


def _images(matrix: Tensor, video: Tensor) -> Sequence[Tensor]:
    """One weighted sum of the video's frames for each row of the matrix."""
    sums = torch.tensordot(matrix.to(video.dtype), video.permute(2, 0, 3, 4, 1), 1)
    return sums.movedim(-1, 2).unbind()  # here and below, channels stay last in memory


def _video(matrix: Tensor, images: Sequence[Tensor]) -> Tensor:
    """A video with one frame for each row of the matrix, a weighted sum of the images."""
    stack = torch.stack([image.movedim(1, -1) for image in images], 1)
    sums = torch.bmm(matrix.to(stack.dtype).expand(len(stack), -1, -1), stack.flatten(2))
    return sums.unflatten(2, stack.shape[2:]).movedim(-1, 1)


def _sub_pixel(small: Tensor, kernel: Tensor) -> Tensor:
    """The transposed convolution to three colours, which would leave vector registers half idle.

    An ordinary convolution fills them: its 16 channels are 2 x 2 pixels of four colours, one blank.
    """
    padded = torch.cat([kernel, torch.zeros_like(kernel[:, :1])], 1)
    quarters = padded.unflatten(4, (2, 2)).unflatten(3, (2, 2)).flip(2, 3, 4, 5, 6)
    blocks = F.conv3d(small, quarters.permute(4, 6, 1, 0, 2, 3, 5).flatten(0, 2), padding=1)
    blocks = blocks.unflatten(1, (2, 2, 4))
    n, _, frames, h, w = small.shape
    large = small.new_empty(n, frames, 3, 2 * h, 2 * w).transpose(1, 2)  # laid out like the targets
    for i, j in product((0, 1), (0, 1)):
        large[..., i::2, j::2] = blocks[:, i, j, :3, :, i : i + h, j : j + w]
    return large


def _double(small: Tensor, kernel: Tensor) -> Tensor:
    """The transposed convolution."""
    if kernel.shape[1] >= WIDE:
        of_frames, of_kernel, interpolate = _matrices(small.shape[2])
        pairs = zip(_images(of_frames, small), _images(of_kernel, kernel), strict=True)
        return _video(interpolate, [F.conv_transpose2d(x, k, None, 2, 1) for x, k in pairs])
    if kernel.shape[1] == 3:
        return _sub_pixel(small, kernel)
    return F.conv_transpose3d(small, kernel, None, STRIDE, 1)


def _slice_gradient(small: Tensor, large: Tensor) -> Tensor:
    """The gradient of a 4 x 4 kernel: each small pixel times its large patch, summed."""
    if small.shape[-1] > 4:
        return conv2d_weight(large, (small.shape[1], large.shape[1], 4, 4), small, 2, 1)
    patches = F.pad(large, (1, 1, 1, 1)).unfold(2, 4, 2).unfold(3, 4, 2)  # faster on tiny images
    return torch.tensordot(small, patches.movedim(1, -1), ([0, 2, 3], [0, 1, 2])).movedim(-1, 1)


class _Convolution(torch.autograd.Function):
    """Each step of the method is linear, so its gradient takes the same matrices, transposed."""

    @staticmethod
    def forward(ctx: Any, video: Tensor, kernel: Tensor, doubles: bool) -> Tensor:
        ctx.save_for_backward(video, kernel)
        ctx.doubles = doubles
        return _double(video, kernel) if doubles else F.conv3d(video, kernel, None, STRIDE, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        video, kernel = ctx.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last_3d)
        small, large = (video, gradient) if ctx.doubles else (gradient, video)
        of_frames, of_kernel, interpolate = _matrices(video.shape[2])
        smalls, larges = _images(of_frames, small), _images(interpolate.T, large)
        to_kernel = _video(of_kernel.T, list(map(_slice_gradient, smalls, larges)))

        if not ctx.needs_input_grad[0]:
            to_video = None
        elif ctx.doubles and kernel.shape[1] >= WIDE:
            pairs = zip(larges, _images(of_kernel, kernel), strict=True)
            to_video = _video(of_frames.T, [F.conv2d(x, k, None, 2, 1) for x, k in pairs])
        else:
            opposite = F.conv3d if ctx.doubles else F.conv_transpose3d
            to_video = opposite(gradient, kernel, None, STRIDE, 1)
        return to_video, to_kernel, None


def _is_faster(layer: nn.Module, video: Tensor, pixels: int) -> bool:
    """Whether the method is both faster and precise. ``pixels`` counts one small image's."""
    return (
        layer.training
        and video.is_cpu
        and video.dtype in (torch.float32, torch.float64)
        and not (torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
        and video.ndim == 5
        and 3 <= video.shape[2] < len(POINTS)
        and (layer.transposed or video.shape[3] % 2 == video.shape[4] % 2 == 0)
        and len(video) * pixels >= 128  # or else evaluating the kernel is most of the work
    )


def _convolve(layer: nn.Conv3d | nn.ConvTranspose3d, video: Tensor) -> Tensor:
    output = _Convolution.apply(video, layer.weight, layer.transposed)
    return output if layer.bias is None else output + layer.bias[:, None, None, None]


class _Halving(nn.Conv3d):
    def forward(self, video: Tensor) -> Tensor:
        faster = _is_faster(self, video, video.shape[-2] * video.shape[-1] // 4)
        return _convolve(self, video) if faster else super().forward(video)


class _Doubling(nn.ConvTranspose3d):
    def forward(self, video: Tensor, output_size: list[int] | None = None) -> Tensor:
        faster = not output_size and _is_faster(self, video, video.shape[-2] * video.shape[-1])
        return _convolve(self, video) if faster else super().forward(video, output_size)


@contextmanager
def toom_cook(networks: Iterable[nn.Module]) -> Iterator[None]:
    """Inside, the networks' layers that have the shape of those in ``nn.conv3d`` use the method."""
    faster = {nn.Conv3d: _Halving, nn.ConvTranspose3d: _Doubling}
    layers: dict[nn.Module, Any] = {
        layer: type(layer)
        for network in networks
        for layer in network.modules()
        if type(layer) in faster and vars(layer).items() >= SHAPE.items()
    }
    try:
        for layer, kind in layers.items():
            layer.__class__ = faster[kind]
        yield
    finally:
        for layer, kind in layers.items():
            layer.__class__ = kind
