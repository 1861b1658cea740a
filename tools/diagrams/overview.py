"""The whole idea in one picture, for the front page."""

from tools.diagrams import CONTENT, MOTION, Canvas, around, drawing

WAVE = (0.0, 0.5, 1.0)


@drawing(
    "One encoder reads who is in a source video, and another what happens in a driver video. "
    "A decoder draws the source's character with the driver's movement.",
    height=336,
)
def swap_overview(d: Canvas) -> None:
    decoder = d.box(220, 228, "decoder $p(x \\mid z, w)$")
    halves = [
        (110, "source", 0, (0.1, 0.1, 0.1), "content", "$z$", "who it is", CONTENT),
        (330, "driver", 1, WAVE, "motion", "$w$", "what it does", MOTION),
    ]
    for x, role, who, poses, half, symbol, meaning, colour in halves:
        d.note(x, 12, role)
        video = around(*d.strip(x, 44, poses, who, size=40))
        encoder = d.box(x, 108, f"{half} encoder", colour)
        code = d.node(x, 170, symbol, colour)
        d.note(x + (28 if who else -28), 170, meaning, colour, "left" if who else "right")
        d.arrow(video, encoder)
        d.arrow(encoder, code, colour=colour)
        d.arrow(code, decoder, colour=colour, via=[(x, 228)])
    swap = around(*d.strip(220, 302, WAVE, who=0, size=40))
    d.arrow(decoder, swap, shape="(T, 3, H, W)", flip=True)
    d.brace(swap, label="the swap", side="right")
