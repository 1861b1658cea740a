"""How many of the London set's 102 faces are found, by skin tone, at full and at low light.

    python -m benchmarks.faces

A face is found if the box that its photograph would get has about the place and the size that its
pupils predict. Skin tone is the individual typology angle of the cheeks, which is lower for darker
skin. It depends on the studio's light, so the groups are its quartiles.
"""

import warnings

import cv2
import numpy as np
from PIL import Image

from mtclib.data.expressions import london_names, london_photograph
from mtclib.text import aligned, bar
from mtclib.video import face

SIDE = 360  # pixels, to which the detector would shrink each photograph at first
LIGHTS = {"full light": 1, "a fifth": 0.2}  # as a share of each pixel's value


def typology_angle(photo: Image.Image, pupils: np.ndarray) -> float:
    """``arctan((L* - 50) / b*)`` in degrees, of a patch of cheek below each pupil."""
    span = np.hypot(*(pupils[1] - pupils[0]))
    centres = pupils + np.array([0, 0.55 * span])
    patches = [photo.crop((*(c - span / 10), *(c + span / 10))).resize((8, 8)) for c in centres]
    lab = cv2.cvtColor(np.vstack(patches).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    lightness, _, yellowness = np.median(lab, (0, 1))
    return float(np.degrees(np.arctan2(lightness - 50, yellowness)))


def is_found(photo: Image.Image, marks: np.ndarray, detect: face.Detector) -> bool:
    """Whether the chosen box fits the landmarks, whose first two are the pupils."""
    try:
        with warnings.catch_warnings(action="ignore"):
            box = face.first_box([photo], detect, "")
    except ValueError:
        return False
    span = np.hypot(*(marks[1] - marks[0]))
    x, y = marks[:2].mean(0)
    return face.distance(box, np.array([x, y + 0.3 * span, 2.5 * span])) < 0.5


def counts() -> dict[str, dict[str, str]]:
    """For each quartile of skin tone, its faces, and how many are found in each way."""
    classifier = face.cascade()
    detectors = {
        "": face.haar(),
        ", the cascade alone": lambda image: list(face.upright_faces(classifier, image)[:, :3]),
    }
    angles, found = [], {light + name: [] for light in LIGHTS for name in detectors}
    for person in bar(london_names(), "Searching"):
        photo, marks = london_photograph(person)
        photo, marks = photo.resize((SIDE, SIDE)), marks * SIDE / photo.width
        angles.append(typology_angle(photo, marks[:2]))
        for light, share in LIGHTS.items():
            lit = photo.point(lambda level, share=share: round(level * share))
            for name, detect in detectors.items():
                found[light + name].append(is_found(lit, marks, detect))
    table = {}
    for people in np.array_split(np.argsort(angles), 4):
        row = {column: f"{np.sum(np.take(hits, people))}" for column, hits in found.items()}
        name = f"{angles[people[0]]:.0f} to {angles[people[-1]]:.0f} degrees"
        table[name] = {"faces": str(len(people))} | row
    return table


if __name__ == "__main__":
    print(aligned(counts()))
