"""What each command does. Each imports what it needs when it runs."""

import argparse
import json
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import mtclib
from mtclib.checks import resolve
from mtclib.files import check_output


def _data(name: str) -> Any:
    data = resolve(name)
    return data() if callable(data) else data


def model_class(name: str, flag: str = "--cls") -> type["mtclib.Model"]:
    cls = resolve(name)
    if not (isinstance(cls, type) and issubclass(cls, mtclib.Model)):
        raise ValueError(f"{flag} takes module:Name of a subclass of mtclib.Model, not {name!r}.")
    return cls


def output_file(name: str | None, suffix: str, *inputs: object) -> Path | None:
    """Where an optional output goes, if it has the right suffix and replaces no input."""
    path = None if name is None else check_output(name, *inputs)
    if path and (path.suffix.lower() != suffix or path.is_dir()):
        raise ValueError(f"Cannot write {name}: name a file that ends in {suffix}.")
    return path


def _load(args: argparse.Namespace) -> "mtclib.Model":
    if getattr(args, "out", None) and os.path.isfile(os.path.expanduser(args.model)):
        check_output(args.out, args.model)
    return mtclib.load(args.model, args.device, cls=model_class(args.cls) if args.cls else None)


def _data_options(args: argparse.Namespace, named: bool = True) -> dict[str, Any]:
    for key, _ in args.set:
        if not key.startswith("data.") or key == "data.split" or not named:
            raise ValueError(
                f"Cannot set {key}: only data.KEY of a named data set or a folder, and --split."
            )
    return {key.removeprefix("data."): value for key, value in args.set}


def list_names(args: argparse.Namespace) -> None:
    from mtclib.book.experiments.tables import TABLES
    from mtclib.data import DATASETS
    from mtclib.models import MODELS
    from mtclib.runs.saving import shipped

    print("Models to train:", ", ".join(MODELS))
    print("Data sets:      ", ", ".join(DATASETS) + ", or a folder of videos")
    print("Shipped models: ", ", ".join(shipped()))
    print("Tables:         ", ", ".join(TABLES))


def inspect(args: argparse.Namespace) -> None:
    from mtclib.cli.inspection import as_text, describe

    report = describe(args.path, _data_options(args), args.out)
    print(json.dumps(report, indent=2) if args.json else as_text(report))


def train(args: argparse.Namespace) -> None:
    from mtclib.runs.recipe import RUN_KEYS, read_config

    model = resolve(args.model)
    settings = (read_config(args.config) if args.config else {}) | dict(args.set)
    options = {key: settings.pop(key) for key in RUN_KEYS if key in settings}
    options |= {k: v for k, v in vars(args).items() if k in (*RUN_KEYS, "device") and v is not None}
    mtclib.train(model, _data(args.data), args.out, settings=settings, init=args.init, **options)
    if os.environ.get("RANK", "0") == "0":
        print(f"Saved {args.out}")


def reenact(args: argparse.Namespace) -> None:
    options = {"sound": not args.no_sound, "side_by_side": args.side_by_side, "size": args.size}
    mtclib.reenact_files(_load(args), args.source, args.driver, args.out, **options)
    print(f"Wrote {args.out}")


def _clips(args: argparse.Namespace, model: "mtclib.Model") -> list[Any]:
    from mtclib.data.description import clips_for

    data = _data(args.data)
    options = _data_options(args, isinstance(data, str))
    return clips_for(model, data, args.split, **options) if isinstance(data, str) else [data]


def encode(args: argparse.Namespace) -> None:
    from mtclib.runs.codes import export_codes

    model = _load(args)
    print(f"Wrote {export_codes(model, _clips(args, model), args.out)} chunks to {args.out}")


def evaluate(args: argparse.Namespace) -> None:
    model = _load(args)
    scores = mtclib.evaluate(model, _clips(args, model)[0], pairs=args.pairs, seed=args.seed)
    lines = (f"{name:<23} {value:.4g}" for name, value in scores.items())
    print(json.dumps(scores, indent=2) if args.json else "\n".join(lines))


def probe(args: argparse.Namespace) -> None:
    from mtclib.evaluation.curves import write_shots
    from mtclib.text import aligned

    out = args.out and check_output(args.out)
    if out and out.suffix.lower() != ".png":
        raise ValueError(f"Cannot write {args.out}: name a file that ends in .png.")
    model, shots = _load(args), sorted(set(args.shots or [1, 2, 4, 8, 16] * bool(out)))
    splits = _clips(args, model)
    scores = mtclib.probe(model, splits if splits[1:] else splits[0], shots=shots, seed=args.seed)
    rows, few = dict[str, Any](), dict[str, Any]()
    for key, value in scores.items():
        label, name, count = re.findall(r"(?s)(.*?)/([a-z ]+)(?:/(\d+))?$", key)[0]
        rows.setdefault(f"{label}, {count}-shot" if count else label, {})[name] = f"{value:.2f}"
        if count:
            few.setdefault(label, {}).setdefault(name, {})[int(count)] = value
    print(json.dumps(scores, indent=2) if args.json else aligned(rows))
    if out and not few:
        raise ValueError(f"No label has {shots[0]} clips of each class, so there are no curves.")
    if out:
        for label, inputs in few.items():
            inputs["chance"] = dict.fromkeys(inputs["pixels"], scores[f"{label}/chance"])
        write_shots(out, few)


def compare(args: argparse.Namespace) -> None:
    data = _data(args.data)
    found = mtclib.compare(
        args.models,
        data,
        classes=list(map(model_class, args.cls)),
        options=_data_options(args, isinstance(data, str)),
        **{key: getattr(args, key) for key in ("out", "best", "split", "pairs", "seed", "device")},
    )
    print(json.dumps(asdict(found), indent=2) if args.json else found)


def export(args: argparse.Namespace) -> None:
    from mtclib.runs.export import export
    from mtclib.runs.run_folder import CHECKPOINT
    from mtclib.runs.saving import BEST_FILE, MODEL_FILE, load_among, locate

    options = {key: value for key in ("frames", "part") if (value := vars(args)[key]) is not None}
    if options and not args.out.lower().endswith(".onnx"):
        raise ValueError("--frames and --part describe an .onnx file.")
    path = locate(args.model, args.best)
    model = load_among(path, "cpu", list(map(model_class, args.cls)))
    run = [path.with_name(name) for name in (CHECKPOINT, MODEL_FILE, BEST_FILE)]
    export(model, check_output(args.out, path, *run if run[0].exists() else ()), **options)
    print(f"Wrote {args.out}")


def reproduce(args: argparse.Namespace) -> None:
    from mtclib.book.experiments.plan import Request
    from mtclib.book.experiments.reproduce import reproduce

    keys = ("preset", "data", "folds", "steps", "pairs", "features", "shipped")
    options = {key: getattr(args, key) for key in keys}
    request = Request(args.table, models=args.model, settings=dict(args.set), **options)
    reproduce(request, args.out, args.device, args.jobs, args.dry_run)
