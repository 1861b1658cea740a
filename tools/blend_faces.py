"""Make the 52 faces of ``expressions``: ``python tools/blend_faces.py``.

Each is the average of four photographs of the London set, warped to their mean landmarks, so it
shows nobody. The photographs are looked up under ``$MTCLIB_DATA``, or downloaded.
"""

import csv
import json

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image

from mtclib.data.download import public_file
from mtclib.data.expression_art import upright, warp, warp_field
from mtclib.data.expressions import BLENDS, COLUMNS, london_names, london_photograph
from mtclib.video.write import to_pixels

FACES, PARENTS, SIDE = 52, 4, 384
SPAN, LEVEL = 0.22, 0.46  # of the pupils; the whole head fits


def families(apart: NDArray[np.float64]) -> list[list[int]]:
    """Group people who look alike, which keeps the blends as varied as the photographs.

    Every photograph is used about as often, and no two blends share more than two.
    """
    groups, used = [], np.zeros(len(apart))
    loneliness = np.sort(apart, 1)[:, PARENTS - 1]
    for _ in range(FACES):
        group = [int(np.lexsort((-loneliness, used))[0])]
        while len(group) < PARENTS:
            allowed = [
                i
                for i in range(len(apart))
                if i not in group and all(len({*group, i} & {*other}) <= 2 for other in groups)
            ]
            group.append(min(allowed, key=lambda i: apart[group, i].mean() + 0.12 * used[i]))
        groups.append(group)
        used[group] += 1
    return groups


def main() -> None:
    names = london_names()
    faces = [upright(*london_photograph(name), SIDE, SPAN, LEVEL) for name in names]
    with public_file("london", "london_info.csv").open(encoding="utf-8") as table:
        stated = {row["face_id"]: row["face_gender"] for row in csv.DictReader(table)}
    gender = np.array([stated[name[:3]] for name in names])
    looks = torch.stack([F.avg_pool2d(picture[:, 40:330, 72:312], 10) for picture, _ in faces])
    apart = torch.cdist(*[looks.flatten(1).double()] * 2).numpy()

    sheet, records = Image.new("RGB", (COLUMNS * SIDE, FACES // COLUMNS * SIDE)), []
    for n, group in enumerate(families(apart / apart.mean() + 9 * (gender[:, None] != gender))):
        mean = np.mean([faces[i][1] for i in group], 0)
        layers = [warp(faces[i][0], warp_field(faces[i][1], mean, 128)[None]) for i in group]
        blend = Image.fromarray(to_pixels(torch.cat(layers).mean(0)))
        sheet.paste(blend, (n % COLUMNS * SIDE, n // COLUMNS * SIDE))
        landmarks = (SIDE * mean).round(1).tolist()
        records.append({"photographs": [names[i] for i in group], "landmarks": landmarks})
    sheet.save(BLENDS, quality=93, method=6)
    lines = ",\n".join(json.dumps(record, separators=(",", ":")) for record in records)
    BLENDS.with_suffix(".json").write_text(f"[\n{lines}\n]\n", "utf-8")


if __name__ == "__main__":
    main()
