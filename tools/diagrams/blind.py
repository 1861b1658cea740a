"""The Blind Reenactment Loss. Chapter 4."""

from tools.diagrams import CONTENT, GREY, LOSS, MOTION, Canvas, around, drawing


@drawing(
    "Two chunks of a source give two content codes. Each is decoded with the same motion code, "
    "from a chunk of a driver. The loss compares the two swaps with each other.",
    height=350,
)
def blind_two_paths(d: Canvas) -> None:
    wave = (0.8, 1)
    d.note(220, 12, "driver, chunk $l$")
    w = d.node(220, 116, "$w_l$", MOTION)
    d.arrow(around(*d.strip(220, 46, wave, who=1, size=40)), w, colour=MOTION, dashed=True)
    loss = d.box(220, 272, "equal?", LOSS)
    d.note(220, 304, "symmetric KL", LOSS)
    for x, index, poses in ((70, "i", (0, 0.1)), (370, "j", (0.4, 0.5))):
        d.note(x, 12, f"source, chunk ${index}$")
        z = d.node(x, 116, f"$z_{index}$", CONTENT)
        d.arrow(around(*d.strip(x, 46, poses, size=40)), z, colour=CONTENT, dashed=True)
        decoder = d.box(x, 192, "decoder")
        swap = around(*d.strip(x, 272, wave, size=40))
        d.arrow(z, decoder, colour=CONTENT)
        d.arrow(w, decoder, colour=MOTION)
        d.arrow(decoder, swap)
        d.arrow(swap, loss, colour=LOSS)
        d.text(x, 310, f"$P_{{{index},l}}$")
    d.note(220, 338, "Neither path has a target.")


@drawing(
    "A table of three videos' contents against their motions. The diagonal feeds the extended "
    "likelihood. The cells that pair each motion with the previous video's content feed the BRL.",
    height=270,
)
def blind_partners(d: Canvas) -> None:
    def cell(source: int, driver: int) -> tuple[str, str]:
        if source == driver:
            return "$\\mathcal{L}_r$\nhas a target", GREY
        return ("$\\mathcal{L}_b$\nhas none", LOSS) if source == (driver - 1) % 3 else ("", GREY)

    for i in range(3):
        x, y = 166 + 106 * i, 112 + 60 * i
        d.frame(x, 52, i, 0.9, colour=MOTION)
        d.frame(84, y, i, 0.1, colour=CONTENT)
        for j in range(3):
            text, colour = cell(j, i)
            d.box(x, 112 + 60 * j, text, colour, 100, 54, "tint" if text else "", not text, 14)
    d.text(272, 16, "motions from", MOTION)
    d.note(30, 172, "contents\nfrom", CONTENT)
