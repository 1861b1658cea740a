"""An experiment, and the runs that are written out by name. ``tables`` lists every run."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mtclib.checks import resolve
from mtclib.model import Model
from mtclib.runs.recipe import class_of

RECORDS = Path(__file__).parent / "records"
TITLES = {
    "mtcvae": "MTC-VAE",
    "shuffleflow": "flow",
    "dsvae": "DSVAE",
    "cdsvae": "C-DSVAE",
    "spyl": "SPYL",
    "svglp": "SVG-LP",
    "tcvae": "β-TCVAE",
}


@dataclass(frozen=True)
class Experiment:
    """One run. Without ``steps`` it has the preset's length.

    ``autoencoder`` names a shipped flow, whose autoencoder replaces the first stage of training.
    ``init`` names a shipped model to start from. ``protocol`` says how it is scored.
    """

    data: str
    settings: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    seed: int = 0
    pairs: int = 500
    model: str | type[Model] = "mtcvae"
    autoencoder: str | None = None
    init: str | None = None
    preset: str = "small"
    protocol: str = "swaps"
    features: str = "judge"


def model_class(model: str | type[Model]) -> type[Model]:
    """One of our models by its name, or a reader's by ``module:Name``."""
    return class_of(resolve(model) if isinstance(model, str) else model)


def _short(data: str = "puppets", seed: int = 0, steps: int = 600, **settings: Any) -> Experiment:
    return Experiment(data, settings, steps, seed, pairs=200)


def _flow(data: str = "c-dsprites", seed: int = 0, **settings: Any) -> Experiment:
    settings |= {"data.clips": 5000} if data == "c-dsprites" else {}
    return Experiment(data, settings, 3000, seed, 200, "shuffleflow", f"shuffleflow-{data}")


def _few(model: str, clips: int, init: str | None = None, **settings: Any) -> Experiment:
    steps = 2000 if model == "mtcvae" else 5000
    return Experiment("puppets", {"data.clips": clips} | settings, steps, 0, 200, model, init=init)


def _one_action(e: Experiment) -> Experiment:
    return replace(e, settings=e.settings | {"data.actions": 1})


# Models of every quality, on which chapter 14 compares the scores without labels with swap skill.
ZOO = {
    **{f"{m}-{n}-clips": _few(m, n) for m in ("mtcvae", "shuffleflow") for n in (50, 200, 1000)},
    **{f"{m}-50-augmented": _few(m, 50, augment=True) for m in ("mtcvae", "shuffleflow")},
    **{f"{m}-50-init": _few(m, 50, f"{m}-sprites") for m in ("mtcvae", "shuffleflow")},
    "zoo-early": _short(steps=100),
    "zoo-adam": _short(optimiser="adam", learning_rate=1e-3),
    "zoo-free-motion": _short(beta_motion=0.1, motion_size=32),
    "zoo-dear-motion": _one_action(_short(beta_motion=1000.0)),
    "zoo-dear-content": _short(beta=100.0, beta_motion=1.0),
    "zoo-flow-one-action": _one_action(_flow("puppets")),
    "zoo-flow-linear": _flow("puppets", last_layer="linear"),
    "zoo-flow-unshuffled": _flow("puppets", shuffle=False),
}

SHIPPED = {
    **{f"{model}-puppets": Experiment("puppets", model=model) for model in TITLES},
    **{f"{m}-expressions": Experiment("expressions", model=m) for m in ("mtcvae", "shuffleflow")},
    "mtcvae-sprites": Experiment("sprites"),
    **{f"marionette-{d}": Experiment(d, model="marionette") for d in ("puppets", "sprites")},
    **{
        f"shuffleflow-{data}": Experiment(data, model="shuffleflow")
        for data in ("sprites", "s-dsprites", "c-dsprites")
    },
    "warp-grid": Experiment("talkers", pairs=100, model="warp"),
}

FILMED = {
    **{f"weizmann-fold{k}": Experiment("weizmann", {"data.fold": k}, pairs=100) for k in range(4)},
    "weizmann-no-jitter": Experiment("weizmann", {"data.fold": 0, "flow_jitter": 0.0}, pairs=100),
    "mtcvae-grid": Experiment("grid", steps=1500, pairs=20),
    "shuffleflow-grid": Experiment("grid", steps=3000, pairs=20, model="shuffleflow"),
    "shuffleflow-grid-long": Experiment("grid", pairs=20, model="shuffleflow"),
}

# Short runs that differ from "short-seed0" in one thing.
SHORT = {
    "short-seed0": _short(),
    # A motion code serves c frames, so its β keeps step with c: 100 at the preset's c = 5.
    "chunk3": _short(chunk=3, beta_motion=60.0),
    "one-action": _one_action(_short()),
    "one-beta": _short(beta_motion=None),
    "sprites-short": _short("sprites"),
    "sprites-pictures": _short("sprites", colours_only=False),
}

# Short runs of the flow alone, which differ from "flow-seed0" in one thing.
SHORT_FLOWS = {
    **{f"flow-seed{seed}": _flow(seed=seed) for seed in range(3)},
    **{f"unshuffled-seed{seed}": _flow(seed=seed, shuffle=False) for seed in range(3)},
    **{f"flow-puppets-seed{seed}": _flow("puppets", seed) for seed in range(3)},
    **{f"unshuffled-puppets-seed{k}": _flow("puppets", k, shuffle=False) for k in range(3)},
    **{f"flow-whole-seed{seed}": _flow("puppets", seed, window=48) for seed in range(3)},
    **{
        f"unshuffled-whole-seed{k}": _flow("puppets", k, window=48, shuffle=False) for k in range(3)
    },
    **{f"flow-beta{beta}": _flow(beta=float(beta)) for beta in (0.1, 1, 2, 10, 20)},
    "flow-lstm": _flow(motion_prior="lstm"),
    "flow-conditional": _flow(last_layer="conditional"),
    "flow-compact": Experiment(
        "c-dsprites",
        {"autoencoder": "compact", "pretraining": 0.5, "data.clips": 5000},
        steps=6000,
        pairs=200,
        model="shuffleflow",
    ),
}

# The flow's second stage on faces, where the shuffle acts, with and without it.
_ARMS = {
    "shuffled": {},
    "product": {"shuffle": False},
    "own": {"shuffle": False, "own_codes": True},
}
SHUFFLES = {
    f"flow-faces-{arm}-seed{seed}": replace(_flow("expressions", seed, **own), steps=1500)
    for arm, own in _ARMS.items()
    for seed in range(3)
}

# Short runs of the warp on whole bodies. Each fold of Weizmann holds out two or three people.
_STRANGERS = [
    Experiment("weizmann", own, 500, pairs=100, model="warp", protocol="camera")
    for own in ({"data.fold": k, "data.scenario": "appearance"} for k in range(4))
]
WARPED_BODIES = {
    **{f"warp-weizmann-people{k}": e for k, e in enumerate(_STRANGERS)},
    "warp-weizmann-longer": replace(_STRANGERS[0], steps=2000),
}

# The warp's loss on faces, without the parts that only a face has. A window has four frames.
_PLAIN_WARP = {"size": 32, "faces": False, "data.clips": 100, "validate_every": 0}
_WARP_LOSSES: dict[str, dict[str, Any]] = {
    "order1": {"order": 1, "targets": 3},
    "order2": {"order": 2, "targets": 2},
    "blind": {"order": 2, "targets": 2, "blind_weight": 1.0},
}
WARPED_FACES = {
    f"warp-{name}-seed{seed}": Experiment("faces", _PLAIN_WARP | own, 300, seed, 50, "warp")
    for name, own in _WARP_LOSSES.items()
    for seed in range(3)
}

# The paper presets at half the side, a quarter of the width and a smaller batch. MTC-VAE's paper
# names no optimiser.
_MTCVAE = {"size": 32, "filters": 8, "batch": 4, "cache_flow": True}
_FLOW = {"size": 32, "filters": 16, "features": 32, "content_size": 32, "width": 64, "batch": 32}
_MUON = {"optimiser": "muon", "learning_rate": 4e-3}


def _at_32(data: str, steps: int, preset: str = "small", **settings: Any) -> Experiment:
    settings = (_MTCVAE if preset == "paper" else {"size": 32}) | settings
    settings |= {} if data == "puppets" else {"data.clips": 2000}
    return Experiment(data, settings, steps, pairs=200, preset=preset, protocol="codes")


def _published_flow(steps: int, **settings: Any) -> Experiment:
    settings = _FLOW | {"data.clips": 5000} | settings
    return Experiment("c-dsprites", settings, steps, 0, 200, "shuffleflow", preset="paper")


# The papers' other data at 64 pixels, with their architectures, and the recipes that work on faces.
_MTCVAE_64 = _MTCVAE | _MUON | {"size": 64, "warm_up": 0.15, "data.clips": 2000}
_FLOW_64 = _FLOW | _MUON | {"size": 64, "width": 128, "feature_noise": 1.0, "pretraining": 0.7}
PAPERS_DATA = {
    **{
        f"mtcvae-published-{data}": Experiment(data, _MTCVAE_64, steps, 0, 200, preset="paper")
        for data, steps in (("lpc", 5000), ("moving-mnist", 10_000), ("dsprites", 5000))
    },
    **{
        f"flow-published-{data}": Experiment(
            data, _FLOW_64 | own, 10_000, 0, 200, "shuffleflow", preset="paper"
        )
        for data, own in (
            ("c-dsprites", {"data.clips": 2000}),
            ("sprites", {"data.labelling": "flow"}),
        )
    },
}
PUBLISHED = PAPERS_DATA | {
    "mtcvae-published": _at_32("puppets", 6000, "paper", **_MUON, validate_every=400)
}

_FLOW_MUON = {"optimiser": "muon", "learning_rate": 3e-3}
_LINEAR = {"motion_prior": "detached", "last_layer": "linear"}
_OBJECT = {"autoencoder": "glimpse", "features": 11, "feature_noise": 0.05, "feature_penalty": 3.0}

# From the published networks to ours.
PATH = {
    "path-adam": _at_32("puppets", 1500, "paper"),
    "path-compact": _at_32("puppets", 1500),
    "flow-path-muon": _published_flow(14_000, **_FLOW_MUON),
    "flow-path-linear": _published_flow(14_000, **_FLOW_MUON, **_LINEAR),
    "flow-path-object": _published_flow(14_000, **_FLOW_MUON, **_LINEAR, **_OBJECT),
}

# Where the BRL has room to help. It lengthens a step by up to a third, so the arm "longer" goes
# without it for at least as much time.
BLIND_CASES = {
    "mnist": _at_32("moving-mnist", 1500),
    "habits": _at_32("puppets", 1500, "small", **{"data.scenario": "habits", "data.actions": 2}),
    "published": _at_32("puppets", 1500, "paper", **_MUON),
}
BLIND = {
    f"brl-{case}-{arm}-seed{seed}": replace(e, settings=e.settings | off, steps=steps, seed=seed)
    for case, e in BLIND_CASES.items()
    for arm, off, steps in (
        ("on", {}, 1500),
        ("off", {"blind_weight": 0.0}, 1500),
        ("longer", {"blind_weight": 0.0}, 2000),
    )
    if (case, arm) != ("mnist", "longer")  # its digits are barely learned either way
    for seed in range(3)
}

EXPERIMENTS = SHIPPED | ZOO | FILMED | SHORT | SHORT_FLOWS | WARPED_BODIES | WARPED_FACES
EXPERIMENTS |= SHUFFLES | PUBLISHED | PATH | BLIND
