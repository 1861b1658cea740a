"""Rewriting a file on Google Drive, which moves every file that is replaced or deleted to its bin.

The bin counts against the quota for 30 days, so a checkpoint a minute would soon fill it. There, a
file takes turns with a hidden spare: the spare is overwritten, and then the two trade names.
"""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory


def on_drive(path: Path) -> bool:
    """Whether a path is in a mounted Drive. The hidden folder marks its root in any language."""
    return any(
        parent.name in ("MyDrive", "My Drive") or os.path.isdir(parent / ".shortcut-targets-by-id")
        for parent in path.resolve().parents
    )


def _hidden(path: Path) -> tuple[Path, Path]:
    return path.with_name(f".{path.name}.spare"), path.with_name(f".{path.name}.old")


def rewrite(path: Path, write: Callable[[Path], None]) -> None:
    """Give ``path`` what the atomic function ``write`` writes."""
    if not on_drive(path):
        return write(path)
    spare, old = _hidden(path)
    with TemporaryDirectory() as local:
        write(Path(local, path.name))
        shutil.copyfile(Path(local, path.name), spare)
    with spare.open("rb+") as file:
        os.fsync(file.fileno())
    if path.exists():
        path.rename(old)
    spare.rename(path)
    if old.exists():
        old.rename(spare)


def recover(paths: Iterable[Path]) -> None:
    """Finish any trade of names that a kill cut short, for these files."""
    for path in paths:
        spare, old = _hidden(path)
        if old.exists():
            if spare.exists():
                spare.replace(path)
            old.rename(spare)


def empty_spares(paths: Iterable[Path]) -> None:
    """Give the room of these files' spares back. Deleting them would only move them to the bin."""
    for spare, _ in map(_hidden, paths):
        if spare.exists():
            spare.write_bytes(b"")
