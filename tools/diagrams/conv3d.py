"""A 3D convolution, and the published networks that are made of them. Chapter 5."""

from itertools import pairwise

from tools.diagrams import CONTENT, GREY, LOSS, MOTION, Canvas, Shape, drawing

PIXEL = 9


def _pixels(d: Canvas, x: float, y: float, side: int) -> None:
    """A frame of ``side`` by ``side`` pixels."""
    half = PIXEL * side / 2
    for at in (PIXEL * i - half for i in range(side + 1)):
        d.line((x + at, y - half), (x + at, y + half), weight=0.6)
        d.line((x - half, y + at), (x + half, y + at), weight=0.6)


@drawing(
    "Five frames of eight by eight pixels become five of four by four. One output value is a "
    "weighted sum of a patch of four by four pixels in each of three neighbouring frames.",
    height=262,
)
def sliding_kernel(d: Canvas) -> None:
    d.note(220, 12, "input: 5 frames of 8 × 8 pixels")
    total = d.box(220, 144, "weighted sum", LOSS, size=14)
    d.note(300, 150, "a kernel of\n3 × 4 × 4 weights", LOSS, "left")
    for t in range(5):
        x = 48 + 86 * t
        if abs(t - 2) <= 1:
            patch = d.box(x - PIXEL, 66 - PIXEL, "", LOSS, 4 * PIXEL, 4 * PIXEL, "shade")
            d.arrow(patch.bottom, total, colour=LOSS)
        _pixels(d, x, 66, 8)
        _pixels(d, x, 212, 4)
    value = d.box(220 - PIXEL / 2, 212 - PIXEL / 2, "", LOSS, PIXEL, PIXEL, "solid")
    d.arrow((value.x, total.bottom[1] + 2), value, colour=LOSS)
    d.note(220, 248, "output: 5 frames of 4 × 4 values")


def _tensors(d: Canvas, x: float, shapes: list[tuple[int, ...]], colour: str) -> list[Shape]:
    """A column of tensors, which narrow as their frames shrink."""
    return [
        d.box(x, 62 + 52 * i, ", ".join(map(str, shape)), colour, 134 - 9 * i, 28, size=14)
        for i, shape in enumerate(shapes)
    ]


@drawing(
    "Each encoder halves the height and width four times while its channels grow, and a fifth "
    "convolution gives a code. The decoder joins both codes, and takes the same path backwards "
    "with twice the channels.",
    height=432,
)
def five_layers(d: Canvas) -> None:
    hidden = [(8, 32), (16, 16), (32, 8), (64, 4)]  # channels and side
    shapes = [(3, 5, 64, 64), *((2 * n, 5, side, side) for n, side in hidden), (42, 1, 1, 1)]
    decoder = _tensors(d, 366, shapes, GREY)
    d.text(366, 14, "decoder")
    d.note(366, 34, "a chunk's logits")
    for output, given in pairwise(decoder):
        d.arrow(given, output)
    encoders = [
        (74, "content", "a chunk", "$z$", CONTENT, 3, 5, 28),
        (220, "motion", "its optical flow", "$w$", MOTION, 2, 4, 14),
    ]
    for x, half, given, symbol, colour, channels, frames, units in encoders:
        d.text(x, 14, f"{half} encoder", colour)
        d.note(x, 34, given)
        shapes = [(n, frames, side, side) for n, side in [(channels, 64), *hidden]]
        boxes = _tensors(d, x, [*shapes, (2 * units, 1, 1, 1)], colour)
        code = d.node(x, 382, symbol, colour, r=17)
        d.note(x - 22, 382, f"{units} units", align="right")
        for a, b in pairwise([*boxes, code]):
            d.arrow(a, b, colour=colour)
        corners = [(x, 418), (378, 418)] if half == "content" else [(354, 382)]
        end = corners[-1][0], decoder[-1].bottom[1] + 2
        d.arrow(code, end, colour=colour, via=corners)
