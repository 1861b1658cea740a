"""The 3D networks' convolutions, with fewer multiplications when they train on a CPU. Chapter 15.

These layers compute what PyTorch's own do, so you can read the models without this file.

Along time, a convolution multiplies two polynomials: the coefficients of one are the c frames, and
those of the other are the kernel's 3 slices. Done directly, that takes 3c convolutions of images.
But the product has only c + 2 coefficients, so its values at c + 2 points determine it. The
Toom-Cook method evaluates both polynomials at those points, convolves each pair of values, and
interpolates: 7 convolutions in place of 15, at c = 5. See Lavin and Gray (2016), "Fast Algorithms
for Convolutional Neural Networks".

Videos are ``(N, C, c, H, W)``. Each layer links a *large* video to a *small* one of half its side,
in one direction or the other, and its kernel is ``(small's C, large's C, 3, 4, 4)`` in both.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

KERNEL, STRIDE = (3, 4, 4), (1, 2, 2)  # keep time, halve height and width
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


def _pays(layer: nn.Module, video: Tensor, pixels: int) -> bool:
    """Whether the method is both faster and precise. ``pixels`` counts one small image's."""
    return (
        layer.training
        and video.is_cpu
        and video.dtype in (torch.float32, torch.float64)
        and not (torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
        and 3 <= video.shape[2] < len(POINTS)
        and len(video) * pixels >= 128  # or else evaluating the kernel is most of the work
    )


class HalvingConv3d(nn.Conv3d):
    """A 3D convolution that keeps the frames, and halves their height and width."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, KERNEL, STRIDE, padding=1, bias=False)

    def forward(self, video: Tensor) -> Tensor:
        if not _pays(self, video, video.shape[3] * video.shape[4] // 4):
            return super().forward(video)
        return _Convolution.apply(video, self.weight, False)


class DoublingConv3d(nn.ConvTranspose3d):
    """A transposed 3D convolution that keeps the frames, and doubles their height and width."""

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__(inputs, outputs, KERNEL, STRIDE, padding=1, bias=bias)

    def forward(self, video: Tensor) -> Tensor:  # type: ignore[override]
        if not _pays(self, video, video.shape[3] * video.shape[4]):
            return super().forward(video)
        large = _Convolution.apply(video, self.weight, True)
        return large if self.bias is None else large + self.bias[:, None, None, None]
