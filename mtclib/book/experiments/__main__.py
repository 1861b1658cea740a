"""Repeat single runs of the book, or replace the records that ship with the package."""

import argparse
from pathlib import Path

from mtclib.book.experiments.catalogue import RECORDS
from mtclib.book.experiments.execute import run
from mtclib.book.experiments.plan import every_run
from mtclib.checks import BuiltIn, check_choice
from mtclib.data import dataset
from mtclib.evaluation.classifier import SHIPPED_CLASSIFIERS, fit_classifier
from mtclib.runs.saving import PRETRAINED

judges = {f"judge-{data}": data for data in SHIPPED_CLASSIFIERS}
parser = argparse.ArgumentParser("python -m mtclib.book.experiments", description=__doc__)
listed = f"a run that mtclib reproduce TABLE --dry-run lists, or {', '.join(judges)}"
parser.add_argument("names", nargs="+", metavar="NAME", help=listed)
parser.add_argument("-o", "--out", type=Path, default="runs", help="where runs and records go")
parser.add_argument("--device", default="auto")
parser.add_argument("--ship", action="store_true", help="replace the package's records and weights")
args = parser.parse_args()

records, weights = (RECORDS, PRETRAINED) if args.ship else (args.out / "records",) * 2
runs = every_run(records)
try:
    for name in args.names:
        check_choice("run", name, [*runs, *judges])
except ValueError as error:
    parser.error(str(error).partition(" Choose from")[0])
for name in args.names:
    if name in judges:
        fit_classifier(dataset(BuiltIn(judges[name])), weights / f"{name}.safetensors")
    else:
        print(name, run(name, runs[name], args.out, records, weights, args.device), flush=True)
