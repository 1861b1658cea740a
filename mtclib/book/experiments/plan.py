"""Turn a table into the runs behind each of its cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from mtclib.book.experiments import equal_time
from mtclib.book.experiments.catalogue import EXPERIMENTS, RECORDS, Experiment, model_class
from mtclib.book.experiments.tables import TABLES, Row, Table
from mtclib.checks import check_choice, check_count
from mtclib.data import DATASETS, weizmann
from mtclib.data.splits import FOLDS
from mtclib.model import Model
from mtclib.models.presets import preset_settings
from mtclib.runs.recipe import SPEED_KEYS, TRAINING_KEYS
from mtclib.runs.saving import class_name


class Protocol(NamedTuple):
    """What a run gets at the ``small`` preset."""

    minutes: float
    size: int | None
    pairs: int


PROTOCOLS = {
    "swaps": Protocol(20, None, 500),  # ``evaluate`` alone
    "trial": Protocol(2.5, 32, 100),  # the same, on the val split
    "codes": Protocol(5, 32, 200),  # and MTC-VAE's scores
    "samples": Protocol(5, None, 200),  # and the flow's
    "camera": Protocol(5, None, 100),  # ``evaluate`` alone, on a few filmed clips
}
GENERATED = ("lpc", "moving-mnist", "dsprites", "3dshapes")
FILMED = ("ckplus", "mug", "crema-d")
TIMED = (
    *GENERATED[:3],
    "puppets",
    "sprites",
    "s-dsprites",
    "c-dsprites",
    "weizmann",
    "expressions",
)
PAPER_PAIRS = 10_000  # the swaps behind each figure of MTC-VAE's paper
SHORT_CLIPS = 2000  # a short run would spend its time drawing more


@dataclass(frozen=True)
class Request:
    """Which part of a table, and how. The command line's page describes each field."""

    table: str
    preset: str = "small"
    data: Sequence[str] = ()
    folds: int = 1
    models: Sequence[str | type[Model]] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    features: str = "judge"
    shipped: bool = False
    pairs: int | None = None

    def __post_init__(self) -> None:
        check_choice("table", self.table, TABLES)
        check_choice("preset", self.preset, ("small", "paper"))
        for name in self.data:
            check_choice("data set", name, DATASETS)
        check_count("folds", self.folds)
        if self.folds > FOLDS:
            raise ValueError(f"There are {FOLDS} folds, not {self.folds}.")
        for what, count in (("steps", self.steps), ("pairs", self.pairs)):
            if count is not None:
                check_count(what, count)
        if not self.models and (own := sorted(self.settings.keys() - TRAINING_KEYS)):
            raise ValueError(
                f"--set {own[0]} changes your own model, so it needs --model. For every row, "
                f"--set may change {', '.join(TRAINING_KEYS)}."
            )
        if not TABLES[self.table].data_sets(self.preset, self.data):
            raise ValueError(f"{self.table} has no runs at the {self.preset} preset.")


class Line(NamedTuple):
    """One line of a table, and the runs that it averages."""

    data: str
    scenario: str
    label: str
    runs: dict[str, Experiment]


def _data_settings(
    table: Table, data: str, scenario: str, fold: int, short: bool
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if table.protocol == "codes" and data in FILMED:
        by = {"soft": "file", "appearance": "identity", "motion": "expression"}[scenario]
        options = {"fold": fold, "split_by": by}
    elif table.protocol == "codes" and (data in (*GENERATED, "expressions") or scenario != "soft"):
        options = {"fold": fold, "scenario": scenario}
    elif table.protocol == "samples" and data == "sprites":
        options = {"labelling": "flow"}
    elif table.protocol == "camera" and data == "weizmann" and fold < weizmann.FOLDS:
        options = {"fold": fold}
    if short and (data in GENERATED or data.endswith("dsprites")):
        options["clips"] = SHORT_CLIPS
    return {f"data.{key}": value for key, value in options.items()}


def _full_length(row: Row, data: str, size: int | None, folder: Path | None) -> int:
    """The steps of 20 minutes: the package's count, or else the reader's, measured if need be."""
    data = data if data in TIMED else ""
    settings = ({"size": size} if size else {}) | row.settings
    key = f"{row.name} {data or 'folder'} {settings.get('size', 64)}"
    known = (equal_time.calibration(folder) if folder else {}) | equal_time.calibration(RECORDS)
    if key not in known:
        known[key] = equal_time.measure(model_class(row.model), data, settings)
        if folder:
            equal_time.keep(folder, {key: known[key]})
    return known[key]


def _first_run(
    request: Request, row: Row, data: str, folder: Path | None
) -> tuple[list[str], Experiment]:
    """A row's run before its fold and seed are chosen, and the words that start its name."""
    protocol, small = TABLES[request.table].protocol, request.preset == "small"
    minutes, size, pairs = PROTOCOLS[protocol]
    settings, tags = dict(row.settings), [row.name, data]
    steps = settings.pop("steps", None)
    if small and size:
        settings = {"size": size} | settings
    if small and not (steps or request.steps):
        length = _full_length(row.like or row, data, size, folder)
        steps = max(round(length * minutes / equal_time.MINUTES), 1)
    usual = preset_settings(model_class(row.model), "small", data, size or 64)
    if small and row.price != 1:
        settings["beta_motion"] = round(row.price * usual["beta_motion"], 6)
    if protocol != "swaps":
        tags.append(protocol)
    elif small:  # at its preset's length, it is the run that ships
        steps, tags = (None, tags) if steps == usual["steps"] else (steps, [*tags, "timed"])
    pairs = (row.pairs or pairs) if small else PAPER_PAIRS
    run = Experiment(data, settings, request.steps or steps, 0, pairs, row.model)
    features = request.features if protocol == "codes" else "judge"
    return tags, replace(run, preset=request.preset, protocol=protocol, features=features)


def _runs(
    request: Request, row: Row, data: str, scenario: str, folder: Path | None
) -> Iterator[tuple[str, Experiment]]:
    table, small = TABLES[request.table], request.preset == "small"
    recorded = {name: EXPERIMENTS[name] for name in row.recorded if EXPERIMENTS[name].data == data}
    if row.fixed:
        tag = f"-{request.steps}steps" * bool(request.steps)
        for name, e in recorded.items():
            yield name + tag, replace(e, steps=request.steps or e.steps)
        return
    if recorded and small and not request.steps:
        yield from recorded.items()
        return
    tags, run = _first_run(request, row, data, folder)
    tags += [scenario] * (scenario != "soft") + ["paper"] * (not small)
    tags += [Path(run.features).stem] * (run.features != "judge")
    tags += [f"{request.steps}steps"] * bool(request.steps)
    short = small and PROTOCOLS[table.protocol].minutes < equal_time.MINUTES
    for fold in range(request.folds):
        options = _data_settings(table, data, scenario, fold, short)
        if fold and "data.fold" not in options:
            return
        for seed in range(row.seeds.get(data, 1)):
            name = "-".join(tags + [f"fold{fold}"] * bool(fold) + [f"seed{seed}"] * bool(seed))
            yield name, replace(run, settings=options | run.settings, seed=seed)


def _spelt(name: str, settings: dict[str, Any]) -> str:
    changes = [f"{key}={value}" for key, value in sorted(settings.items())]
    return "-".join([name, *changes]).replace(":", ".").replace("/", "_")


def _own(model: str | type[Model], settings: dict[str, Any]) -> tuple[str, Row]:
    cls = model_class(model)
    label = ", ".join([cls.__name__, *(f"{k}={v}" for k, v in sorted(settings.items()))])
    return label, Row(_spelt(class_name(cls), settings), model, settings)


def plan(request: Request, records: Path | None = None) -> list[Line]:
    """The table's lines. Step counts that the package lacks are measured, into ``records``."""
    table = TABLES[request.table]
    rows = table.rows | dict(_own(model, request.settings) for model in request.models)
    shared = {} if request.models else request.settings
    telling = {key: value for key, value in shared.items() if key not in SPEED_KEYS}
    lines = []
    for data in table.data_sets(request.preset, request.data):
        for scenario, (label, row) in product(table.scenarios, rows.items()):
            runs = {}
            for name, e in _runs(request, row, data, scenario, records):
                pairs = request.pairs or e.pairs
                name = _spelt(name, telling) + f"-{pairs}pairs" * (pairs != e.pairs)
                runs[name] = replace(e, settings=e.settings | shared, pairs=pairs)
            if runs:
                lines.append(Line(data, scenario, label, runs))
    if not lines:
        raise ValueError(f"{request.table} has runs on {', '.join(table.small)} only.")
    return lines


def every_run(records: Path | None = None) -> dict[str, Experiment]:
    """The runs of all the tables at the ``small`` preset, by name."""
    lines = (line for table in TABLES for line in plan(Request(table, folds=FOLDS), records))
    return {name: e for line in lines for name, e in line.runs.items()}
