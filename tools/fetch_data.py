"""Gather every public file into one folder, which MTCLIB_DATA can name on a machine offline."""

import argparse
from pathlib import Path

from mtclib.data.download import ORIGINS, public_file, public_names
from mtclib.files import atomic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder
try:
    for collection in ORIGINS:
        for name in public_names(collection):
            with atomic(folder / collection / name) as draft:
                draft.write_bytes(public_file(collection, name).read_bytes())
        print(f"{collection}: {len(public_names(collection))} files")
except OSError as error:
    raise SystemExit(str(error)) from error
