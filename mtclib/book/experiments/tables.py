"""The one list of the book's runs: every table, with its rows, its data sets and its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mtclib.book.experiments.catalogue import (
    BLIND,
    FILMED,
    PATH,
    PUBLISHED,
    SHIPPED,
    SHORT,
    SHORT_FLOWS,
    SHUFFLES,
    TITLES,
    WARPED_BODIES,
    WARPED_FACES,
    ZOO,
    Experiment,
)
from mtclib.model import Model


@dataclass(frozen=True)
class Row:
    """A model with some settings changed. Rows of one ``name`` share their runs between tables.

    Attributes:
        seeds: How many are run on each data set that it names. Elsewhere one is.
        like: The row whose steps it takes. Without one, it gets the table's time.
        recorded: Runs of the catalogue that stand for it on their data set.
        pairs: Fewer swaps, for a slow model.
        price: Scales the ``small`` preset's ``beta_motion``. A motion code serves c frames and is
            used once with each content, so its β keeps step with both.
        fixed: It is just its ``recorded`` runs: it has none on other data, or at ``paper``.
    """

    name: str
    model: str | type[Model]
    settings: dict[str, Any] = field(default_factory=dict)
    seeds: dict[str, int] = field(default_factory=dict)
    like: "Row | None" = None
    recorded: tuple[str, ...] = ()
    pairs: int | None = None
    price: float = 1.0
    fixed: bool = False


@dataclass(frozen=True)
class Table:
    """Each row is run on each data set.

    Attributes:
        title: Its line in ``mtclib list``.
        protocol: How runs are made and scored: one of ``plan.PROTOCOLS``.
        columns: Patterns that match the names of its scores.
        small: The data sets at the ``small`` preset.
        paper: Those at the ``paper`` preset.
    """

    title: str
    protocol: str
    rows: dict[str, Row]
    columns: tuple[str, ...]
    small: tuple[str, ...]
    paper: tuple[str, ...]
    scenarios: tuple[str, ...] = ("soft",)

    def data_sets(self, preset: str, chosen: Sequence[str] = ()) -> Sequence[str]:
        """Those that it runs on at a preset: the ``chosen`` ones, or else its own."""
        if preset == "small":
            return chosen or self.small
        return () if any(row.fixed for row in self.rows.values()) else chosen or self.paper


THRICE = {"puppets": 3}
MTCVAE = Row("mtcvae", "mtcvae")


def _rows(*models: str, **options: Any) -> dict[str, Row]:
    return {TITLES[model]: Row(model, model, **options) for model in models}


def _changed(name: str, **settings: Any) -> Row:
    uses = settings.get("contents") or settings.get("order", 2)
    price = settings.get("chunk", 5) / 5 * uses / 2
    return Row(f"mtcvae-{name}", "mtcvae", settings, like=MTCVAE, price=price)


def _sweep(symbol: str, key: str, values: list[float], usual: float) -> dict[str, Row]:
    rows = {value: _changed(f"{key}{value:g}", **{key: value}) for value in values}
    rows[usual] = replace(MTCVAE, seeds=THRICE)
    return {f"{symbol} = {value:g}": rows[value] for value in values}


def _flow(name: str, *recorded: str, **settings: Any) -> Row:
    return Row(f"shuffleflow{name}", "shuffleflow", settings, recorded=recorded)


_FIVE = _rows("tcvae", "dsvae", "svglp", "mtcvae")
_FIVE["MTC-VAE, c = 1"] = Row("mtcvae-frames", "mtcvae", {"chunk": 1}, price=1 / 5)
_BLIND = _sweep("λ", "blind_weight", [0.0, 0.25, 0.5, 1.0, 2.0], 1.0)
_BLIND["λ = 0"] = replace(_BLIND["λ = 0"], seeds=THRICE)
_ORDER = _sweep("O", "order", [1, 2, 3, 4], 2)
_LARGE = {"size": 256, "networks": "conv3d", "colours_only": False, "batch": 2}
_LARGE |= {"content_size": 28, "motion_size": 14, "optimiser": "adam", "learning_rate": 1e-3}

_SWAPS = ("accuracy/*", "r2/*", "swap_skill", "own_skill")
_CODES = ("two/*", "ssim/*", "frechet/*", "swap_skill")
_PROBES = ("probe/content", "probe/motion")
_DRAWN = ("lpc", "moving-mnist", "dsprites")
_SIX = (*_DRAWN, "3dshapes", "ckplus", "mug")
_MANY = ("lpc", "dsprites", "3dshapes")
_FLOWS = ("s-dsprites", "c-dsprites", "sprites", "mpi3d", "mug", "mhad")
_BOARD = ("puppets", "sprites", "c-dsprites")
_HOLDOUTS = ("appearance", "motion")
_BOTH = {"puppets": 3, "sprites": 3}
_RIVALS = _rows("mtcvae", "shuffleflow", seeds=_BOTH)
_RIVALS["marionette"] = Row("marionette", "marionette", seeds=_BOTH)
_PRICES = {  # the bound's are 2 / D and 2 / (D T), for 3,072 values in each of 48 frames
    "the bound's weights": {"motion_price": 6.5e-4, "content_price": 1.4e-5},
    **{f"motion at {price}": {"motion_price": price} for price in (0.02, 0.08, 0.32)},
}
_PRICED = {
    label: Row(
        f"marionette-price{own['motion_price']}", "marionette", own, like=_RIVALS["marionette"]
    )
    for label, own in _PRICES.items()
}


_FACES = {"expressions": 3}
_ON_FACES = _rows(*TITLES, seeds=_FACES)
_ON_FACES["marionette"] = Row("marionette", "marionette", seeds=_FACES)
_UNUSUAL: dict[str, dict[str, Any]] = {
    "new people": {"data.scenario": "appearance"},
    "a new expression": {"data.scenario": "motion"},
    "photographs": {"data.people": "london"},
}


def _variant(title: str, name: str, settings: dict[str, Any], **options: Any) -> Row:
    """A row of ``_ON_FACES`` with some settings changed, and as many steps."""
    usual = _ON_FACES[title]
    return Row(f"{usual.name}-{name}", usual.model, settings, like=usual, **options)


def _arm(name: str) -> Row:
    runs = {key: e for key, e in SHUFFLES.items() if f"-{name}-" in key}
    settings = next(iter(runs.values())).settings
    return _variant("flow", name, settings, seeds=_FACES, recorded=tuple(runs))


def _faces(title: str, rows: dict[str, Row]) -> Table:
    columns = (*_SWAPS, "neutral/*", "apex/*")
    return Table(title, "swaps", rows, columns, ("expressions",), ("expressions",))


def _warp(*recorded: str) -> Row:
    return Row(recorded[0], "warp", recorded=recorded, fixed=True)


def _ablation(title: str, rows: dict[str, Row], paper: tuple[str, ...] = _SIX) -> Table:
    return Table(title, "codes", rows, _CODES, ("puppets",), paper)


def _named(title: str, runs: dict[str, Experiment]) -> Table:
    rows = {name: Row(name, e.model, recorded=(name,), fixed=True) for name, e in runs.items()}
    data = tuple(dict.fromkeys(e.data for e in runs.values()))
    return Table(title, "swaps", rows, _SWAPS, data, ())


TABLES = {
    "shipped": _named("The shipped models", SHIPPED),
    "mtcvae-short": _named("Short runs of MTC-VAE, each with one change", SHORT),
    "flow-short": _named("Short runs of the flow, each with one change", SHORT_FLOWS),
    "published": _named("Both papers' published networks, made smaller", PUBLISHED),
    "path": _named("From the published networks to ours", PATH),
    "brl": _named("With and without the BRL, where it has room to help", BLIND),
    "filmed": _named("Both papers' losses, on compact networks and filmed people", FILMED),
    "zoo": _named("Models of every quality, to test the scores without labels", ZOO),
    "leaderboard": Table(
        "Seven models at equal time", "swaps", _rows(*TITLES, seeds=_BOTH), _SWAPS, _BOARD, _BOARD
    ),
    "faces": _faces("Every model on faces, at equal time", _ON_FACES),
    "faces-terms": _faces(
        "The BRL and the shuffle on faces",
        {
            "with the BRL": _ON_FACES["MTC-VAE"],
            "without": _variant("MTC-VAE", "no-brl", {"blind_weight": 0.0}, seeds=_FACES),
            "shuffled codes": _arm("shuffled"),
            "the product's code": _arm("product"),
            "own codes": _arm("own"),
        },
    ),
    "faces-changes": _faces(
        "Both papers' models on faces, each with one change",
        {
            "MTC-VAE, c = 1": _variant("MTC-VAE", "c1", {"chunk": 1}),
            "MTC-VAE, c = 1, β = 0.2": _variant("MTC-VAE", "c1-beta", {"chunk": 1, "beta": 0.2}),
            "MTC-VAE, O = 1": _variant("MTC-VAE", "o1", {"order": 1}),
            **{
                f"{title}, {label}": _variant(title, label.split()[-1], settings)
                for title in ("MTC-VAE", "flow")
                for label, settings in _UNUSUAL.items()
            },
        },
    ),
    "mtcvae-1": Table("Table I: content against motion", "codes", _FIVE, _CODES, _SIX, _SIX),
    "mtcvae-2": Table("Table II: all factors", "codes", _FIVE, ("all/*",), _MANY, _MANY),
    "mtcvae-3": Table("Table III: probes of both halves", "codes", _FIVE, _PROBES, _SIX, _SIX),
    "mtcvae-4": Table(
        "Table IV: a probe of each factor", "codes", _FIVE, ("probe/*",), _MANY, _MANY
    ),
    "mtcvae-c1": _ablation(
        "Table C.1: partial representations",
        {"all 4 contents": _ORDER["O = 4"], "2 of 4": _changed("partial", order=4, contents=2)},
        ("mug",),
    ),
    "mtcvae-d1": replace(
        _ablation(
            "Table D.1: 256 pixels",
            {"256 pixels": Row("mtcvae-256", "mtcvae", _LARGE, pairs=4)},
            ("mug",),
        ),
        columns=("loss/*", *_CODES, *_PROBES),
    ),
    "mtcvae-e1": Table(
        "Table E.1: Tai Chi",
        "codes",
        _rows("tcvae", "dsvae", "svglp", "mtcvae"),
        (*_CODES, *_PROBES),
        ("taichi",),
        ("taichi",),
    ),
    "mtcvae-f1": _ablation("Table F.1: the chunk", _sweep("c", "chunk", [1, 3, 5, 7, 9], 5)),
    "mtcvae-f2": _ablation("Table F.2: the weight of the BRL", _BLIND),
    "mtcvae-f3": _ablation("Table F.3: the order", _ORDER),
    "mtcvae-f4": _ablation(
        "Table F.4: one β for both codes",
        {f"β = {b}": _changed(f"beta{b}", beta=float(b), beta_motion=None) for b in (1, 5)},
    ),
    "mtcvae-f5": Table(
        "Table F.5: holdouts, all factors", "codes", _FIVE, ("all/*",), _MANY, _MANY, _HOLDOUTS
    ),
    "mtcvae-f6": Table("Table F.6: holdouts", "codes", _FIVE, _CODES, _SIX, _SIX, _HOLDOUTS),
    "mtcvae-holdouts": replace(
        _ablation("MTC-VAE with a new appearance or a new motion", _rows("mtcvae")),
        scenarios=("soft", *_HOLDOUTS),
    ),
    "mtcvae-average": _ablation(
        "An averaged content in place of the extended likelihood",
        {"extended": _BLIND["λ = 1"], "averaged": _changed("average", average_content=True)},
    ),
    "flow-2": Table(
        "Table 2: the flow and its baselines",
        "samples",
        _rows("dsvae", "cdsvae", "spyl", "shuffleflow"),
        (*_SWAPS[:3], "inception_score/*", "conditional/*", "marginal/*"),
        _FLOWS,
        _FLOWS,
    ),
    "flow-3": Table(
        "Table 3: β and the shuffle",
        "samples",
        {
            "β = 0.1": _flow("-beta0.1", "flow-beta0.1", beta=0.1),
            "β = 0.5": _flow("", *(f"flow-seed{seed}" for seed in range(3))),
            "β = 1": _flow("-beta1", "flow-beta1", beta=1.0),
            "β = 2": _flow("-beta2", "flow-beta2", beta=2.0),
            "no shuffle": _flow(
                "-unshuffled", *(f"unshuffled-seed{k}" for k in range(3)), shuffle=False
            ),
        },
        _SWAPS[:3],
        ("c-dsprites",),
        ("c-dsprites",),
    ),
    "beyond": Table("The marionette, compared", "swaps", _RIVALS, _SWAPS, (*_BOTH,), (*_BOTH,)),
    "beyond-prices": Table(
        "The weights of the marionette's KL terms", "trial", _PRICED, _SWAPS, ("puppets",), ()
    ),
    "beyond-camera": Table(
        "The marionette on camera video",
        "camera",
        _RIVALS,
        ("accuracy/*", "control/*"),
        ("weizmann",),
        ("weizmann",),
    ),
    "warp-losses": Table(
        "MTC-VAE's two terms in the warp's loss",
        "swaps",
        {
            label: _warp(*(name for name in WARPED_FACES if name.startswith(f"warp-{loss}-")))
            for loss, label in {"order1": "O = 1", "order2": "O = 2", "blind": "O = 2, BRL"}.items()
        },
        ("swap_skill", "own_skill"),
        ("faces",),
        (),
    ),
    "warp-bodies": Table(
        "The warp on whole bodies",
        "swaps",
        {
            "warp": _warp(*(name for name in WARPED_BODIES if "people" in name)),
            "four times the steps": _warp("warp-weizmann-longer"),
        },
        ("accuracy/*", "control/*"),
        ("weizmann",),
        (),
    ),
}
