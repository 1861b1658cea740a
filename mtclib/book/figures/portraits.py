"""Chapter 17's pictures of the full warp: its maps, its inputs, and what it does to real faces."""

from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from mtclib.data.download import public_file
from mtclib.data.face_art import POSE, Face, chatter
from mtclib.model import Model
from mtclib.nn.blocks import inference
from mtclib.portrait.mouth import Lips, lower_faces
from mtclib.portrait.warp import Warp
from mtclib.portrait.warping import places, ramp, resized
from mtclib.video.read import read_video, stream_video, to_floats
from mtclib.video.sheets import grid
from mtclib.video.write import to_pixels, write_video

FPS, SECONDS = 25, 3  # of a preview
CLIPS = ("s30_bwwy5n.mpg", "s33_bwwy3s.mpg", "s34_lbwh5n.mpg")  # each unseen talker's first
COLUMNS = ("photograph", "driver", "synthetic")
ALT = "Three filmed people. A photograph of each is made to talk as the next one does."
CREDIT = (
    "The right-hand column is synthetic: a model made it, and these people did not move so. "
    "The other two are cropped from the GRID corpus (Cooke, Barker, Cunningham and Shao, 2006), "
    "which is reported to be under CC BY 4.0."
)


def painted(maps: Tensor, side: int) -> list[Tensor]:
    """Videos of the flow's vertical part, the gain and the paint of maps ``(T, 6, s, s)``."""
    _, up, gain, paint = resized(maps.cpu(), side).split([1, 1, 1, 3], 1)
    blue, orange = torch.tensor([[0.3, 0.7, 1.0], [1.0, 0.6, 0.0]])[..., None, None]
    flow = 10 * (up.relu() * orange + (-up).relu() * blue)  # what fetches from below moves up
    return [x.clamp(0, 1) for x in (flow, gain.exp().expand_as(paint) / 2, 0.5 + paint)]


def lined(model: Warp, pictures: Tensor, side: int = 192) -> Tensor:
    """The lower faces of crops ``(B, 3, S, S)``, each with the line along which it would part."""
    with inference(model):
        lips = Lips(*(part.cpu() for part in model.read(pictures.to(model.device)).lips))
    x, y = points = places(side)
    lower = lower_faces(pictures.cpu()[:, None], torch.zeros(len(pictures), 0, 4), points)[:, 0]
    line = F.interpolate(lips.line, (1, side), mode="bilinear")
    ink = ramp(0.025 - (y - line).abs(), 0.01) * ((x - lips.centre[:, :1]).abs() < lips.width)
    return lower.lerp(torch.tensor([0.0, 0.9, 1.0]).view(3, 1, 1), ink)


def _talk(seed: int, frames: int, fps: float) -> Tensor:
    return chatter(np.random.RandomState(seed), torch.arange(frames) / fps)


def drawn_photo(folder: Path) -> Path:
    """Write a photograph of a drawn person of the ``test`` split, and return its path."""
    at_rest = Face(14, 192).draw(torch.zeros(1, len(POSE)))
    Image.fromarray(to_pixels(at_rest)[0]).save(path := folder / "drawn.png")
    return path


def drawn_driver(folder: Path) -> Path:
    """Write a video of another, who talks for two seconds, and return its path."""
    write_video(path := folder / "drawn.mp4", Face(17, 192).draw(_talk(17, 2 * FPS, FPS)), FPS)
    return path


def preview(path: str | Path) -> Tensor:
    """The first seconds of a video of any size, small enough for a page: ``(T, 3, H, W)``."""
    frames = islice(stream_video(path, fps=FPS), SECONDS * FPS)
    small = [ImageOps.contain(Image.fromarray(frame), (720, 480)) for frame in frames]
    return to_floats(np.stack([np.asarray(image) for image in small]))


def hard_cases(side: int = 128) -> dict[str, tuple[Tensor, Tensor, Tensor]]:
    """Swaps that a warp gets wrong, by name: a photograph, a driver and the true swap."""
    source, driver, frames = Face(5, side), Face(2, side), 16
    talk, rest = _talk(2, frames, 12), torch.zeros(1, len(POSE))
    talk[:, POSE.index("x") :] = 0
    gaping, turning = rest.clone(), rest.repeat(frames, 1)
    mumbling, swaying = talk.clone(), talk.clone()
    mumbling[:, POSE.index("open")] *= 0.25
    wave = torch.linspace(0, 2 * torch.pi, frames).sin()
    gaping[:, POSE.index("open")], turning[:, POSE.index("yaw")] = 0.13, 0.25 * wave
    swaying[:, POSE.index("x")] = 0.07 * wave
    x, y = places(side)
    pole = ((x - 0.12).abs() < 0.025) & (y > 0.5) | (torch.hypot(x - 0.12, y - 0.5) < 0.09)

    def swap(pose: Tensor, poses: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return source.draw(pose), driver.draw(poses), source.draw(poses)

    photo, video, truth = swap(rest, swaying)
    return {
        "an open mouth": swap(gaping, mumbling),
        "a turn": swap(rest, turning),
        "a microphone": (photo.masked_fill(pole, 0.1), video, truth.masked_fill(pole, 0.1)),
    }


def filmed(model: Model, side: int = 192) -> Tensor:
    """A row for each talker of ``grid-unseen``, with the ``COLUMNS``. Never store it in a notebook.

    The word "synthetic" is in the pixels of each result, so that a copy of the picture keeps it.
    """
    files = [public_file("grid-unseen", name) for name in CLIPS]
    videos = [to_floats(read_video(file, side, FPS, crop="face")) for file in files]
    label = Image.new("RGB", (76, 20))
    ImageDraw.Draw(label).text((38, 10), "synthetic", anchor="mm", font_size=14)
    rows = []
    for source, driver in zip(videos, videos[1:] + videos[:1], strict=True):
        result = model.reenact(source[:1], driver).clone()
        result[..., : label.height, : label.width] = to_floats(np.array(label)[None])
        rows.append([source[:1], driver, result])
    return grid(rows)
