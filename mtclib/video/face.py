"""A steady crop around one face, found with OpenCV's Haar cascade (Viola and Jones, 2001).

A box is an array of its centre's x and y, and its side, in pixels. A tilt is in degrees,
anticlockwise. Chapter 14.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mtclib.video import opencv

Box = NDArray[np.float64]
Detector = Callable[[Image.Image], list[Box]]

EVERY = 5  # frames from one search to the next
OPENING = 5  # searches that agree on the first box
MARGIN = 1.4  # the crop's side, in faces
SLACK = 0.2  # how far the face may stray or grow, in faces, before the box follows
LEASH = (0.08, 0.08, 0.15)  # the same for x, y and size, if the face drags its box
JUMP = 0.4  # how far it may move between two searches, in faces, before a dragged box jumps
GLIDE = 0.15  # the share of the remaining way that a following box covers each frame
REACH = 2  # how far around its last place a face is looked for, in faces
# A picture is searched with this many pixels on its shorter side. The second search is for a small
# face, if the first finds no clear one. It tries nine times as many places, so more must agree.
SEARCH_SIDE, FINE_SIDE = 360, 1080
VOTES = {SEARCH_SIDE: 5, FINE_SIDE: 8}
CLEAR = 64  # pixels across a face, from which its box can be trusted
SURE = 15  # votes, from which a box is no false alarm
# The cascade tolerates 10 degrees or so. A face that it misses is sought again at these tilts.
TILTS, TILTED_SIDE = (0, 20, -20, 40, -40), 240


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


def cut(image: Image.Image, left: int, top: int, side: int, tilt: float = 0) -> NDArray[np.uint8]:
    """A square of a picture, turned about its centre so that a face of this tilt is upright.

    Where it sticks out the picture's edge is repeated, so that the face stays in the centre.
    """
    cv2, corner, last = opencv(), np.array([left, top]), np.subtract(image.size, 1)
    start, end = (np.clip(corner + reach, 0, last) for reach in (-side // 4, side + side // 4))
    turn = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, tilt, 1)
    turn[:, 2] += corner - start
    part, flags = (
        np.asarray(image.crop((*start, *end + 1))),
        cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
    )
    return cv2.warpAffine(part, turn, (side, side), None, flags, cv2.BORDER_REPLICATE)


def _shrunk(image: Image.Image, scale: float) -> Image.Image:
    return image.resize([max(round(length / scale), 1) for length in image.size])


def _equalised(image: Image.Image) -> Image.Image:
    """A grey picture with its local contrast raised. The cascade skips any patch that has little.

    Without this it would miss dim faces and those against the light, and dark skin first.
    """
    return Image.fromarray(opencv().createCLAHE(8, (2, 2)).apply(np.asarray(image.convert("L"))))


def _search(classifier: Any, grey: NDArray[np.uint8], votes: int) -> NDArray[np.float64]:
    """A row for each face: its box, and how many windows voted for it."""
    found, counts = classifier.detectMultiScale2(grey, 1.1, votes, minSize=(30, 30))
    rows = [[x + w / 2, y + h / 2, w, n] for (x, y, w, h), n in zip(found, counts, strict=True)]
    return np.reshape(rows, (-1, 4))


def upright_faces(classifier: Any, image: Image.Image) -> NDArray[np.float64]:
    """The faces that the cascade finds in a picture as it is: each one's box and its votes."""
    for side, votes in VOTES.items():
        scale = max(min(image.size) / side, 1)
        found = _search(classifier, np.asarray(_shrunk(image.convert("L"), scale)), votes)
        if scale == 1 or (found[:, 2] >= CLEAR).any():
            break
    return found * [scale, scale, scale, 1]


def _hard_faces(classifier: Any, image: Image.Image) -> NDArray[np.float64]:
    """The box and the votes of large faces that may be dim, tilted or cut by the picture's edge."""
    scale = max(min(image.size) / TILTED_SIDE, 1)
    grey, best = _equalised(_shrunk(image, scale)), np.zeros((0, 4))
    side = round(np.hypot(*grey.size))  # of a square that holds the picture at any tilt
    left, top = ((length - side) // 2 for length in grey.size)
    for tilt in TILTS:
        found = _search(classifier, cut(grey, left, top, side, tilt), 8)
        back = opencv().getRotationMatrix2D((side / 2,) * 2, tilt, 1)
        found[:, :2] = found[:, :2] @ back[:, :2].T + back[:, 2] + [left, top]
        best = max(best, found, key=lambda faces: faces[:, 3].max(initial=0))
        if (best[:, 3] >= SURE).any():
            break
    return best * [scale, scale, scale, 1]


def _is_sure(face: NDArray[np.float64], image: Image.Image) -> bool:
    """Few votes may be a false alarm. At the edge a box comes too small, in dim light too large."""
    centre, (side, votes) = face[:2], face[2:]
    room = np.minimum(centre, image.size - centre).min()
    middle = image.crop((*(centre - side / 3), *(centre + side / 3))).convert("L")
    return bool(votes >= SURE and room > 0.55 * side and np.asarray(middle).std() > 15)


def haar() -> Detector:
    """A function that finds the frontal faces of a picture. It tries the quickest way first."""
    classifier = cascade()

    def detect(image: Image.Image) -> list[Box]:
        faces = upright_faces(classifier, image)
        if not any(_is_sure(face, image) for face in faces):
            for face in _hard_faces(classifier, image):
                if all(distance(other, face) > 0.2 for other in faces):
                    faces = np.stack([face, *(f for f in faces if not _among(f, [face]))])
        if not len(faces):  # a small face in dim light
            faces = upright_faces(classifier, _equalised(image))
        return list(faces[:, :3])

    return detect


def tilt_of(image: Image.Image, box: Box) -> float:
    """A face's tilt: the mean of those at which the cascade finds it, weighed by its votes.

    Under 12 degrees the face counts as upright, and this is 0.
    """
    (left, top), classifier = (box[:2] - box[2]).astype(int), cascade()
    grey = _equalised(Image.fromarray(cut(image, left, top, round(2 * box[2]))).resize((96, 96)))
    tilts, votes = range(-55, 60, 5), []
    for tilt in tilts:
        votes.append(_search(classifier, cut(grey, 0, 0, 96, tilt), 1)[:, 3].max(initial=1e-3) ** 2)
    mean = float(np.average(tilts, weights=votes))
    return mean if abs(mean) > 12 else 0


def distance(a: Box, b: Box) -> float:
    """How far apart two boxes are, in sides of the second. A change of size counts too."""
    return float(max(np.hypot(*(a - b)[:2]) / b[2], 2 * abs(np.log(a[2] / b[2]))))


def first_box(images: Iterable[Image.Image], detect: Detector, name: Path | str) -> Box:
    """The face that is seen most and largest when faces first appear, without the jitter.

    It may come at any time. The longer the wait, the further apart the searches are.
    """
    seen, due = list[list[Box]](), 0
    for i, image in enumerate(images):
        if i == due:
            if found := detect(image):
                seen.append(found)
                shape = image.size
            due += EVERY if found else max(EVERY, i // 30)
        if len(seen) == OPENING:
            break
    if not seen:
        raise ValueError(
            f"Found no frontal face in {name}. It must face the camera, be tilted by less than 45 "
            "degrees and be at least 30 pixels wide. Use another file or another crop."
        )
    faces = list(chain(*seen))
    groups = [[other for other in faces if distance(other, face) < 0.5] for face in faces]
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


def _among(face: Box, faces: list[Box]) -> bool:
    return any(distance(face, other) < 1 for other in faces)


def _near(image: Image.Image, last: Box, detect: Detector) -> Box | None:
    """The face that is closest to the last one, if it can be the same."""
    left, top = (last[:2] - REACH * last[2]).clip(0).astype(int)
    right, bottom = np.minimum(last[:2] + REACH * last[2], image.size).astype(int)
    if right <= left or bottom <= top:  # the pictures have become smaller
        return None
    scale = max(last[2] / CLEAR, 1)
    window = _shrunk(image.crop((left, top, right, bottom)), scale)
    faces = [scale * face + [left, top, 0] for face in detect(window)]
    close = [face for face in faces if _among(face, [last])]
    return min(close, key=lambda face: distance(face, last), default=None)


def _anywhere(image: Image.Image, last: Box, detect: Detector) -> list[Box]:
    """The faces in a whole picture, largest first. Small ones are sought if the last was small."""
    scale = max(min(last[2] / CLEAR, min(image.size) / SEARCH_SIDE), 1)
    return sorted((scale * face for face in detect(_shrunk(image, scale))), key=lambda f: -f[2])


def track(
    images: Iterable[Image.Image], detect: Detector, first: Box, dragged: bool = False
) -> Iterator[tuple[Image.Image, Box, str]]:
    """Yield each picture, the box of one face from ``first`` on, and what the last search found.

    That is the ``same`` face, ``none``, or a ``new`` one, to which the box has jumped. A new face
    is one that two searches in a row find while the old one is lost, and that was not beside it.

    A box that shook with the detector would read as motion, so it stands still until the face
    strays. A box that follows centres the face, which looks as if the face moved back. A
    ``dragged`` one only keeps up.
    """
    box = target = last = first
    bystanders, strangers = list[Box](), list[Box]()
    before: Image.Image | None = None  # the last picture in which the face was seen
    for i, image in enumerate(images):
        if i % EVERY == 0:
            found = "none" if (face := _near(image, last, detect)) is None else "same"
            if face is None:
                if before is not None:
                    bystanders, strangers, before = _anywhere(before, last, detect), [], None
                faces = [f for f in _anywhere(image, last, detect) if not _among(f, bystanders)]
                face, strangers = next((f for f in faces if _among(f, strangers)), None), faces
            if face is not None:
                if found == "none" or (dragged and distance(face, last) > JUMP):
                    found, box, target = "new", face, face
                elif dragged:
                    leash = face[2] * np.array(LEASH)
                    target = target.clip(face - leash, face + leash)
                elif distance(face, target) > SLACK:
                    target = face
                before, last = image, face
        box = target if dragged and i == 0 else box + GLIDE * (target - box)
        yield image, box, found


def crop_faces(
    images: Iterable[Image.Image], size: int, name: Path | str, first: Box
) -> Iterator[Image.Image]:
    """The square around one face, moved inside the picture where it would stick out."""
    frames = lost = 0
    for image, (x, y, face), found in track(images, haar(), first):
        frames, lost = frames + 1, lost + (found == "none")
        side = min(MARGIN * face, *image.size)
        left = min(max(x - side / 2, 0), image.width - side)
        top = min(max(y - side / 2, 0), image.height - side)
        right, bottom = min(left + side, image.width), min(top + side, image.height)
        yield image.resize((size, size), box=(left, top, right, bottom))
    if lost > frames / 2:
        warnings.warn(
            f"The face was lost in {lost / frames:.0%} of {name}. The crop waited where it was.",
            CropWarning,
            stacklevel=2,
        )
