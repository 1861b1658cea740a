"""Chapter 17's pictures of the full warp: its maps, its inputs, and what it does to real faces."""

from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from mtclib.data.download import public_file
from mtclib.data.face_art import posed
from mtclib.data.faces import Faces, blend_split, face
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
    """The lower faces of crops ``(B, 3, S, S)``, with the edges of the lips that a model finds."""
    with inference(model):
        lips = Lips(*(part.cpu() for part in model.lips(pictures.to(model.device))))
    x, y = points = places(side)
    lower = lower_faces(pictures.cpu()[:, None], torch.zeros(len(pictures), 0, 4), points)[:, 0]
    line, gap = (F.interpolate(row, (1, side), mode="bilinear") for row in (lips.line, lips.gap))
    ink = ramp(0.02 - ((y - line).abs() - gap / 2).abs(), 0.01)
    ink = ink * ((x - lips.centre[:, :1]).abs() < 0.45)
    return lower.lerp(torch.tensor([0.0, 0.9, 1.0]).view(3, 1, 1), ink)


def samples(folder: Path) -> tuple[Path, Path]:
    """Write a photograph of one blended person, and a video of another who talks."""
    clips = Faces("test", 192, frames=2 * FPS)
    Image.fromarray(to_pixels(clips[5].video[0])).save(photo := folder / "photo.png")
    write_video(driver := folder / "driver.mp4", clips[4].video, FPS)
    return photo, driver


def preview(path: str | Path) -> Tensor:
    """The first seconds of a video of any size, small enough for a page: ``(T, 3, H, W)``."""
    frames = islice(stream_video(path, fps=FPS), SECONDS * FPS)
    small = [ImageOps.contain(Image.fromarray(frame), (720, 480)) for frame in frames]
    return to_floats(np.stack([np.asarray(image) for image in small]))


def hard_cases(side: int = 128) -> dict[str, tuple[Tensor, Tensor, Tensor]]:
    """Swaps that a warp gets wrong, by name: a photograph, a driver and the true swap."""
    source, driver = (face(person, side) for person in blend_split("test")[1:3])
    wave = torch.linspace(0, 2 * torch.pi, 16).sin()
    x, y = places(side)
    pole = ((x - 0.12).abs() < 0.025) & (y > 0.5) | (torch.hypot(x - 0.12, y - 0.5) < 0.09)

    def swap(poses: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return source.draw(posed()), driver.draw(poses), source.draw(poses)

    photo, video, truth = swap(posed(x=0.07 * wave, open=0.5 * wave.relu()))
    return {
        "a held expression": swap(posed(sadness=1, roll=0.05 * wave)),
        "a turn": swap(posed(yaw=0.14 * wave)),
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
