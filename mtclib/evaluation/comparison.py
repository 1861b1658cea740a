"""``compare``: score several models on the same swaps, and group their seeds. Chapter 14."""

import json
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import torch
from tabulate import tabulate
from torch import Tensor
from torch.utils.data import Dataset

from mtclib.checks import check_count
from mtclib.data.clips import Clips, as_clips
from mtclib.data.description import clips_for
from mtclib.evaluation.curves import write_curves
from mtclib.evaluation.evaluate import evaluate
from mtclib.evaluation.probing import headline
from mtclib.evaluation.validation import swap_inputs, validator
from mtclib.files import atomic, check_output, located, write_rows
from mtclib.model import Model
from mtclib.runs.devices import pick_device
from mtclib.runs.saving import BEST_FILE, MODEL_FILE, header_of, load_among, locate, read_model
from mtclib.runs.suitability import check_preprocessing
from mtclib.text import aligned, bar, few_warnings
from mtclib.video.sheets import write_sheet

QUICK_PAIRS, SHOWN_PAIRS = 64, 4  # for validation and resemblance; on the sheet
FILES = ("table.csv", "scores.csv", "table.tex", "swaps.png", "curves.png", "picked.safetensors")
RECEIPT = ".comparison"  # the checksums of those files, by which compare knows its own
# Entries of a history in which two seeds of one experiment may differ.
INCIDENTAL = ("seed", "seconds", "validation", "micro_batch")

Given = str | Path | Model


@dataclass
class Comparison:
    """What :func:`compare` found. Printing it gives the table.

    Attributes:
        scores: Each model's scores, by its name.
        groups: The names of the models that differ only in their seed, by a name for them all.
        summary: Each group's ``mean``, ``std`` and number ``n`` of each score. ``std`` is the
            sample standard deviation over seeds, and None for one seed.
        picked: The best model of the best group, by ``validation`` alone. None without that score.
    """

    scores: dict[str, dict[str, float]]
    groups: dict[str, list[str]]
    summary: dict[str, dict[str, dict[str, Any]]]
    picked: str | None

    @classmethod
    def of(cls, scores: dict[str, dict[str, float]], groups: dict[str, list[str]]) -> "Comparison":
        """Summarise the groups, and pick a model."""
        summary: dict[str, dict[str, dict[str, Any]]] = {group: {} for group in groups}
        for group, names in groups.items():
            for key in {key: None for name in names for key in scores[name]}:
                values = [scores[name][key] for name in names if key in scores[name]]
                spread = stdev(values) if len(values) > 1 else None
                summary[group][key] = {"mean": fmean(values), "std": spread, "n": len(values)}
        picked = None
        if all("validation" in row for row in scores.values()):
            best = max(groups, key=lambda group: summary[group]["validation"]["mean"])
            picked = max(groups[best], key=lambda name: scores[name]["validation"])
        return cls(scores, groups, summary, picked)

    def cells(self) -> dict[str, dict[str, str]]:
        """The table as text: a row for each score, and a column for each group."""
        rows = {"seeds": {group: str(len(names)) for group, names in self.groups.items()}}
        for group, found in self.summary.items():
            for key, value in found.items():
                largest = max(abs(s[key]["mean"]) for s in self.summary.values() if key in s)
                digits = 1 if largest >= 10 else 4 if 0 < largest < 0.1 else 3
                rows.setdefault(key, {})[group] = _cell(value["mean"], value["std"], digits)
        return rows

    def __str__(self) -> str:
        picked = f"\nPicked by validation: {self.picked}" if self.picked else ""
        return aligned(self.cells()) + picked

    def latex(self) -> str:
        """The table as a ``tabular``, which needs the package booktabs."""
        rows = [[key, *map(row.get, self.groups)] for key, row in self.cells().items()]
        table = tabulate(
            rows,
            ["", *self.groups],
            "latex_booktabs",
            missingval="--",
            disable_numparse=True,
            colalign=["left", *["right"] * len(self.groups)],
        )
        table = re.sub(r"(?<= )-(?=\d)", "$-$", table)  # a minus, and not a hyphen
        return table.replace("±", r"$\pm$").replace("|", r"\textbar{}") + "\n"

    def write_tables(self, folder: Path) -> None:
        """Write ``scores.csv``, ``table.csv`` and ``table.tex``."""
        each = [
            {"model": name, "group": group} | self.scores[name]
            for group, names in self.groups.items()
            for name in names
        ]
        means = [
            {"group": group, "score": key} | value
            for group, found in self.summary.items()
            for key, value in found.items()
        ]
        write_rows(folder / "table.csv", means)
        write_rows(folder / "scores.csv", each)
        with atomic(folder / "table.tex") as draft:
            draft.write_text(self.latex(), "utf-8", errors="replace")


def _cell(mean: float, std: float | None, digits: int) -> str:
    if not std and mean > 1 and mean.is_integer():  # a count
        return f"{mean:.0f}"
    return f"{mean:z.{digits}f}" + ("" if std is None else f" ± {std:.{digits}f}")


@dataclass
class Entry:
    """A model to compare, with its file and its run folder if it has them."""

    model: Model
    file: Path | None = None
    run: Path | None = None

    def experiment(self) -> str:
        """Equal for models that differ only in their seed. A best step counts as its whole run."""
        header = header_of(self.model)
        history = read_model(self.run / MODEL_FILE)[1]["history"] if self.run else header["history"]
        kept = {k: v for k, v in history.items() if k.partition(".")[0] not in INCIDENTAL}
        return json.dumps(header | {"history": kept}, sort_keys=True, default=str)


def compare(
    models: Sequence[Given] | Mapping[str, Given],
    clips: str | Path | Dataset[Any],
    *,
    out: str | Path | None = None,
    best: bool = False,
    val: Dataset[Any] | None = None,
    split: str = "test",
    options: Mapping[str, Any] | None = None,
    classes: Iterable[type[Model]] = (),
    pairs: int = 500,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Comparison:
    """Score models on the same swaps, group those that differ only in their seed, and pick one.

    Each gets the scores of :func:`evaluate`, and a ``resemblance`` where there is no true swap.
    ``probe/motion_from_content`` is the mean accuracy of :func:`probe` on the motion's labels from
    the content code, and so on. A model's ``validation`` is its swap skill or resemblance on the
    validation clips, and alone decides the pick. A warning names every model that trained on the
    scored clips, or on the validation clips.

    Args:
        models: Models, or anything that :func:`load` takes. A mapping also names them.
        clips: The clips to score. A data set's name or a folder is opened as in the training of
            the first model that learned from it, and brings its own validation clips.
        out: A folder for the tables, the curves, a sheet of swaps and the picked model. It is
            new, or holds an earlier comparison whose files are unchanged.
        best: Take each run folder's best step by validation, and not its last.
        val: The validation clips.
        split: Which clips of a data set's name or a folder to score.
        options: Those of :func:`dataset`, for a name or a folder.
        classes: Your own classes, if a saved model is of one.
        pairs: How many swaps, and the most clips that are probed.
        seed: Decides the pairs.
        device: Where to run the saved models, one at a time. A ``Model`` stays where it is.

    Example:
        >>> found = compare(["mtcvae-puppets", "marionette-puppets"], "puppets", pairs=8)
        >>> found.picked, found.scores["mtcvae-puppets"]["swap_skill"] > 0.8
        ('marionette-puppets', True)
    """
    check_count("pairs", pairs)
    check_count("seed", seed, least=0)
    entries, where = _entries(models, best, list(classes)), pick_device(device)
    if out is not None:
        _checked_folder(out, entries.values(), clips)
    scored, val = _open(entries.values(), clips, val, split, options or {})
    quick = min(pairs, QUICK_PAIRS)
    _check_models(entries, {"scored": scored} | ({"validation": val} if val else {}))
    if val is None and len(entries) > 1:
        warnings.warn("No model is picked, as that needs two validation clips.", stacklevel=2)

    scores, validate, resemble = {}, validator(val, quick, seed), validator(scored, quick, seed)
    with few_warnings():
        warnings.filterwarnings("ignore", "The model trained on")  # said before, with its name
        for name, entry in bar(entries.items(), "Scoring"):
            model = entry.model.to(where) if entry.file else entry.model
            row = evaluate(model, scored, pairs=pairs, seed=seed)
            if "swap_skill" not in row and len(scored) > 1:
                row = {k: v for k, v in resemble(model).items() if k != "score"} | row
            row |= headline(model, scored, pairs, seed)
            scores[name] = ({"validation": validate(model)["score"]} if val else {}) | row
            if entry.file:
                model.cpu()
    found = Comparison.of(scores, _groups(entries))
    if out is not None:
        folder = _checked_folder(out, entries.values(), clips)  # again: scoring may take long
        try:
            _write(folder, found, entries, scored, seed)
        finally:
            with atomic(folder / RECEIPT) as draft:
                draft.write_bytes(b"".join(_checksums(folder).values()))
    return found


def _entries(
    models: Sequence[Given] | Mapping[str, Given], best: bool, classes: list[type[Model]]
) -> dict[str, Entry]:
    if isinstance(models, Given) or not models:
        raise ValueError("models must be a list of at least one model, or a mapping of names.")
    if not isinstance(models, Mapping):
        named = (
            (f"{type(given).__name__} {i + 1}" if isinstance(given, Model) else str(given), given)
            for i, given in enumerate(models)
        )
        models = {name.rstrip("/\\"): given for name, given in named}
    entries = {}
    for name, given in models.items():
        if isinstance(given, Model):
            entries[name] = Entry(given)
            continue
        file = locate(given, best)
        in_run = file.name in (MODEL_FILE, BEST_FILE) and (file.parent / MODEL_FILE).exists()
        entries[name] = Entry(
            load_among(file, "cpu", classes), file, file.parent if in_run else None
        )
    return entries


def _checked_folder(out: str | Path, entries: Iterable[Entry], data: object) -> Path:
    folder = located(out)
    if folder.exists() and not (folder / RECEIPT).exists() and any(folder.iterdir()):
        raise FileExistsError(
            f"{out} holds other files, and no {RECEIPT} to show that compare wrote them. "
            "Choose a new folder."
        )
    written = (folder / RECEIPT).read_bytes() if (folder / RECEIPT).exists() else b""
    if changed := [name for name, line in _checksums(folder).items() if line not in written]:
        raise FileExistsError(
            f"compare would replace {', '.join(changed)} in {out}, which it did not write as they "
            "are now. Move them, or choose a new folder."
        )
    if isinstance(data, str | Path) and Path(data).expanduser().is_dir():  # noqa: SIM102
        if folder.resolve().is_relative_to(Path(data).expanduser().resolve()):
            raise ValueError(f"Pictures in {out} would become clips of {data}. Choose another.")
    check_output(folder / FILES[-1], *(entry.file for entry in entries))
    return folder


def _checksums(folder: Path) -> dict[str, bytes]:
    """A line of the receipt for each of ``FILES`` that is there."""
    return {
        name: f"{sha256((folder / name).read_bytes()).hexdigest()}  {name}\n".encode()
        for name in FILES
        if (folder / name).exists()
    }


def _open(
    entries: Iterable[Entry], data: Any, val: Any, split: str, options: Mapping[str, Any]
) -> tuple[Clips, Clips | None]:
    """The clips to score, and the validation clips if there are two."""
    if isinstance(data, str | Path):
        models = [entry.model for entry in entries]

        def knows(model: Model) -> bool:
            return bool(clips_for(model, str(data), "train", **options)[0].overlap(model.history))

        name, model = str(data), next(filter(knows, models), models[0])
        data, own = (clips_for(model, name, part, **options)[0] for part in (split, "val"))
        val = own if val is None else val
    elif options or split != "test":
        raise ValueError("options and split need a data set's name or a folder, not its clips.")
    return as_clips(data), as_clips(val) if val is not None and len(val) > 1 else None


def _check_models(entries: dict[str, Entry], parts: dict[str, Clips]) -> None:
    """First of all, refuse a model that cannot read the clips, and name one that saw them."""
    for name, entry in entries.items():
        for part, clips in parts.items():
            try:
                with warnings.catch_warnings(action="ignore"):  # evaluate repeats them
                    check_preprocessing(entry.model, clips)
                if not entry.model.accepts_size(clips.size, clips.size) and len(clips):
                    raise ValueError(
                        f"It needs {entry.model.settings.size} pixels, not {clips.size}."
                    )
            except ValueError as error:
                raise ValueError(f"{name} cannot be scored on the same clips. {error}") from error
            if count := clips.overlap(entry.model.history):
                warnings.warn(
                    f"{name} trained on {count} of the {len(clips)} {part} clips, so the "
                    "comparison flatters it.",
                    stacklevel=3,
                )


def _groups(entries: dict[str, Entry]) -> dict[str, list[str]]:
    """Gather the seeds of each experiment, under the start that their names share."""
    alike: dict[str, dict[object, str]] = {}
    for name, entry in entries.items():
        key, seed = entry.experiment(), str(entry.model.history.get("seed"))
        if seed == "None" or seed in alike.get(key, {}):  # not another seed, so it stands alone
            key = name
        alike.setdefault(key, {})[seed] = name
    members = [list(seeds.values()) for seeds in alike.values()]
    titles = [
        re.sub(r"[-_ /\\]*(seed)?[-_= ]*$", "", os.path.commonprefix(names))  # noqa: RUF071
        if len(names) > 1
        else names[0]
        for names in members
    ]
    return {
        title if title and titles.count(title) == 1 else ", ".join(names): names
        for title, names in zip(titles, members, strict=True)
    }


def _write(
    folder: Path, found: Comparison, entries: dict[str, Entry], clips: Clips, seed: int
) -> None:
    found.write_tables(folder)
    sheet, curves, picked = (folder / name for name in FILES[3:])
    for path in (sheet, curves, picked):  # none may be left from an earlier comparison
        path.unlink(missing_ok=True)
    if found.picked:
        entries[found.picked].model.save(picked)
    runs = {g: [run for n in names if (run := entries[n].run)] for g, names in found.groups.items()}
    if runs := {group: folders for group, folders in runs.items() if folders}:
        write_curves(curves, runs)
    if len(clips) > 1:  # each group's first seed, and not its best
        first = {names[0]: entries[names[0]].model for names in found.groups.values()}
        write_sheet(sheet, _swap_rows(first, clips, seed))


def _swap_rows(models: dict[str, Model], clips: Clips, seed: int) -> list[list[tuple[str, Tensor]]]:
    sources, drivers, *truths = swap_inputs(clips, SHOWN_PAIRS, seed)
    rows = [("source", sources), ("driver", drivers), *(("true swap", t) for t in truths)]
    rows += [(name, model.reenact(sources, drivers)) for name, model in models.items()]
    return [[(name, video) for video in videos] for name, videos in rows]
