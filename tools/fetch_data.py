"""Gather every public file into one folder, which MTCLIB_DATA can name on a machine offline."""

import argparse
from pathlib import Path

from mtclib.data.download import public_file, registry
from mtclib.files import atomic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder
try:
    for path in registry():
        with atomic(folder / path) as draft:
            draft.write_bytes(public_file(*path.split("/", 1)).read_bytes())
    print(f"{len(registry())} files are in {folder}")
except OSError as error:
    raise SystemExit(str(error)) from error
