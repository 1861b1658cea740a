"""The diagrams of chapters 8 and 18, and of the appendix."""

from itertools import pairwise

from tools.diagrams import CONTENT, GREY, INK, LOSS, MOTION, PINK, SMALL, Canvas, drawing


@drawing(
    "The shuffle favours an invariant content code. By proposition 3 the loss makes it complete, "
    "and the motion code independent. From those, proposition 1 finds the static factors and "
    "proposition 2 the noise.",
    height=270,
)
def proof_plan(d: Canvas) -> None:
    loss = d.box(220, 24, "minimise the loss $\\mathcal{J}$", LOSS)
    invariant = d.box(62, 124, "$z$ is\ninvariant", CONTENT, w=100)
    complete = d.box(180, 124, "$z$ is\ncomplete", CONTENT, w=100)
    independent = d.box(352, 124, "$w$ is independent\nof $z$", MOTION, w=150)
    d.arrow(loss, invariant.top, colour=GREY, dashed=True)
    d.note(68, 62, "the shuffle")
    for goal in (complete, independent):
        d.arrow(loss, goal.top, colour=LOSS)
    d.note(246, 86, "proposition 3", LOSS)
    content = d.box(121, 236, "$z$ is the content $s$,\nrelabelled", CONTENT)
    motion = d.box(352, 236, "$w$ holds the\nnoise $\\varepsilon$", MOTION, w=150)
    for premise, side in ((invariant, -0.7), (complete, 0.7)):
        d.arrow(premise.bottom, content.at(side, -1), colour=CONTENT)
    d.note(121, 180, "proposition 1", CONTENT)
    d.arrow(independent, motion, "proposition 2", MOTION, flip=True)
    d.arrow(content, motion, colour=MOTION)


@drawing(
    "Two overlapping bars stand for the entropies of a and b. Their overlap is the mutual "
    "information, and what sticks out on each side is a conditional entropy.",
    height=170,
)
def information_bars(d: Canvas) -> None:
    d.box(150, 24, "$H(a)$", GREY, w=260, h=30)
    d.box(290, 60, "$H(b)$", GREY, w=260, h=30)
    parts = [
        (90, 138, "$H(a \\mid b)$", GREY, "still unknown\nabout $a$, given $b$"),
        (220, 118, "$I(a; b)$", LOSS, "what each tells\nabout the other"),
        (350, 138, "$H(b \\mid a)$", GREY, "still unknown\nabout $b$, given $a$"),
    ]
    for x, width, symbol, colour, meaning in parts:
        d.box(x, 104, symbol, colour, w=width, h=30)
        d.note(x, 144, meaning, colour)
    for x, top in ((160, 77), (280, 77)):
        d.line((x, top), (x, 88), dashed=True, weight=1)


def _clip(d: Canvas, x: float, y: float, large: bool, start: int, end: int) -> None:
    """A clip of chapter 8's example: a disc that moves between two places, from -2 to 2."""
    radius, place = (22 if large else 8), 14
    d.line((x - 36, y + 24), (x + 36, y + 24), weight=0.8)
    for wall in (x - 37, x + 37):
        d.line((wall, y - 24), (wall, y + 24), colour=INK, weight=2.5)
    d.node(x + place * start, y, colour=GREY, r=radius, dashed=True)
    d.node(x + place * end, y, colour=CONTENT, r=radius, observed=True)
    d.arrow((x + place * start, y), (x + place * end, y), colour=MOTION)


@drawing(
    "Eight clips in two rows, for a small and a large disc. In each row the disc moves from the "
    "middle to the left wall, back from it, to the right wall, or back from it.",
    height=204,
)
def eight_clips(d: Canvas) -> None:
    moves = {"left,\noutwards": (0, -1), "left,\ninwards": (-1, 0)}
    moves |= {"right,\noutwards": (0, 1), "right,\ninwards": (1, 0)}
    for i, (noise, (start, end)) in enumerate(moves.items()):
        x = 116 + 92 * i
        d.note(x, 26, noise, MOTION)
        _clip(d, x, 88, False, 2 * start, 2 * end)
        _clip(d, x, 164, True, start, end)
    d.note(34, 26, "noise $\\varepsilon$", MOTION)
    d.note(34, 88, "small,\n$s = 0$", CONTENT)
    d.note(34, 164, "large,\n$s = 1$", CONTENT)


@drawing(
    "Three frames of the small disc are joined in a chain, and so are three of the large one. A "
    "good code is the same along each chain and differs between them. One bad code changes along "
    "a chain, and another is the same on both.",
    height=220,
)
def six_frames(d: Canvas) -> None:
    encoders = {"invariant and\ncomplete": "000111", "not invariant": "002111"}
    encoders["not complete"] = "000000"
    places = {"small": (130, 182, 234), "large": (300, 356, 412)}
    for i, (name, codes) in enumerate(encoders.items()):
        y = 78 + 56 * i
        d.note(4, y, name, INK, "left")
        for xs, radius, labels in zip(
            places.values(), (12, 20), (codes[:3], codes[3:]), strict=True
        ):
            d.line((xs[0], y), (xs[2], y), colour=MOTION, weight=2)
            for x, code in zip(xs, labels, strict=True):
                d.node(x, y, code, (CONTENT, LOSS, PINK)[int(code)], observed=True, r=radius)
    for size, xs in places.items():
        d.text(xs[1], 14, f"{size} disc")
        for x, pose in zip(xs, ("left", "middle", "right"), strict=True):
            d.note(x, 40, pose)


@drawing(
    "The source is a large disc, and the driver a small one that moves to the right wall. With the "
    "path as its motion code, the swap goes through that wall. With the noise, it stops at the "
    "wall. With the mirrored noise, it goes to the left wall.",
    height=236,
)
def three_swaps(d: Canvas) -> None:
    d.text(147, 14, "source")
    _clip(d, 147, 56, True, -1, 0)
    d.text(293, 14, "driver")
    _clip(d, 293, 56, False, 0, 2)
    swaps = [
        ("path", 2, "impossible"),
        ("noise", 1, "follows the driver"),
        ("mirrored", -1, "goes the other way"),
    ]
    for i, (code, end, verdict) in enumerate(swaps):
        x = 74 + 146 * i
        d.text(x, 128, f"$w$ = {code}", MOTION)
        _clip(d, x, 170, True, 0, end)
        d.note(x, 216, verdict, INK)


@drawing(
    "With the static factors fixed, the noise, the poses, the frames and the motion code are "
    "joined by three steps, each of which can be undone.",
    height=222,
)
def noise_chain(d: Canvas) -> None:
    noise, poses = d.node(36, 116, "$\\varepsilon$", MOTION), d.node(158, 116, "$d$", MOTION)
    frames, motion = d.node(280, 116, "$x$", observed=True), d.node(402, 116, "$w$", MOTION)
    steps = [("$h$", "recoverable\nnoise"), ("$g$", "visible\nfactors"), ("$F$", "a flow")]
    for (a, b), (name, reason) in zip(pairwise([noise, poses, frames, motion]), steps, strict=True):
        d.arrow(a, b, name, shape=reason, both=True)
    static, content = d.node(158, 28, "$s$", CONTENT), d.node(341, 28, "$z$", CONTENT)
    d.arrow(static, content, "$\\phi$", CONTENT)
    for start, x in ((static, 103), (static, 213), (content, 341)):
        d.arrow(start, (x, 90), colour=CONTENT)
    d.note(70, 28, "held fixed", CONTENT)
    d.arrow(noise, motion, colour=MOTION, via=[(36, 180), (402, 180)])
    d.text(220, 200, "$w = \\psi(s, \\varepsilon)$, one-to-one in $\\varepsilon$", MOTION)


@drawing(
    "The likelihood term splits into the data's entropy, the information in the shuffled codes, "
    "the dependence of the codes and a prior's error. The KL term splits into information and a "
    "prior's error.",
    height=306,
)
def loss_terms(d: Canvas) -> None:
    likelihood = d.box(58, 102, "$\\alpha$ times\nlikelihood\nterm", LOSS, w=96)
    rate = d.box(58, 252, "$\\beta$ times\nKL term", LOSS, w=96)
    terms = [
        (likelihood, "$H(x)$", GREY, "is a constant"),
        (likelihood, "$-I(x; \\tilde{z})$", CONTENT, "fills $z$"),
        (likelihood, "$I(w; \\tilde{z})$", MOTION, "keeps $z$ out of $w$"),
        (likelihood, "$\\mathrm{KL}(q(w) \\, \\| \\, p(w))$", GREY, "fits the prior of $w$"),
        (rate, "$I(x; z)$", CONTENT, "empties $z$"),
        (rate, "$\\mathrm{KL}(q(z) \\, \\| \\, p(z))$", GREY, "fits the prior of $z$"),
    ]
    for i, (parent, symbol, colour, job) in enumerate(terms):
        y = 30 + 48 * i + 6 * (parent is rate)
        term = d.box(226, y, symbol, colour, w=156, h=34)
        d.arrow(parent.right, term.left, colour=GREY)
        d.note(314, y, job, colour, "left")


@drawing(
    "In the paper's model one content generates both chunks. In the model that the piecewise "
    "ELBO bounds, each chunk has a content of its own.",
    height=216,
)
def shared_or_private(d: Canvas) -> None:
    for centre, title in ((105, "the paper's model"), (335, "what is bounded")):
        d.text(centre, 14, title)
        shared = d.node(centre, 54, "$z$", CONTENT) if centre < 220 else None
        for k, x in enumerate((centre - 46, centre + 46), 1):
            chunk = d.node(x, 122, f"$x_{k}$", observed=True)
            d.arrow(shared or d.node(x, 54, f"$z_{k}$", CONTENT), chunk, colour=CONTENT)
            d.arrow(d.node(x, 190, f"$w_{k}$", MOTION), chunk, colour=MOTION)
    d.line((220, 8), (220, 208), dashed=True, weight=1)


@drawing(
    "Two frames show the symbols 3 and 9. The decoder receives both codes in a random order, "
    "while the KL term sees only their mean, 6.",
    height=214,
)
def uncounted_codes(d: Canvas) -> None:
    frames = d.cells(220, 24, [["3", "9"]])[0]
    codes = d.cells(220, 88, [["3", "9"]], CONTENT)[0]
    for frame, code in zip(frames, codes, strict=True):
        d.arrow(frame, code)
    d.note(172, 24, "frames $x$", align="right")
    d.note(190, 56, "copy", align="right")
    decoder = d.box(100, 158, "(3, 9) or (9, 3)", CONTENT)
    mean = d.box(340, 158, "6", CONTENT, w=40)
    d.arrow(codes[0], decoder, "shuffle", CONTENT, via=[(100, 88)], flip=True)
    d.arrow(codes[1], mean, "product", CONTENT, via=[(340, 88)], flip=True)
    d.text(100, 194, "the decoder gets this", LOSS, SMALL)
    d.text(340, 194, "the KL term counts this", LOSS, SMALL)


@drawing(
    "Encoders give a content code and a motion code. A denoiser reads both, and is applied again "
    "and again to turn noise into a frame.",
    height=250,
)
def diffusion_decoder(d: Canvas) -> None:
    denoiser = d.box(220, 160, "denoiser\n$D(y, \\sigma, z, w)$", LOSS)
    halves = [(150, -1, "source", "$z$", CONTENT, 0, 0.1), (290, 1, "driver", "$w$", MOTION, 1, 1)]
    for x, side, role, symbol, colour, who, pose in halves:
        frame, code = d.frame(x + 104 * side, 56, who, pose, 44), d.node(x, 56, symbol, colour)
        d.note(frame.x, 20, role)
        d.arrow(frame, code, "encode", colour)
        d.arrow(code, denoiser, colour=colour)
    d.arrow(d.box(46, 160, "noise", dashed=True), denoiser, "$y$", shape="(3, H, W)")
    d.arrow(denoiser, d.frame(394, 160, 0, 1, 44), shape="(3, H, W)")
    start, end = denoiser.at(0.6, 1), denoiser.at(-0.6, 1)
    d.arrow(start, end, colour=LOSS, via=[(start[0], 214), (end[0], 214)])
    d.note(220, 232, "repeat, with less noise each time", LOSS)
