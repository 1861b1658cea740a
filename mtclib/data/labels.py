"""The label table of a folder of videos, as a spreadsheet saves it. See the reference on data."""

import csv
import io
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from mtclib.files import unguarded

Labels = dict[str, dict[str, str]]  # for each file, the value of each label that it has
Rows = list[tuple[int, list[str]]]  # each row's line number and cells

FILE_COLUMNS = ("file", "filename", "filepath", "path", "video", "clip")
# What programs and people write for "unknown": a spreadsheet's errors in any language, such as #N/A
# and #REF!, and the missing values of R, pandas and SQL. "none" is often a class, and stays one.
UNKNOWN = re.compile(r"#\w/\w|#nv|#\D\S*[!?]|n/a|n\.a\.|<na>|na|nan|null|\\n|[-\u2013\u2014?]+")


def plain(text: str) -> str:
    """One spelling for what a person would call the same word, or the same whole number."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^0*(\d+)(?:[.,]0{1,2})?$", r"\1", text)


def column_name(text: str) -> str:
    """A heading in lower case, with underscores between its words."""
    return re.sub(r"[ _-]+", "_", plain(text))


def _file_column(cells: list[str]) -> int | None:
    names = [column_name(cell).replace("_", "") for cell in cells]
    return next((names.index(name) for name in FILE_COLUMNS if name in names), None)


def _cells(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, [plain(unguarded(cell)) for cell in row]) for row in reader]


def _from_header(text: str) -> Rows:
    """Skip any titles. The separator is the one under which a row has a file column and another."""
    found = []
    for separator in ",;\t|":
        rows = [(line, cells) for line, cells in _cells(text, separator) if any(cells)]
        for i, (line, cells) in enumerate(rows):
            if sum(map(bool, cells)) > 1 and _file_column(cells) is not None:
                found.append((line, rows[i:], separator))
                break
    if not found:
        raise ValueError(
            "no row is a header. It needs a column called file and one for each label, separated "
            "by commas, semicolons, tabs or bars"
        )
    _, rows, separator = min(found)
    if _cells(f"{text}\nend", separator)[-1][1] != ["end"]:  # an open quote swallows the rest
        raise ValueError("a quotation mark in it never closes")
    return rows


def _finder(files: Sequence[str]) -> Callable[[str], list[str]]:
    """Match a typed path to the files that end with it, with or without their suffix."""

    def parts(path: str) -> tuple[str, ...]:
        return tuple(map(plain, PurePosixPath(path.replace("\\", "/")).parts))

    whole, endings = defaultdict[tuple[str, ...], list[str]](list), defaultdict(list)
    for file in files:
        whole[parts(file)].append(file)
        for form in {parts(file), parts(str(PurePosixPath(file).with_suffix("")))}:
            for i in range(len(form)):
                endings[form[i:]].append(file)

    def find(typed: str) -> list[str]:
        path = parts(typed)  # it may also start above the folder
        longer = (whole[path[i:]] for i in range(1, len(path)) if path[i:] in whole)
        return whole.get(path) or endings.get(path) or next(longer, [])

    return find


def _parse(text: str, files: Sequence[str]) -> Labels:
    (_, header), *rows = _from_header(text)
    names, key, find = list(map(column_name, header)), _file_column(header), _finder(files)
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise ValueError(f"two columns are called {twice[0]}")
    labels, problems = Labels(), []
    for line, cells in rows:
        if cells == header:
            continue
        row = dict(zip(names, cells, strict=False))
        typed = row.pop(names[key or 0], "")
        values = {name: value for name, value in row.items() if name and value}
        matches = find(typed)
        if any(cells[max(i for i, name in enumerate(names) if name) + 1 :]):
            problems.append(f"line {line} has more cells than the header")
        elif not typed:
            problems.append(f"line {line} names no video")
        elif len(matches) != 1:
            count = f"matches {' and '.join(matches[:2])}" if matches else "is not in the folder"
            problems.append(f"line {line}: the video {typed!r} {count}")
        elif labels.setdefault(matches[0], values) != values:
            problems.append(f"line {line} gives {matches[0]} a second set of labels")
    if problems or not labels:
        more = f"; and {len(problems) - 10} more" if len(problems) > 10 else ""
        raise ValueError("; ".join(problems[:10]) + more or "it has no rows under its header")
    return labels


def _warn_of_respellings(path: Path, labels: Labels) -> None:
    """Ana with and without a full stop would be two people, perhaps in two splits."""
    first: dict[tuple[str, str], str] = {}
    for name, value in dict.fromkeys(item for row in labels.values() for item in row.items()):
        bare = re.sub(r"[\W_]", "", value)
        if bare.isalpha() and (other := first.setdefault((name, bare), value)) != value:
            message = f"In {path}, {other!r} and {value!r} count as different values of {name}."
            warnings.warn(message, stacklevel=3)


def read_labels(path: Path, files: Sequence[str]) -> Labels:
    """Read a table with one row for each of ``files``, or refuse it with the cause.

    A cell such as ``#N/A`` is a missing label.
    """
    try:
        labels = _parse(path.read_text("utf-8-sig"), files)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (ValueError, csv.Error) as error:
        raise ValueError(f"Cannot read the labels in {path}: {error}.") from error
    if missing := [file for file in files if file not in labels]:
        warnings.warn(
            f"{path} has no row for {len(missing)} of the videos, such as {missing[0]}.",
            stacklevel=2,
        )
    values = {value for row in labels.values() for value in row.values()}
    unknown = set(filter(UNKNOWN.fullmatch, values))
    if words := sorted(filter(str.isalpha, unknown)):  # NA may be someone's initials
        warnings.warn(
            f"In {path}, {words[0].upper()} is read as a missing label. Respell it if it is not.",
            stacklevel=2,
        )
    labels = {f: {k: v for k, v in row.items() if v not in unknown} for f, row in labels.items()}
    _warn_of_respellings(path, labels)
    return labels
