"""The shuffle-conditioned flow: chapters 7 and 9."""

from tools.diagrams import CONTENT, GREY, LOSS, MOTION, Canvas, around, drawing

POSES = (0.0, 0.35, 0.7, 1.0)


@drawing(
    "The causal graph. The static factors s and each frame's noise have no causes. Each dynamic "
    "state d is caused by s, by its noise and by the state before. Each frame is caused by s and "
    "by its state.",
    height=288,
)
def causal_graph(d: Canvas) -> None:
    static = d.node(34, 170, "$s$", CONTENT)
    d.note(34, 208, "static\nfactors", CONTENT)
    before = None
    for t, x in enumerate((140, 230, 320), 1):
        noise = d.node(x, 26, f"$\\varepsilon_{t}$", MOTION)
        state = d.node(x, 104, f"$d_{t}$", MOTION)
        frame = d.node(x, 250, f"$x_{t}$", observed=True)
        d.arrow(noise, state, colour=MOTION)
        d.arrow(state, frame)
        d.arrow(static, state, colour=CONTENT, bend=-7 * (t - 1))
        d.arrow(static, frame, colour=CONTENT, bend=8 * (t - 1))
        if before:
            d.arrow(before, state, colour=MOTION)
        before = state
    d.note(354, 26, "exogenous\nnoise", MOTION, "left")
    d.note(354, 104, "dynamic\nfactors", MOTION, "left")
    d.note(354, 250, "frames", align="left")


@drawing(
    "Two graphical models. In generation, the content z and the motion codes w make each frame, "
    "together with the frame before. In inference, every frame votes on z, and each w is then "
    "computed from z and the frames up to its own.",
    height=450,
)
def flow_graphical_models(d: Canvas) -> None:
    for top, title in ((0, "Generation"), (232, "Inference")):
        inferring = bool(top)
        d.text(8, top + 14, title, align="left", bold=True)
        z = d.node(50, top + 122, "$z$", CONTENT)
        xs = [d.node(80 + 100 * t, top + 190, f"$x_{t}$", observed=True) for t in (1, 2, 3)]
        ws = [d.node(80 + 100 * t, top + 54, f"$w_{t}$", MOTION) for t in (1, 2, 3)]
        for t, (x, w) in enumerate(zip(xs, ws, strict=True)):
            if inferring:
                d.arrow(x, z, colour=CONTENT, bend=-7 * t, dashed=True)
                d.arrow(z, w, colour=CONTENT, bend=-7 * t)
                d.arrow(x, w)
            else:
                d.arrow(z, x, colour=CONTENT, bend=7 * t)
                d.arrow(w, x, colour=MOTION)
            if t:
                d.arrow(xs[t - 1], w if inferring else x)
            if t and not inferring:
                d.arrow(ws[t - 1], w, colour=MOTION, dashed=True)
        rule = "$w = F(x; z)$" if inferring else "$x = F^{-1}(w; z)$"
        d.text(432, top + 14, rule, align="right")
        d.note(50, top + 84, "$q(z \\mid x)$" if inferring else "$p(z)$", CONTENT)
    d.note(8, 428, "dashed: sampled\nsolid: computed", align="left")
    d.line((8, 224), (432, 224), weight=0.8)


@drawing(
    "Three frames of a figure that lifts its arms each give a code. Their product shows every "
    "frame the average pose. In order, each code shows its own frame's pose. Shuffled, each shows "
    "another frame's pose. All three show the right figure.",
    height=350,
)
def three_contexts(d: Canvas) -> None:
    poses = (0.0, 0.5, 1.0)
    ways = [  # the frame whose pose each code shows; the middle frame has the average pose
        ("product $z$", (1, 1, 1), "the average pose"),
        ("ordered $Z$", (0, 1, 2), "the right pose"),
        ("shuffled $\\tilde z$", (1, 2, 0), "a random pose"),
    ]
    for i, (title, givers, verdict) in enumerate(ways):
        centre = 72 + 148 * i
        places = [centre + 44 * t for t in (-1, 0, 1)]
        d.text(centre, 14, title)
        codes = [d.node(x, 124, f"$z_{t}$", CONTENT, r=15) for t, x in enumerate(places, 1)]
        product = d.node(centre, 196, "$z$", CONTENT, r=15) if i == 0 else None
        for t, (x, giver) in enumerate(zip(places, givers, strict=True)):
            d.arrow(d.frame(x, 56, 0, poses[t], 40), codes[t], colour=CONTENT)
            dealt = product or d.node(x, 196, f"$z_{giver + 1}$", CONTENT, r=15)
            d.arrow(codes[t if product else giver], dealt, colour=CONTENT)
            d.arrow(dealt, d.frame(x, 268, 0, poses[giver], 40, CONTENT).top, colour=CONTENT)
        d.note(centre, 310, "the right figure,", CONTENT)
        d.note(centre, 330, verdict, MOTION)
    for x in (146, 294):
        d.line((x, 6), (x, 342), dashed=True, weight=1)


@drawing(
    "The training pipeline. A frozen encoder turns frames into features. A content encoder gives "
    "a Gaussian for each frame. Their product enters the KL term. Their samples are shuffled and "
    "condition the flow, which turns the features into motion codes for the likelihood term.",
    height=452,
)
def flow_pipeline(d: Canvas) -> None:
    video = around(*d.strip(80, 22, POSES[:3], size=36))
    encoder = d.box(80, 94, "frame encoder")
    x = d.node(80, 164, "$x$", observed=True)
    content = d.box(300, 164, "content encoder\n$q(z \\mid x_t)$", CONTENT)
    dealt = d.box(236, 256, "sample,\nshuffle", CONTENT)
    product = d.box(372, 256, "product\n$q(z \\mid x)$", CONTENT)
    flow = d.box(80, 330, "flow $F(x; \\tilde z)$", MOTION)
    likelihood = d.box(110, 420, "$-\\alpha\\,(\\log p(w) + \\log |\\det J|)$", LOSS)
    kl = d.box(372, 420, "$\\beta\\, \\mathrm{KL}_z$", LOSS)
    d.arrow(video, encoder, shape="(B, T, 3, 64, 64)", flip=True)
    d.arrow(encoder, x, "add noise")
    d.arrow(x, content, shape="(B, T, 32)", flip=True)
    d.arrow(x, flow, shape="(B, T, 32)")
    d.arrow(content, dealt, colour=CONTENT)
    d.arrow(content, product, colour=CONTENT)
    d.note(302, 222, "(B, T, 16)")
    d.arrow(dealt.bottom, flow, "$\\tilde z$", CONTENT, via=[(236, 330)], shape="(B, T, 16)")
    d.arrow(product, kl, "$z$", CONTENT, shape="(B, 1, 16)")
    d.arrow(flow, (80, likelihood.top[1] - 2), "$w$", MOTION, shape="(B, T, 32)")
    d.text(282, 420, "+", LOSS, 22)
    d.note(150, 94, "trained first, then frozen", align="left")


@drawing(
    "Two stages of training. First an autoencoder learns to rebuild single frames from noisy "
    "features. Then the features of whole clips are stored, and the content encoder, the flow and "
    "the priors are fitted to them.",
    height=300,
)
def flow_stages(d: Canvas) -> None:
    d.text(8, 14, "Stage 1: single frames", align="left", bold=True)
    first = [
        d.frame(28, 68, pose=0.7, size=40),
        d.box(118, 68, "encoder"),
        d.node(218, 68, "$x_t$"),
        d.box(318, 68, "decoder"),
        d.frame(410, 68, pose=0.7, size=40),
    ]
    for i in range(4):
        d.arrow(first[i], first[i + 1])
    for x, words in ((38, "(3, 64, 64)"), (218, "(32), plus noise")):
        d.note(x, 104, words)
    d.note(432, 104, "pixel loss", LOSS, "right")

    d.text(8, 150, "Stage 2: whole clips, no pixels", align="left", bold=True)
    stored = d.box(52, 224, "stored\nfeatures", GREY, dashed=True)
    content = d.box(236, 192, "content encoder", CONTENT)
    flow = d.box(236, 262, "flow", MOTION, w=126)
    d.note(52, 264, "(20, 32)")
    d.arrow(stored, content.left)
    d.arrow(stored, flow.left)
    d.arrow(content, flow, "$\\tilde z$", CONTENT, shape="(20, 16)")
    d.arrow(content, d.box(404, 192, "$p(z)$", CONTENT, w=58), "$z$", CONTENT, shape="(16)")
    d.arrow(flow, d.box(404, 262, "$p(w)$", MOTION, w=58), "$w$", MOTION, shape="(20, 32)")


@drawing(
    "A swap with the flow. The driver's features go forwards through the flow under the driver's "
    "own content, which gives the motion code. That goes backwards through the flow under the "
    "source's content, and the result is decoded to frames.",
    height=392,
)
def flow_swap(d: Canvas) -> None:
    d.note(80, 10, "driver")
    d.note(370, 10, "source")
    driver = around(*d.strip(80, 40, POSES[1:], who=1))
    source = around(*d.strip(370, 40, (0.1, 0.1, 0.1)))
    x, other = d.node(80, 122, "$x$", observed=True), d.node(370, 122, "$x'$", observed=True)
    z, new = d.node(220, 122, "$z$", CONTENT), d.node(370, 272, "$z'$", CONTENT)
    forwards = d.box(80, 196, "$F(x; z)$", MOTION, w=104)
    backwards = d.box(80, 272, "$F^{-1}(w; z')$", MOTION, w=104)
    swap = around(*d.strip(80, 364, POSES[1:]))
    d.arrow(driver, x, "encode", shape="(20, 32)")
    d.arrow(source, other, "encode", flip=True)
    d.arrow(x, z, "product", CONTENT, shape="(16)")
    d.arrow(other, new, "product", CONTENT, shape="(16)", flip=True)
    d.arrow(x, forwards)
    d.arrow(z, forwards, colour=CONTENT, via=[(220, 196)])
    d.note(182, 211, "content out", CONTENT)
    d.arrow(forwards, backwards, "$w$", MOTION, shape="(20, 32)")
    d.arrow(new, backwards, "new content in", CONTENT, flip=True)
    d.arrow(backwards, swap, "decode", shape="(20, 32)")
    d.brace(swap, label="the swap", side="right")
