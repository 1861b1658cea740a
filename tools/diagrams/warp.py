"""Chapter 17: fetching pixels, the warp's training step, relative motion, and lips that part."""

from tools.diagrams import CONTENT, GREY, INK, LOSS, MOTION, Canvas, Shape, drawing


def _face(
    d: Canvas, x: float, y: float, who: int = 0, gape: float = 0, colour: str = GREY
) -> Shape:
    """A frame with a round face (0) or a square one (1), whose mouth is open by ``gape``."""
    frame, ink = d.box(x, y, "", colour, 52, 52, "paper"), (CONTENT, LOSS)[who]
    oval = f"M{x - 18},{y}a18,21 0 1 0 36,0a18,21 0 1 0 -36,0"
    d.path(f"M{x - 19},{y - 19}h38v38h-38Z" if who else oval, ink, "tint")
    for side in (-7, 7):
        d.line((x + side, y - 8), (x + side, y - 6), colour=INK, weight=3)
    high = 0.1 + 5.5 * gape
    d.path(f"M{x - 7},{y + 9}a7,{high:g} 0 1 0 14,0a7,{high:g} 0 1 0 -14,0", INK, "solid")
    return frame


@drawing(
    "A row of six source pixels above a row of six result pixels. The first three results fetch "
    "the pixel above them. The last three fetch from one place to the left, so the bright pixel "
    "moves right, and its dark neighbour is used twice.",
    height=230,
)
def pulling_pixels(d: Canvas) -> None:
    values, flow = (1, 1, 2, 9, 5, 3), (0, 0, 0, -1, -1, -1)
    for y, name, colour in ((20, "place $r$", GREY), (56, "source $z$", CONTENT)):
        d.text(8, y, name, colour, align="left")
    for y, name, colour in ((160, "result", INK), (202, "flow $u$", MOTION)):
        d.text(8, y, name, colour, align="left")

    def pixel(r: int, y: float, value: int, colour: str) -> Shape:
        return d.box(122 + 56 * r, y, str(value), colour, 48, 36, "shade" if value == 9 else "")

    source = [pixel(r, 56, value, CONTENT) for r, value in enumerate(values)]
    for r, u in enumerate(flow):
        result = pixel(r, 160, values[r + u], GREY)
        d.arrow(result.top, source[r + u].at(-0.4 * u, 1.1), colour=MOTION)
        d.note(result.x, 20, str(r))
        d.text(result.x, 202, f"${u}$", MOTION)


@drawing(
    "The warp. An encoder compares a driver's frame with its reference frame, which gives the "
    "motion code. A network reads the source, and the code turns what it read into maps of flow, "
    "gain and paint. The source's own pixels go around the networks, and are moved by those maps.",
    height=400,
)
def warp_step(d: Canvas) -> None:
    for x, name in ((70, "source $z$"), (270, "reference"), (370, "frame $t$")):
        d.note(x, 12, name, CONTENT if x < 100 else MOTION)
    source = _face(d, 70, 52, colour=CONTENT)
    then, now = _face(d, 270, 52, 1, colour=MOTION), _face(d, 370, 52, 1, 1, MOTION)
    encoder = d.box(320, 130, "what changed?", MOTION, size=14)
    for frame in (then, now):
        d.arrow(frame, encoder, colour=MOTION)
    reader = d.box(160, 130, "what is where?", CONTENT, size=14)
    d.arrow(source, reader, colour=CONTENT, via=[(160, 52)])
    w = d.node(320, 222, "$w_t$", MOTION)
    d.arrow(encoder, w, "(4)", MOTION)
    mix = d.box(160, 222, "mix", w=70)
    d.arrow(reader, mix, "(4, 6, 16, 16)", CONTENT)
    d.arrow(w, mix, colour=MOTION)
    draw = d.box(160, 340, "pull, dim\nand paint", size=14)
    d.arrow(mix, draw, "flow, gain, paint\n(6, 16, 16)")
    d.arrow(source, draw, colour=CONTENT, via=[(70, 340)])
    d.note(64, 222, "every\npixel", CONTENT, "right")
    d.note(320, 382, "the swap")
    d.arrow(draw, _face(d, 320, 340, gape=1), shape="(3, S, S)")


@drawing(
    "Two rows of a reference, a driver's frame, a source and a result. With a shut reference and "
    "an open frame, the source's mouth opens. With an open reference and the same frame nothing "
    "has changed, so the source's mouth stays shut.",
    height=220,
)
def relative_motion(d: Canvas) -> None:
    for x, name in ((44, "frame $t$"), (140, "reference"), (290, "source"), (396, "result")):
        d.note(x, 14, name)
    for y, gape, verdict in ((56, 0, "“open the mouth”"), (156, 1, "“change nothing”")):
        _face(d, 44, y, 1, 1, MOTION)
        d.text(92, y, "$-$")
        d.arrow(
            _face(d, 140, y, 1, gape, MOTION),
            source := _face(d, 290, y, colour=CONTENT),
            "$w_t = 0$" if gape else "$w_t$",
            MOTION,
        )
        d.arrow(source, _face(d, 396, y, gape=1 - gape))
        d.note(215, y + 40, verdict, MOTION)


@drawing(
    "One column of a shut mouth, between two results in which its jaw has dropped by two pixels. "
    "With one smooth flow, the two new pixels fetch from the lips, which grow thick. With two "
    "flows they fetch nothing, and are a gap to paint.",
    height=280,
)
def parting_lips(d: Canvas) -> None:
    def column(x: float, title: str, names: tuple[str, ...]) -> list[Shape]:
        d.note(x, 14, title)
        looks = {"skin": (GREY, ""), "lip": (LOSS, "tint"), "gap": (INK, "shade")}
        return [
            d.box(x, 52 + 40 * y, name, looks[name][0], 64, 32, looks[name][1], size=14)
            for y, name in enumerate(names)
        ]

    source = column(220, "source", ("skin", "lip", "lip", "skin", "skin", "skin"))
    one = column(56, "one flow", ("skin", "lip", "lip", "lip", "lip", "skin"))
    two = column(384, "two flows", ("skin", "lip", "gap", "gap", "lip", "skin"))
    for result, y in zip(one, (0, 1, 4 / 3, 5 / 3, 2, 3), strict=True):
        d.arrow(result.right, (source[0].left[0] - 4, 52 + 40 * y), colour=MOTION)
    for y, fetched in ((0, 0), (1, 1), (4, 2), (5, 3)):
        d.arrow(two[y].left, source[fetched].at(1.1, 0), colour=MOTION)
    d.line((188, 112), (278, 112), colour=INK, dashed=True)
    d.text(288, 112, "$\\ell$")
    d.text(304, 71, "$u_1$", MOTION)
    d.text(284, 216, "$u_2$", MOTION)
