"""The ``mtclib`` command and its flags. Torch is imported only once a command runs."""

import argparse
import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import mtclib

LESS_MEMORY = "ask for less at once. If a GPU is too small, pass --device cpu."
SPLITS = ("train", "val", "test")
MODEL = "a shipped model, a run folder or a model file"
DATA = "a data set, a folder of videos, or module:Name"


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows console may lack a letter
            stream.reconfigure(errors="backslashreplace")
    args = parser().parse_args(argv)
    atexit.register(gc.freeze)  # or Python ends by searching all of torch's objects for cycles
    from mtclib.runs.devices import memory_errors

    try:
        with warnings.catch_warnings(), memory_errors(LESS_MEMORY):
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            resolve_name(args.run)(args)
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        _say(str(error))
        return 1
    except KeyboardInterrupt:
        _say("Interrupted.")
        return 130
    return 0


def _say(message: str) -> None:
    print(f"mtclib: {message}", file=sys.stderr)


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    words = {"true": True, "false": False, "none": None, "null": None}
    for kind in (int, float):
        try:
            return key.strip(), kind(value)
        except ValueError:
            continue
    return key.strip(), words.get(value.strip().lower(), value.strip())


def parser() -> argparse.ArgumentParser:
    """The command line's grammar."""
    root = argparse.ArgumentParser(
        "mtclib", description="Swap who is in a video with what they do."
    )
    root.add_argument("--version", action="version", version=mtclib.__version__)
    choices = root.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: str, text: str) -> argparse.ArgumentParser:
        # Without abbreviations, a new flag can never break an old command.
        sub = choices.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub.set_defaults(run=f"mtclib.cli.{run}")
        return sub

    command("list", "commands:list_names", "List the models, data sets and tables.")
    check = command("check", "check:check", "Try every model on a device.")
    inspect = command(
        "inspect", "inspection:inspect", "Describe a video, a folder of videos, a run or a model."
    )
    train = command("train", "commands:train", "Train a model. The same command resumes the run.")
    reenact = command("reenact", "commands:reenact", "Give a source's content a driver's motion.")
    encode = command("encode", "scoring:encode", "Export the codes of every chunk.")
    evaluate = command("evaluate", "scoring:evaluate", "Score a model's swaps on held-out clips.")
    probe = command("probe", "scoring:probe", "Test what each code says about each label.")
    compare = command("compare", "scoring:compare", "Score several models on the same swaps.")
    export = command("export", "commands:export", "Write a model as one file, to hand on.")
    reproduce = command("reproduce", "commands:reproduce", "Run a table of the book, and print it.")

    train.add_argument("model", metavar="MODEL", help="a model's name, or module:Name")
    for sub in (reenact, encode, evaluate, probe, export):
        sub.add_argument("model", metavar="MODEL", help=MODEL)
    for sub in (reenact, encode, evaluate, probe):
        sub.add_argument(
            "--cls", metavar="module:Name", help="the model's class, if it is your own"
        )
    for sub in (compare, export):
        text = "a class of your own that a model may need; may be repeated"
        sub.add_argument("--cls", action="append", default=[], metavar="module:Name", help=text)
        sub.add_argument(
            "--best", action="store_true", help="take a run's best step by validation, not its last"
        )
    for sub in (train, encode, evaluate, probe):
        sub.add_argument("data", metavar="DATA", help=DATA)
    for sub in (inspect, train, encode, evaluate, probe, compare, reproduce):
        sub.add_argument(
            "--set",
            type=_setting,
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="change a setting; data.KEY is for the data set; may be repeated",
        )
    for sub in (train, evaluate, probe, compare):
        sub.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    for sub in (check, train, reenact, encode, evaluate, probe, compare, reproduce):
        sub.add_argument(
            "--device", default="auto", metavar="D", help="auto (default), cpu or cuda"
        )

    train.add_argument("-o", "--out", required=True, metavar="RUN", help="the run folder")
    for sub in (train, reproduce):
        sub.add_argument(
            "--preset", choices=("small", "paper"), default="small", help="default: small"
        )
    train.add_argument(
        "--config", metavar="FILE.toml", help="the keys of --set, which wins, as do other flags"
    )
    train.set_defaults(preset=None, seed=None)  # so that the file may give them
    train.add_argument("--steps", type=int, metavar="N", help="steps in all; more extend a run")
    train.add_argument("--init", metavar="MODEL", help="start from a shipped model or a run folder")
    reenact.add_argument(
        "source", metavar="SOURCE", help="the video or picture that gives the content"
    )
    reenact.add_argument("driver", metavar="DRIVER", help="the video that gives the motion")
    reenact.add_argument("-o", "--out", required=True, help=".mp4, .gif, .webp, or a new folder")
    reenact.add_argument("--no-sound", action="store_true", help="leave out the driver's sound")
    reenact.add_argument(
        "--side-by-side", action="store_true", help="show the source, the driver and the result"
    )
    reenact.add_argument("--size", type=int, metavar="N", help="the output's longer side in pixels")
    encode.add_argument("-o", "--out", required=True, help="an .npz file")
    for sub in (encode, probe):
        sub.add_argument("--split", choices=SPLITS, help="default: all three")
    text = "also probe with only N labelled clips of each class; may be repeated"
    probe.add_argument("--shots", type=int, action="append", default=[], metavar="N", help=text)
    text = "draw the accuracy against the shots, which default to 1, 2, 4, 8 and 16"
    probe.add_argument("-o", "--out", metavar="CURVES.png", help=text)
    for sub in (evaluate, compare):
        sub.add_argument("--split", choices=SPLITS, default="test", help="default: test")
        sub.add_argument("--pairs", type=int, default=500, metavar="N", help="swaps; default: 500")
    for sub in (inspect, evaluate, probe, compare):
        sub.add_argument("--json", action="store_true", help="print JSON")
    inspect.add_argument("path", metavar="PATH", help="also a data set's or a shipped model's name")
    inspect.add_argument(
        "-o", "--out", metavar="SHEET.png", help="draw the cropped clips, or a run's curves"
    )
    compare.add_argument("models", nargs="+", metavar="MODEL", help=MODEL)
    compare.add_argument("--data", required=True, metavar="DATA", help=DATA)
    compare.add_argument("-o", "--out", metavar="FOLDER", help="write tables and pictures here")
    add = check.add_argument
    add("-o", "--out", metavar="REPORT.json", help="also write the report, with every figure")
    text = "only this model, or module:Name of your own; may be repeated"
    add("--model", action="append", default=[], metavar="NAME", help=text)
    add = export.add_argument
    add("-o", "--out", required=True, metavar="FILE", help=".safetensors or .onnx")
    add("--frames", type=int, metavar="N", help="the length of an ONNX graph's videos; default: 16")
    add(
        "--part",
        choices=("swap", "encode", "decode", "live"),
        help="of an ONNX graph; default: swap, or live for a warp of faces",
    )
    add = reproduce.add_argument
    add("table", metavar="TABLE", help="mtclib list names them")
    add("-o", "--out", default="runs", help="where runs and records go; default: runs")
    add("--shipped", action="store_true", help="take the book's records, and train only the rest")
    add("--dry-run", action="store_true", help="only list the runs, their data and their hours")
    add("--jobs", type=int, default=1, metavar="N", help="runs at once; default: 1")
    add("--data", action="append", default=[], metavar="NAME", help="only this; may be repeated")
    add("--folds", type=int, default=1, metavar="N", help="from 1 (default) to 5")
    add("--steps", type=int, metavar="N", help="steps of every run, in place of the budget")
    add("--pairs", type=int, metavar="N", help="swaps to score, in place of the table's")
    add("--features", default="judge", metavar="F", help="judge, inception-v3, dinov2, or a file")
    add("--model", action="append", default=[], metavar="module:Name", help="add a row for it")
    return root
