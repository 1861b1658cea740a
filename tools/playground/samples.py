"""The talking photograph's samples: two of the blended people, of whom one talks and blinks."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

import mtclib
from mtclib.data.expression_art import upright
from mtclib.data.expressions import blended_people
from mtclib.data.face_art import chatter
from mtclib.data.faces import face
from mtclib.video.write import to_pixels

PHOTOGRAPH, DRIVER = 17, 23  # their numbers among the blends
FPS, SECONDS = 25, 4


def talking(person: int) -> Tensor:
    """A loop that starts and ends at rest."""
    times = torch.arange(FPS * SECONDS) / FPS
    ending = (3 * (SECONDS - times)).clamp(max=1)[:, None]
    return face(person, 256).draw(ending * chatter(np.random.RandomState(0), times))


def write_samples(folder: Path) -> None:
    photograph, _ = upright(*blended_people()[PHOTOGRAPH], 384, span=0.23, level=0.46)
    Image.fromarray(to_pixels(photograph)).save(folder / "photograph.png")
    mtclib.write_video(folder / "driver.mp4", talking(DRIVER), FPS)
