"""Repeat single runs of the book."""

import argparse
from pathlib import Path

from mtclib.book.experiments.execute import run
from mtclib.book.experiments.plan import every_run

parser = argparse.ArgumentParser("python -m mtclib.book.experiments", description=__doc__)
parser.add_argument("names", nargs="+", metavar="NAME", help="a run of mtclib reproduce")
parser.add_argument("-o", "--out", type=Path, default="runs", help="where runs and records go")
parser.add_argument("--device", default="auto")
args = parser.parse_args()

runs = every_run(args.out / "records")
if unknown := [name for name in args.names if name not in runs]:
    parser.error(f"Unknown run {unknown[0]!r}. mtclib reproduce TABLE --dry-run lists the runs.")
for name in args.names:
    print(name, run(name, runs[name], args.out, args.out / "records", args.device), flush=True)
