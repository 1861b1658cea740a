"""The commands that hand their arguments on, and how every command reads those arguments."""

import argparse
import os
from pathlib import Path
from typing import Any

import mtclib
from mtclib.checks import resolve
from mtclib.data import DATASETS
from mtclib.files import check_output
from mtclib.models import MODELS
from mtclib.runs.export import export as export_model
from mtclib.runs.recipe import RUN_KEYS, read_config
from mtclib.runs.run_folder import CHECKPOINT
from mtclib.runs.saving import BEST_FILE, MODEL_FILE, load_among, locate, shipped


def data_of(name: str) -> Any:
    """A name or a path as it is, or the data set that ``module:Name`` is or returns."""
    data = resolve(name)
    return data() if callable(data) else data


def model_class(name: str, flag: str = "--cls") -> type[mtclib.Model]:
    """The class that ``module:Name`` names."""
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


def load_model(args: argparse.Namespace) -> mtclib.Model:
    """The command's ``MODEL``, which its output may not replace."""
    if getattr(args, "out", None) and os.path.isfile(os.path.expanduser(args.model)):
        check_output(args.out, args.model)
    return mtclib.load(args.model, args.device, cls=model_class(args.cls) if args.cls else None)


def data_options(args: argparse.Namespace, named: bool = True) -> dict[str, Any]:
    """The options of ``--set data.KEY=VALUE``. Only data that is ``named`` takes any."""
    for key, _ in args.set:
        if not key.startswith("data.") or key == "data.split" or not named:
            raise ValueError(
                f"Cannot set {key}: only data.KEY of a named data set or a folder, and --split."
            )
    return {key.removeprefix("data."): value for key, value in args.set}


def list_names(args: argparse.Namespace) -> None:
    from mtclib.book.experiments.tables import TABLES

    print("Models to train:", ", ".join(MODELS))
    print("Data sets:      ", ", ".join(DATASETS) + ", or a folder of videos")
    print("Shipped models: ", ", ".join(shipped()))
    print("Tables to reproduce. A number is that in the paper of MTC-VAE, or of the flow:")
    for name, table in TABLES.items():
        print(f"  {name:<{max(map(len, TABLES))}}  {table.title}")


def train(args: argparse.Namespace) -> None:
    model = resolve(args.model)
    settings = (read_config(args.config) if args.config else {}) | dict(args.set)
    options = {key: settings.pop(key) for key in RUN_KEYS if key in settings}
    options |= {k: v for k, v in vars(args).items() if k in (*RUN_KEYS, "device") and v is not None}
    mtclib.train(model, data_of(args.data), args.out, settings=settings, init=args.init, **options)
    if os.environ.get("RANK", "0") == "0":
        print(f"Saved {args.out}")


def reenact(args: argparse.Namespace) -> None:
    options = {"sound": not args.no_sound, "side_by_side": args.side_by_side, "size": args.size}
    mtclib.reenact_files(load_model(args), args.source, args.driver, args.out, **options)
    print(f"Wrote {args.out}")


def export(args: argparse.Namespace) -> None:
    options = {key: value for key in ("frames", "part") if (value := vars(args)[key]) is not None}
    if options and not args.out.lower().endswith(".onnx"):
        raise ValueError("--frames and --part describe an .onnx file.")
    path = locate(args.model, args.best)
    model = load_among(path, "cpu", list(map(model_class, args.cls)))
    run = [path.with_name(name) for name in (CHECKPOINT, MODEL_FILE, BEST_FILE)]
    export_model(model, check_output(args.out, path, *run if run[0].exists() else ()), **options)
    print(f"Wrote {args.out}")


def reproduce(args: argparse.Namespace) -> None:
    from mtclib.book.experiments.plan import Request
    from mtclib.book.experiments.reproduce import reproduce

    keys = ("preset", "data", "folds", "steps", "pairs", "features", "shipped")
    options = {key: getattr(args, key) for key in keys}
    request = Request(args.table, models=args.model, settings=dict(args.set), **options)
    reproduce(request, args.out, args.device, args.jobs, args.dry_run)
