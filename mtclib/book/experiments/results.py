"""Draw a table from records: the package's, or a reader's own."""

import json
import warnings
from fnmatch import fnmatch
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from mtclib.book.experiments.plan import Request, plan
from mtclib.book.experiments.recording import RECORDS, read_record, staleness
from mtclib.book.experiments.tables import TABLES

Values = dict[str, dict[str, list[float]]]


def record_of(name: str, folder: Path, shipped: bool) -> Path:
    """Where a run's record is. With ``shipped``, the package's stands in for a missing one."""
    own, ours = folder / f"{name}.json", RECORDS / f"{name}.json"
    return ours if shipped and ours.exists() and not own.exists() else own


def collect(request: Request, records: str | Path | None = None) -> dict[str, Values]:
    """``[data][row][score]`` lists one value for each run that has a fresh record.

    The scores include ``steps`` and ``minutes``. A stale record is left out, with a warning.
    Scores from different fits of one evaluation classifier get a warning too.
    """
    folder, table = Path(records).expanduser() if records else RECORDS, TABLES[request.table]
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder of records.")
    found: dict[str, Values] = {}
    fits: dict[str, set[str]] = {}
    for line in plan(request, folder if records else None):
        label = line.label + f", {line.scenario}" * (len(table.scenarios) > 1)
        row = found.setdefault(line.data, {}).setdefault(label, {})
        for name, e in line.runs.items():
            if not (path := record_of(name, folder, request.shipped)).exists():
                continue
            content = read_record(path)
            if changes := staleness(e, content):
                warnings.warn(f"{name} is stale and left out: {'; '.join(changes)}.", stacklevel=2)
                continue
            fits.setdefault(line.data, set()).add(content["hardware"].get("judge", "unrecorded"))
            training, scores = content["training"], content["scores"]
            scores = {k: v for c in table.columns for k, v in scores.items() if fnmatch(k, c)}
            scores |= {"steps": training["steps"], "minutes": training["seconds"] / 60}
            for key, value in scores.items():
                row.setdefault(key, []).append(value)
    for data, used in fits.items():
        if len(used) > 1:
            warnings.warn(
                f"The scores on {data} come from different fits of its evaluation classifier "
                f"({', '.join(sorted(used))}). Score every run on one machine to compare them.",
                stacklevel=2,
            )
    return found


def spread(values: list[float], digits: int = 2) -> str:
    """The mean, and the standard deviation of several runs.

    Example:
        >>> spread([0.5]), spread([0.1, 0.2, 0.3])
        ('0.50', '0.20 ± 0.10')
    """
    mean = f"{fmean(values):z.{digits}f}"
    return f"{mean} ± {stdev(values):.{digits}f}" if len(values) > 1 else mean


def results(
    table: str, data: str, records: str | Path | None = None, **request: Any
) -> dict[str, dict[str, list[float]]]:
    """:func:`collect` for one data set. Keywords are those of ``Request``."""
    return collect(Request(table, data=[data], **request), records)[data]


def shown(
    rows: Values, columns: dict[str, str] | None = None, digits: int = 2
) -> dict[str, dict[str, Any]]:
    """Rows as text, with their number of runs. ``columns`` picks scores and gives their headings.

    A pattern such as ``accuracy/*`` stands for the worst of its scores in each run.
    """
    text: dict[str, dict[str, Any]] = {}
    for label, row in rows.items():
        text[label] = {}
        for pattern, heading in (columns or {key: key for key in row}).items():
            places = 0 if pattern.startswith(("steps", "frechet", "loss")) else digits
            if found := [values for key, values in row.items() if fnmatch(key, pattern)]:
                worst = list(map(min, zip(*found, strict=True)))
                text[label][heading] = spread(worst[:1] if pattern == "steps" else worst, places)
        text[label]["runs"] = len(row.get("steps", ())) or "none"
    return text


def published(table: str, data: str) -> dict[str, dict[str, float]]:
    """A paper's own figures, under our names for the rows and the scores. Empty if we have none."""
    figures = json.loads((Path(__file__).parent / "published.json").read_text("utf-8"))
    return dict(figures.get(table, {}).get(data, {}))
