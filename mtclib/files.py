"""Writing so that a reader sees the old output or the new one, and never a part of either."""

import csv
import errno
import os
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any

FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)

KILLS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_drafts: dict[Path, int] = {}  # each open draft folder, and its process: a fork inherits this
_drafting = threading.RLock()


def located(path: str | Path) -> Path:
    """Where a write to ``path`` lands. ``new/../a`` is ``a``, though it does not seem to exist."""
    path = Path(path).expanduser()
    return path.resolve() if ".." in path.parts else path


def check_output(out: str | Path, *inputs: object) -> Path:
    """Return where ``out`` lands, unless that is an input, or a file in a folder that is one.

    Files are compared, not names, so links, ``..`` and letter case cannot hide a match. An input
    that is not a path, such as a model or its name, is passed over.
    """
    target = located(out)
    paths = [Path(path).expanduser() for path in inputs if isinstance(path, str | Path)]
    if target.exists():
        places = [target, *target.resolve().parents] if target.is_file() else [target]
        for path in filter(os.path.exists, paths):
            if any(map(path.samefile, places)):
                raise ValueError(f"The output {out} would replace an input. Choose another name.")
    return target


def _remove_drafts_and_die(number: int, frame: object) -> None:
    _drafting.acquire()  # for good, so that no thread begins another draft
    for folder, process in list(_drafts.items()):
        if process == os.getpid():
            shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process is immune to its own signal


@contextmanager
def leaving_no_drafts() -> Iterator[None]:
    """Let a signal that would kill the process first remove the drafts of every thread.

    Only the main thread may handle signals, so it wraps this around threads that write.
    """
    main = threading.current_thread() is threading.main_thread()
    fatal = [number for number in KILLS if main and signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, _remove_drafts_and_die)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    folder = parent.absolute() / f".draft-{secrets.token_hex(4)}"
    with leaving_no_drafts():
        try:
            with _drafting:
                _drafts[folder] = os.getpid()
                folder.mkdir(parents=True)
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            _drafts.pop(folder, None)


@contextmanager
def full_disk_errors(place: Path) -> Iterator[None]:
    """Turn an error that means that the disk is full into one that says so in plain words."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(
            f"There is no room on the disk for {place}. What was saved before is intact: free some "
            "space, and repeat the command."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft path with the same name, and move it to ``path`` if the block succeeds."""
    path = located(path)
    with full_disk_errors(path), _draft_folder(path.parent) as folder:
        draft = folder / path.name
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        elif path.is_dir():
            path.rmdir()  # Windows cannot replace a folder, even an empty one
        draft.replace(path)


def _guarded(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    risky = isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def unguarded(text: str) -> str:
    """A cell's text, without the apostrophe that :func:`write_rows` puts before a formula."""
    return text.removeprefix("'") if FORMULA.match(text) else text


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    """Write a CSV file, with a column for every key that occurs. Text stays text."""
    columns = list({key: None for row in rows for key in row})
    with (
        atomic(path) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_guarded, columns))
        writer.writerows([_guarded(row.get(key)) for key in columns] for row in rows)


def read_rows(path: Path) -> list[dict[str, str]]:
    """Read what :func:`write_rows` wrote, also after a spreadsheet has saved it again."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            separator = max(",;\t", key=file.readline().count)
            file.seek(0)
            header, *lines = (line for line in csv.reader(file, delimiter=separator) if any(line))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} is not a CSV table in UTF-8.") from error

    def cell(text: str) -> str:
        pointed = text.replace(",", ".")  # semicolons come with decimal commas
        return pointed if separator == ";" and NUMBER.fullmatch(pointed) else unguarded(text)

    return [{cell(k): cell(v) for k, v in zip_longest(header, x, fillvalue="") if k} for x in lines]
