"""Cutting videos into chunks, joining them again, and pooling what they say. Chapter 3."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import torch
from torch import Tensor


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
