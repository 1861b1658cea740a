"""Chunks, MTC-VAE's networks, and the extended likelihood. Chapter 3."""

from tools.diagrams import CONTENT, GREY, LOSS, MOTION, Canvas, Shape, around, drawing


@drawing(
    "A video of twelve frames is cut into four chunks of three. Each chunk has a motion code of "
    "its own, and one content code serves them all.",
    height=236,
)
def chunking(d: Canvas) -> None:
    poses = (0, 0.15, 0.3, 0.5, 0.7, 0.9, 1, 0.9, 0.7, 0.5, 0.3, 0.1)
    chunks = []
    for k in range(4):
        x = 58 + 108 * k
        chunks.append(around(*d.strip(x, 124, poses[3 * k : 3 * k + 3], size=31, gap=1)))
        d.text(x - 24, 156, f"$x_{k + 1}$")
        d.arrow(d.node(x, 196, f"$w_{k + 1}$", MOTION, r=18), chunks[k], colour=MOTION)
    z = d.node(220, 24, "$z$", CONTENT)
    d.note(248, 20, "one content", CONTENT, "left")
    for chunk in chunks:
        d.arrow(z, (chunk.x, 104), colour=CONTENT)
    d.note(220, 227, "a motion for each of $K = 4$ chunks of $c = 3$ frames", MOTION)


@drawing(
    "Chunks go to a content encoder, and their frame differences to a motion encoder. The decoder "
    "joins every sampled content with every sampled motion.",
    height=404,
)
def disc_networks(d: Canvas) -> None:
    x = d.box(220, 20, "chunks (B, O, 3, 3, 12, 12)", fill="paper")
    filtered = d.box(325, 86, "frame differences", MOTION, fill="paper")
    decoder = d.box(220, 310, "decoder\nperceptron")
    sides: list[tuple[float, str, str, str, Shape | tuple[float, float]]] = [
        (115, "content", "$z_j$", CONTENT, (115, 38)),
        (325, "motion", "$w_k$", MOTION, filtered),
    ]
    d.arrow((325, 38), filtered)
    for at, half, symbol, colour, before in sides:
        left = at < 220
        encoder = d.box(at, 166, f"{half} encoder\nperceptron", colour)
        code = d.node(at, 246, symbol, colour)
        d.arrow(before, encoder, shape="" if left else "(B, O, 2, 12, 12)")
        d.arrow(encoder, code, "sample", colour, flip=left)
        d.note(at + (-28 if left else 28), 246, "(B, O, 4)", align="right" if left else "left")
        d.arrow(code, decoder, colour=colour)
    d.line((115, 38), (115, x.y), x.left, colour=GREY)
    d.line((325, 38), (325, x.y), x.right, colour=GREY)
    logits = d.box(220, 382, "logits (B, O, O, 3, 3, 12, 12)", fill="paper")
    d.arrow(decoder, logits, "every pair $(j, k)$")


@drawing(
    "A three by three grid of decoded chunks. Each row uses one chunk's content, and each column "
    "one chunk's motion. Every cell is scored against the chunk at the top of its column.",
    height=372,
)
def extended_grid(d: Canvas) -> None:
    poses = ((0, 0.2), (0.45, 0.65), (0.85, 1))
    for k, pose in enumerate(poses):
        x, y = 202 + 92 * k, 166 + 62 * k
        target = around(*d.strip(x, 44, pose, size=32, gap=1, colour=LOSS))
        d.text(x, 12, f"target $x_{k + 1}$", LOSS)
        w = d.node(x, 100, f"$w_{k + 1}$", MOTION, r=17)
        d.arrow(target, w, colour=MOTION, dashed=True)
        d.arrow(w, (x, 138), colour=MOTION)
        chunk = around(*d.strip(38, y, pose, size=32, gap=1))
        d.text(38, y - 28, f"$x_{k + 1}$")
        z = d.node(116, y, f"$z_{k + 1}$", CONTENT, r=17)
        d.arrow(chunk, z, colour=CONTENT, dashed=True)
        d.arrow(z, (158, y), colour=CONTENT)
        for j in range(3):
            colour, fill = (GREY, "shade") if j == k else (LOSS, "tint")
            d.box(x, 166 + 62 * j, f"$\\rho_{{{j + 1},{k + 1}}}$", colour, 82, 52, fill)
    d.note(220, 338, "Grey: the plain likelihood uses only these.")
    d.note(220, 358, "Green: the extended likelihood adds these swaps.", LOSS)
