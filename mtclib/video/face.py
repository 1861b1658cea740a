"""A steady crop around one face, found with OpenCV's Haar cascade (Viola and Jones, 2001).

A box is an array of its centre's x and y, and its side, in pixels. Chapter 14.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mtclib.video.opencv import opencv

Box = NDArray[np.float64]
Detector = Callable[[Image.Image], list[Box]]

EVERY = 5  # frames from one search to the next
PATIENCE = 150  # frames within which a face must appear
OPENING = 5  # searches that agree on the first box
MARGIN = 1.4  # the crop's side, in faces
SLACK = 0.2  # how far the face may stray or grow, in faces, before the box follows
LEASH = (0.08, 0.08, 0.15)  # the same for x, y and size, if the face drags its box
GLIDE = 0.15  # the share of the remaining way that a following box covers each frame
REACH = 2  # how far around its last place a face is looked for, in faces
# A picture is searched with this many pixels on its shorter side. The second search is for a small
# face, if the first finds no clear one. It tries nine times as many places, so more must agree.
SEARCH_SIDE, FINE_SIDE = 360, 1080
VOTES = {SEARCH_SIDE: 5, FINE_SIDE: 8}
CLEAR = 64  # pixels across a face, from which its box can be trusted


class CropWarning(UserWarning):
    """A crop may have left out what matters."""


def cascade() -> Any:
    """OpenCV's classifier. It is given the text: on Windows it can open only an ASCII path."""
    cv2 = opencv()
    text = Path(cv2.data.haarcascades, "haarcascade_frontalface_alt2.xml").read_text("utf-8")
    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    classifier = cv2.CascadeClassifier()
    classifier.read(storage.getFirstTopLevelNode())
    return classifier


def haar() -> Detector:
    """A function that finds the frontal faces of a picture."""
    classifier = cascade()

    def detect(image: Image.Image) -> list[Box]:
        for side, votes in VOTES.items():
            scale = max(min(image.size) / side, 1)
            grey = image.convert("L").resize([round(length / scale) for length in image.size])
            found = classifier.detectMultiScale(np.asarray(grey), 1.1, votes, minSize=(30, 30))
            if scale == 1 or any(w >= CLEAR for _, _, w, _ in found):
                break
        return [scale * np.array([x + w / 2, y + h / 2, w]) for x, y, w, h in found]

    return detect


def _distance(a: Box, b: Box) -> float:
    """How far apart two boxes are, in sides of the second. A change of size counts too."""
    return float(max(np.hypot(*(a - b)[:2]) / b[2], 2 * abs(np.log(a[2] / b[2]))))


def first_box(images: Iterable[Image.Image], detect: Detector, name: Path | str) -> Box:
    """The face that is seen most and largest, with the detector's jitter averaged away."""
    seen, count = list[list[Box]](), 0
    for count, image in enumerate(islice(images, PATIENCE), 1):
        if (count - 1) % EVERY == 0 and (found := detect(image)):
            seen.append(found)
            shape = image.size
        if len(seen) == OPENING:
            break
    if not seen:
        where = f"the first {count} frames of {name}" if count > 1 else name
        raise ValueError(
            f"Found no frontal face in {where}. It must be upright, face the camera and be at "
            "least 30 pixels wide. Trim the file, or use another one or another crop."
        )
    faces = list(chain(*seen))
    groups = [[other for other in faces if _distance(other, face) < 0.5] for face in faces]
    box = np.array(np.median(max(groups, key=lambda group: sum(box[2] for box in group)), 0))
    if any(len(group) > len(seen) / 2 and _outside(group[0], box) for group in groups):
        across, down = box[:2] / shape
        warnings.warn(
            f"{name} shows more than one face. The crop keeps the largest and discards the rest. "
            f"It took the one {across:.0%} from the left and {down:.0%} from the top.",
            CropWarning,
            stacklevel=2,
        )
    return box


def _outside(face: Box, box: Box) -> bool:
    return bool(np.abs(face - box)[:2].max() > MARGIN * box[2] / 2)


def _near(image: Image.Image, last: Box, detect: Detector) -> Box | None:
    """The face that is closest to the last one, if it can be the same."""
    left, top = (last[:2] - REACH * last[2]).clip(0).astype(int)
    right, bottom = np.minimum(last[:2] + REACH * last[2], image.size).astype(int)
    if right <= left or bottom <= top:  # the pictures have become smaller
        return None
    window, scale = image.crop((left, top, right, bottom)), max(last[2] / CLEAR, 1)
    window = window.resize([max(round(length / scale), 1) for length in window.size])
    faces = [scale * face + [left, top, 0] for face in detect(window)]
    close = [face for face in faces if _distance(face, last) < 1]
    return min(close, key=lambda face: _distance(face, last), default=None)


def track(
    images: Iterable[Image.Image],
    detect: Detector,
    name: Path | str,
    first: Box | None = None,
    dragged: bool = False,
) -> Iterator[tuple[Image.Image, Box]]:
    """Yield each picture with the box of one face, which starts at ``first``.

    A box that shook with the detector would read as motion, so it stands still until the face
    strays. While the face is lost it waits, and never jumps to a face elsewhere. A box that follows
    centres the face, which looks as if the face moved back. A ``dragged`` one only keeps up.
    """
    if first is None:
        images = iter(images)
        opening = list(islice(images, PATIENCE))
        first, images = first_box(opening, detect, name), chain(opening, images)
    box = target = last = first
    searches = lost = 0
    for i, image in enumerate(images):
        if i % EVERY == 0:
            face = _near(image, last, detect)
            searches, lost = searches + 1, lost + (face is None)
            if face is not None and dragged:
                leash = face[2] * np.array(LEASH)
                last, target = face, target.clip(face - leash, face + leash)
            elif face is not None:
                last, target = face, face if _distance(face, target) > SLACK else target
        box = target if dragged and i == 0 else box + GLIDE * (target - box)
        yield image, box
    if lost > searches / 2:
        warnings.warn(
            f"The face was lost in {lost / searches:.0%} of {name}. The crop waited where it was.",
            CropWarning,
            stacklevel=2,
        )


def crop_faces(
    images: Iterable[Image.Image], size: int, name: Path | str, first: Box | None = None
) -> Iterator[Image.Image]:
    """The square around one face, moved inside the picture where it would stick out.

    Without the ``first`` box, the opening pictures are held in memory while it is sought.
    """
    for image, (x, y, face) in track(images, haar(), name, first):
        side = min(MARGIN * face, *image.size)
        left = min(max(x - side / 2, 0), image.width - side)
        top = min(max(y - side / 2, 0), image.height - side)
        right, bottom = min(left + side, image.width), min(top + side, image.height)
        yield image.resize((size, size), box=(left, top, right, bottom))
