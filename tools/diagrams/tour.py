"""Diagrams of the task and its scores, the compact networks, the baselines and the marionette."""

from collections.abc import Sequence
from itertools import pairwise

from tools.diagrams import CONTENT, GREY, INK, LOSS, MOTION, Canvas, Shape, around, drawing

WAVE, STILL = (0.0, 0.5, 1.0), (0.1, 0.1, 0.1)


def _stack(
    d: Canvas, x: float, y: float, steps: Sequence[tuple[str, str]], colour: str, gap: float = 64
) -> list[Shape]:
    """Boxes from top to bottom. Each is given with the shape of the tensor that leaves it."""
    boxes = [d.box(x, y + i * gap, text, colour, size=14) for i, (text, _) in enumerate(steps)]
    for (a, b), (_, shape) in zip(pairwise(boxes), steps, strict=False):
        d.arrow(a, b, colour=colour, shape=shape, flip=True)
    return boxes


@drawing(
    "A grid of frames. Each row is one character, and each column is one pose. A clip runs along "
    "a row. A swap takes its row from the source and its columns from the driver.",
    height=250,
)
def content_by_motion(d: Canvas) -> None:
    poses = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
    rows = [d.strip(262, 76 + 62 * who, poses, who, size=42, gap=12) for who in range(3)]
    d.brace(around(*rows[0], pad=4), label="motion: changes", side="top", colour=MOTION)
    whole = around(*(row[0] for row in rows), pad=4)
    d.brace(whole, label="content:\nstays", side="left", colour=CONTENT)
    d.plate(*rows[0][:3], colour=CONTENT, pad=4, fill="shade")
    d.plate(*rows[2][3:], colour=MOTION, pad=4, fill="shade")
    d.plate(*rows[0][3:], colour=LOSS, pad=4, fill="shade")
    d.note(rows[0][1].x, 109, "source", CONTENT)
    d.note(rows[0][4].x, 109, "their swap", LOSS)
    d.note(rows[2][4].x, 235, "driver", MOTION)


@drawing(
    "The model's swap is scored twice. An evaluation classifier names its factors, which are "
    "compared with the source's content and the driver's motion. Its pixels are compared with the "
    "true swap, which gives the swap skill.",
    height=336,
)
def scoring_a_swap(d: Canvas) -> None:
    inputs = []
    for x, role, who, poses in ((110, "source", 0, STILL), (330, "driver", 1, WAVE)):
        d.note(x, 12, role)
        inputs.append(around(*d.strip(x, 42, poses, who)))
    makers = d.box(110, 122, "model"), d.box(330, 122, "drawing program")
    for video, colour in zip(inputs, (CONTENT, MOTION), strict=True):
        for maker in makers:
            d.arrow(video, maker, colour=colour)
    output, truth = (around(*d.strip(x, 200, WAVE)) for x in (110, 330))
    d.arrow(makers[0], output, "output", flip=True)
    d.arrow(makers[1], truth, "true swap")
    classifier = d.box(110, 276, "evaluation classifier", LOSS)
    pixels = d.box(330, 276, "squared error", LOSS)
    for start, end in ((output, classifier), (output, pixels), (truth, pixels)):
        d.arrow(start, end)
    d.note(110, 314, "whose shirt? whose action?", LOSS)
    d.note(330, 314, "swap skill", LOSS)


@drawing(
    "The compact decoder. The motion code gives five poses, and each pose draws 16 grey maps. The "
    "content code gives one colour for each map. The coloured maps are added to make the frames.",
    height=440,
)
def compact_decoder(d: Canvas) -> None:
    z, w = d.node(101, 26, "$z$", CONTENT), d.node(290, 26, "$w_k$", MOTION)
    steps = [
        ("follow the line", "5 poses: (5, 4)"),
        ("sines, perceptron", "(5, 32, 8, 8)"),
        ("transposed conv", "(5, 96, 16, 16)"),
        ("4 × 4 patches", ""),
    ]
    boxes = _stack(d, 290, 94, steps, MOTION, gap=62)
    d.arrow(w, boxes[0], colour=MOTION, shape="(8)", flip=True)
    palette = d.box(101, 156, "perceptron", CONTENT, size=14)
    d.arrow(z, palette, colour=CONTENT, shape="(32)")
    total = d.box(195, 346, "colour each map, and add", size=14, w=250)
    d.arrow(palette, (101, total.top[1] - 2), colour=CONTENT, shape="colours:\n(3, 16)")
    d.arrow(
        boxes[-1], (290, total.top[1] - 2), colour=MOTION, shape="maps: (5, 16, 64, 64)", flip=True
    )
    chunk = around(*d.strip(195, 416, (0, 0.25, 0.5, 0.75, 1), size=30))
    d.arrow(total, chunk, shape="logits: (5, 3, 64, 64)", flip=True)


@drawing(
    "Three places to measure. Code metrics read the two codes. Picture metrics read the decoded "
    "frames. Classifier metrics read what an evaluation classifier sees in those frames.",
    height=300,
)
def where_metrics_look(d: Canvas) -> None:
    clip = around(*d.strip(100, 24, WAVE))
    codes = around(*d.cells(100, 108, [[("$z$", CONTENT), ("$w$", MOTION)]], w=46)[0])
    frames = around(*d.strip(100, 192, WAVE))
    classes = d.box(100, 274, "blue shirt, waving", size=14)
    path = (clip, codes, frames, classes)
    for (a, b), name in zip(pairwise(path), ("encoders", "decoder", "classifier"), strict=True):
        d.arrow(a, b, name)
    names = "FactorVAE score, MIG,\nSAP, linear probe", "SSIM, Fréchet distance,\nswap skill"
    for place, text in zip(path[1:], (*names, "accuracy, $R^2$,\ninception score"), strict=True):
        d.arrow(place, d.box(328, place.y, text, LOSS, w=200, h=48, size=14), dashed=True)


@drawing(
    "Three generative models of two frames. In DSVAE one content points to every frame, and each "
    "motion to the next. In SVG-LP each frame is predicted from the one before and a small code. "
    "In the total-correlation VAE one code draws a whole chunk.",
    height=240,
)
def baseline_graphs(d: Canvas) -> None:
    def pair(x: float, y: float, name: str, colour: str = INK) -> list[Shape]:
        return [
            d.node(x + 72 * t - 36, y, f"${name}_{t + 1}$", colour, name == "x", r=18)
            for t in range(2)
        ]

    for x, title in ((72, "DSVAE"), (222, "SVG-LP"), (370, "β-TCVAE")):
        d.text(x, 14, title, bold=True)
    z, frames, motions = (
        d.node(72, 60, "$z$", CONTENT, r=18),
        pair(72, 132, "x"),
        pair(72, 208, "w", MOTION),
    )
    d.arrow(motions[0], motions[1], colour=MOTION)
    for frame, w in zip(frames, motions, strict=True):
        d.arrow(z, frame, colour=CONTENT)
        d.arrow(w, frame, colour=MOTION)
    frames, w = pair(222, 132, "x"), d.node(258, 208, "$w_2$", MOTION, r=18)
    d.arrow(frames[0], frames[1])
    d.arrow(frames[0], w)
    d.arrow(w, frames[1], colour=MOTION)
    d.note(222, 66, "no content\ncode")
    u = d.node(370, 60, "$u$", r=18)
    for frame in pair(370, 132, "x"):
        d.arrow(u, frame)
    d.note(370, 200, "one code\nfor both")


@drawing(
    "A batch of four videos. With one process, they drive each other in one ring of four. With two "
    "processes there are two rings of two, and only the gradients are averaged between them.",
    height=250,
)
def partner_rings(d: Canvas) -> None:
    for y, share, title in ((68, 4, "one process"), (186, 2, "two processes")):
        d.text(220, y - 54, title, bold=True)
        places = (60, 150, 290, 380) if share == 2 else (70, 170, 270, 370)
        videos = [d.box(x, y, f"video {i + 1}", size=14, w=62) for i, x in enumerate(places)]
        plates = []
        for start in range(0, 4, share):
            ring = videos[start : start + share]
            for source, driver in pairwise(ring):
                d.arrow(source, driver, colour=CONTENT)
            below = [(ring[-1].x, y + 36), (ring[0].x, y + 36)]
            d.arrow(ring[-1], ring[0], colour=CONTENT, via=below)
            plates.append(d.plate(*ring, Shape(ring[0].x, y + 34), pad=11, colour=GREY))
    d.arrow(plates[0], plates[1], colour=LOSS, both=True)
    d.note(220, 242, "gradients", LOSS)


@drawing(
    "The marionette. One frame of a clip gives the content, and another the motion. The motion "
    "draws the cut-outs, which the content adjusts and colours. The result is compared with the "
    "second frame.",
    height=380,
)
def marionette_step(d: Canvas) -> None:
    clip = d.strip(220, 40, (0, 0.2, 0.4, 0.6, 0.8, 1, 0.8), size=34)
    d.note(clip[1].x, 11, "frame $j$", CONTENT)
    d.note(clip[5].x, 11, "frame $t$", MOTION)
    z, w = d.node(clip[1].x, 122, "$z$", CONTENT), d.node(clip[5].x, 122, "$w$", MOTION)
    d.arrow(clip[1], z, "encoder", CONTENT, shape="(32)")
    d.arrow(clip[5], w, "encoder", MOTION, shape="(6)", flip=True)
    colours = d.box(z.x - 30, 206, "12 colours", CONTENT, size=14)
    masks = d.box(w.x, 206, "12 cut-outs", MOTION, size=14)
    d.arrow(z, colours, colour=CONTENT)
    d.arrow(z, masks, colour=CONTENT, dashed=True)
    d.note(192, 176, "adjusts", CONTENT)
    d.arrow(w, masks, colour=MOTION)
    drawn = d.frame(205, 284, pose=1, size=40)
    d.arrow(colours, drawn, colour=CONTENT, shape="(3, 12)", via=[(colours.x, 284)])
    d.arrow(masks, drawn, colour=MOTION, via=[(masks.x, 284)])
    d.note(masks.x + 6, 254, "(12, 64, 64)", align="left")
    error = d.box(205, 354, "log MSE", LOSS, size=14)
    d.arrow(drawn, error)
    d.arrow(clip[5], error, colour=GREY, dashed=True, via=[(w.x + 36, 66), (412, 66), (412, 354)])
