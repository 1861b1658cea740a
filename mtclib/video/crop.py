"""Ways to make pictures square. Chapter 14."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from PIL import Image, ImageOps

from mtclib.video import face
from mtclib.video.colour import srgb
from mtclib.video.face import CropWarning

# Plays a video from its start. Its pictures may shrink to the given pixels on their shorter side.
Player = Callable[[int], Iterable[Image.Image]]

# The last two are the preprocessing of CK+ and of UTD-MHAD.
CROPS = ("centre", "letterbox", "face", "grey-face", "mhad")
MUCH = 0.4  # of a picture: the centre of 16:9 leaves out more, and that of 3:2 less


def needed_side(crop: str, size: int) -> int:
    """How many pixels the shorter side of a picture should keep, for a sharp crop."""
    return max(4 * size, face.FINE_SIDE) if crop.endswith("face") else 2 * size


def _warn_of_loss(image: Image.Image, name: Path | str) -> None:
    """Say so if the central square of this picture misses part of a face, or much else."""
    image = ImageOps.cover(image, (min(face.SEARCH_SIDE, *image.size),) * 2)
    side, lost = min(image.size), 1 - min(image.size) / max(image.size)
    along = int(image.height > image.width)
    faces = face.upright_faces(face.cascade(), image)
    if any(abs(box[along] - max(image.size) / 2) + box[2] / 2 > side / 2 for box in faces):
        loss = f"cuts off a face in {name}"
    elif lost > MUCH:
        loss = f"leaves out {lost:.0%} of the picture in {name}"
    else:
        return
    warnings.warn(
        f"The centre crop {loss}. The crop 'face' follows a face, and 'letterbox' keeps it all.",
        CropWarning,
        stacklevel=2,
    )


def _centre(play: Player, size: int, name: Path | str) -> Iterator[Image.Image]:
    for i, image in enumerate(play(needed_side("centre", size))):
        if i == 0 and image.width != image.height:
            _warn_of_loss(next(iter(play(face.SEARCH_SIDE))), name)
        yield ImageOps.fit(image, (size, size))


def square(images: Player, crop: str, size: int, name: Path | str) -> Iterator[Image.Image]:
    """Crop and scale the pictures of one video, called ``name``, to ``size`` pixels a side.

    Some crops look at the opening first. A player then plays it twice, so no frame is held.
    """
    shape, side = (size, size), needed_side(crop, size)
    if crop.endswith("face"):
        first = face.first_box(images(side), face.haar(), name)
        faces = face.crop_faces(images(side), size, name, first)
        return faces if crop == "face" else (srgb(f).convert("L").convert("RGB") for f in faces)
    if crop == "letterbox":
        return (ImageOps.pad(srgb(image), shape) for image in images(side))
    if crop == "mhad":  # columns 156 to 491 of 640, where its subjects stand (Ni et al., 2023)
        return (
            image.resize(
                shape, box=(image.width * 156 / 640, 0, image.width * 492 / 640, image.height)
            )
            for image in images(side)
        )
    return _centre(images, size, name)
