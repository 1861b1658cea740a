"""Normalising flows: chapter 6."""

from tools.diagrams import CONTENT, GREY, LOSS, MOTION, SMALL, Canvas, drawing


@drawing(
    "A VAE has an encoder that guesses a small code, and a separate decoder that gives back "
    "roughly the input. A flow is one map, run forwards to a code of the input's size and "
    "backwards to exactly the input.",
    height=226,
)
def vae_and_flow(d: Canvas) -> None:
    rows = [
        (58, "A VAE: two networks", "encoder", "decoder", "$\\approx x$", 14, "small, and sampled"),
        (170, "A flow: one map", "$F$", "$F^{-1}$", "$x$", 22, "as large as $x$, and computed"),
    ]
    for y, title, there, back, result, radius, remark in rows:
        d.text(8, y - 42, title, align="left", bold=True)
        chain = [
            d.node(30, y, "$x$", observed=True, r=22),
            d.box(123, y, there, w=78),
            d.node(220, y, "$w$", MOTION, r=radius),
            d.box(317, y, back, w=78),
            d.node(410, y, result, r=22),
        ]
        for i in range(4):
            d.arrow(chain[i], chain[i + 1])
        d.note(220, y + 36, remark, MOTION)


@drawing(
    "A small square of x with nine points is mapped to a parallelogram of twice the area, which "
    "holds the same nine points half as densely.",
    height=196,
)
def change_of_variables(d: Canvas) -> None:
    patches = [((48, 120), (60, 0), (0, -60)), ((258, 128), (100, -10), (50, -77))]
    for (x, y), (ax, ay), (bx, by) in patches:
        d.path(f"M{x},{y}l{ax},{ay}l{bx},{by}l{-ax},{-ay}Z", MOTION if ay else GREY, "tint")
        for i in (0.2, 0.5, 0.8):
            for j in (0.2, 0.5, 0.8):
                d.path(f"M{x + i * ax + j * bx:g},{y + i * ay + j * by:g}h0.1", weight=5)
    d.text(78, 16, "around $x$")
    d.text(333, 16, "around $w = F(x)$", MOTION)
    d.arrow((130, 90), (250, 90), "$F$")
    d.text(78, 164, "volume $V$\ndensity $p(x)$", size=SMALL)
    d.text(333, 164, "volume $|\\det J|\\, V$\ndensity $p(w)$", size=SMALL)
    d.note(190, 120, "the same\nprobability")


@drawing(
    "A coupling layer. The first half of x passes unchanged, and also feeds a network. The "
    "network's shift is subtracted from the second half, which is then divided by its scale. "
    "Going backwards, the same network reads the same half, and the two steps are undone.",
    height=330,
    values=["forwards", "backwards"],
)
def coupling_layer(d: Canvas, direction: str) -> None:
    backwards = direction == "backwards"
    xs = d.node(60, 30, "$x_a$", observed=True), d.node(350, 30, "$x_b$", observed=True)
    ws = d.node(60, 296, "$w_a$", MOTION), d.node(350, 296, "$w_b$", MOTION)
    shift = d.box(350, 118, "add $m$" if backwards else "subtract $m$", w=132)
    scale = d.box(350, 208, ("multiply" if backwards else "divide") + " by $e^\\ell$", w=132)
    network = d.box(180, 163, "any\nnetwork", LOSS, h=110)
    d.text(205, 30, "backwards: $F^{-1}$" if backwards else "forwards: $F$", bold=True)
    half = "(B, D/2)"
    legs = [(xs[1], shift, half), (shift, scale, ""), (scale, ws[1], half)]
    for a, b, shape in [(xs[0], ws[0], ""), *legs]:
        d.arrow(*((b, a) if backwards else (a, b)), shape=shape, flip=True)
    d.note(52, 163, "copy", align="right")
    d.arrow((60, 163), network)
    d.arrow((network.right[0] + 2, 118), shift, "$m$", LOSS)
    d.arrow((network.right[0] + 2, 208), scale, "$\\ell$", LOSS)
    context = d.node(180, 270, "$z$", CONTENT, r=17, dashed=True)
    d.arrow(context, network, colour=CONTENT, dashed=True)
    d.note(180, 304, "a context, if any", CONTENT)


@drawing(
    "An autoregressive layer. Each w is computed from its own frame and from a prediction made "
    "with the frame before. The first frame has no frame before it.",
    height=190,
)
def autoregressive_layer(d: Canvas) -> None:
    before = None
    for t in range(1, 5):
        x = d.node(100 * t, 30, f"$x_{t}$", observed=True)
        layer = d.box(100 * t, 96, "compare", w=70, size=SMALL)
        d.arrow(x, layer)
        d.arrow(layer, d.node(100 * t, 162, f"$w_{t}$", MOTION), colour=MOTION)
        if before:
            d.arrow(before, layer, colour=LOSS)
        before = x
    d.note(4, 30, "frames", align="left")
    d.note(4, 96, "predict", LOSS, "left")
    d.note(4, 162, "errors", MOTION, "left")
