"""Draw the front page's animations from the first test clips."""

from pathlib import Path

import mtclib
from mtclib.book.scores.sources import neutral
from mtclib.video.sheets import grid, swap_grid

STATIC = Path(__file__).parents[1] / "book/_static"

model, clips = mtclib.load("mtcvae-puppets"), mtclib.dataset("puppets", split="test")
videos = [clips[i].video for i in range(7)]
puppets = swap_grid(model.reenact, videos[:2], videos[2:])
mtclib.write_video(STATIC / "swap.gif", puppets, model.fps)

clips = mtclib.dataset("expressions", split="test")
drivers, rows = [clips[i].video for i in range(6)], []
for i, name in enumerate(["mtcvae"] * 2 + ["shuffleflow"] * 2, len(drivers)):
    model, source = mtclib.load(f"{name}-expressions"), neutral(clips[i].video)
    rows.append([source[:1], *(model.reenact(source, driver) for driver in drivers)])
mtclib.write_video(STATIC / "faces.webp", grid([[None, *drivers], *rows]), clips.fps)
