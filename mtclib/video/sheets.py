"""Arrange videos ``(T, 3, H, W)`` side by side."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from mtclib.files import atomic
from mtclib.video.write import to_pixels

MOMENTS, SIDE, GAP, LINE = 3, 64, 10, 18  # frames of a video; then pixels


def grid(rows: Sequence[Sequence[Tensor | None]] | Tensor, gap: int = 2) -> Tensor:
    """Tile videos into one. Shorter videos loop, and None leaves a cell empty."""
    videos = [video for row in rows for video in row if video is not None]
    frames, (height, width) = max(map(len, videos)), videos[0].shape[-2:]
    down, across = height + gap, width + gap
    canvas = torch.full(
        (frames, 3, len(rows) * down - gap, max(map(len, rows)) * across - gap), 0.5
    )
    for i, row in enumerate(rows):
        for j, video in enumerate(row):
            if video is not None:
                cell = canvas[..., i * down : i * down + height, j * across : j * across + width]
                cell.copy_(video[torch.arange(frames) % len(video)])
    return canvas


def filmstrip(videos: Sequence[Tensor] | Tensor) -> Tensor:
    """One row for each video and one column for each frame, as a video of a single frame."""
    return grid([[frame[None] for frame in video] for video in videos])


def swap_grid(
    reenact: Callable[[Tensor, Tensor], Tensor],
    sources: Sequence[Tensor],
    drivers: Sequence[Tensor],
) -> Tensor:
    """Drivers along the top, each source's first frame down the left, and their swaps between."""
    swaps = [[source[:1], *(reenact(source, driver) for driver in drivers)] for source in sources]
    return grid([[None, *drivers], *swaps])


def moments(video: Tensor) -> Tensor:
    """The first, middle and last frames of a video, as floats."""
    frames = video[torch.linspace(0, len(video) - 1, MOMENTS).long()]
    return frames if frames.is_floating_point() else frames / 255


def write_sheet(path: Path, rows: Sequence[Sequence[tuple[str, Tensor]]]) -> None:
    """Write a PNG file of captioned videos, each shown by its :func:`moments`."""
    import matplotlib

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 12)
    strips = [[to_pixels(filmstrip([moments(video)]))[0] for _, video in row] for row in rows]
    zoom = -(-SIDE // len(strips[0][0]))
    height, width = (zoom * side for side in strips[0][0].shape[:2])
    across, down = width + GAP, height + LINE + GAP // 2
    sheet = Image.new("RGB", (across * max(map(len, rows)) + GAP, down * len(rows) + GAP), "white")
    for i, row in enumerate(rows):
        for j, (caption, _) in enumerate(row):
            x, y = GAP + j * across, GAP // 2 + i * down
            text = " ".join(caption.encode(errors="replace").decode().split())
            while font.getlength(text) > width:  # the end of a path says the most
                text = "…" + text[2:]
            ImageDraw.Draw(sheet).text((x, y + 2), text, "black", font)
            strip = Image.fromarray(strips[i][j]).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(strip, (x, y + LINE))
    with atomic(path) as draft:
        sheet.save(draft, "png")
