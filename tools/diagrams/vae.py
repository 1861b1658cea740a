"""The VAE, and the VAE with two codes. Chapter 2."""

from tools.diagrams import CONTENT, INK, LOSS, MOTION, Canvas, drawing


@drawing(
    "Two graphs. In the generative model a solid arrow runs from the hidden code z to the "
    "observed picture x. In the inference model a dashed arrow runs back from x to z.",
    height=200,
)
def vae_graph(d: Canvas) -> None:
    for left, title in ((80, "Generative model"), (300, "Inference model")):
        d.text(left + 30, 16, title, bold=True)
    z, x = d.node(60, 66, "$z$"), d.node(60, 168, "$x$", observed=True)
    d.arrow(z, x, "decoder $p(x \\mid z)$")
    d.note(88, 66, "prior $p(z)$", align="left")
    d.note(88, 168, "a picture", align="left")
    z, x = d.node(280, 66, "$z$"), d.node(280, 168, "$x$", observed=True)
    d.arrow(x, z, "encoder $q(z \\mid x)$", dashed=True)
    d.note(308, 66, "its likely codes", align="left")


@drawing(
    "A batch of frames passes through the encoder to a mean and a log-variance, which give the "
    "KL term. Noise turns them into a code, which the decoder turns into logits. The logits and "
    "the frames give the reconstruction error.",
    height=420,
)
def vae_networks(d: Canvas) -> None:
    x = d.node(170, 26, "$x$", observed=True)
    encoder = d.box(170, 100, "encoder", w=130)
    q = d.box(170, 172, "$\\mu,\\ \\log v$", INK, w=130, fill="paper")
    z = d.box(170, 244, "$z = \\mu + \\sqrt{v}\\,\\epsilon$", INK, w=130, fill="paper")
    decoder = d.box(170, 316, "decoder", w=130)
    error = d.box(170, 392, "error $-\\log p(x \\mid z)$", LOSS)
    rate, noise = d.box(360, 172, "KL term", LOSS), d.node(360, 244, "$\\epsilon$")
    d.note(360, 286, "standard normal,\nwith no parameters")
    d.arrow(x, encoder, shape="(B, 3, 12, 12)", flip=True)
    d.arrow(encoder, q, shape="(B, 8) each", flip=True)
    d.arrow(q, z)
    d.arrow(z, decoder, shape="(B, 8)", flip=True)
    d.arrow(decoder, error, shape="logits (B, 3, 12, 12)", flip=True)
    d.arrow(q, rate, colour=LOSS)
    d.arrow(noise, z)
    d.arrow(x, error, colour=LOSS, via=[(40, 26), (40, 392)])
    d.note(46, 208, "target", LOSS, "left")


@drawing(
    "On the left, one content code points to both pieces of a video, and each piece has a motion "
    "code. On the right, each piece has a content code of its own, and nothing joins the pieces.",
    height=250,
)
def shared_or_private_content(d: Canvas) -> None:
    d.text(110, 14, "What we mean", bold=True)
    d.text(330, 14, "What (2.2) trains", bold=True)
    shared = d.node(110, 58, "$z$", CONTENT)
    for centre in (110, 330):
        for k, side in ((1, -1), (2, 1)):
            at = centre + 48 * side
            z = shared if centre == 110 else d.node(at, 58, f"$z_{k}$", CONTENT)
            x = d.node(at, 130, f"$x_{k}$", observed=True)
            d.arrow(z, x, colour=CONTENT)
            d.arrow(d.node(at, 202, f"$w_{k}$", MOTION), x, colour=MOTION)
    d.note(110, 238, "one content for the video")
    d.note(330, 238, "a content for each piece")
