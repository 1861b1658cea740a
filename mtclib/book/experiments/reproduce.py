"""``mtclib reproduce``: make the runs that a table still lacks, and print it."""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from warnings import catch_warnings, filterwarnings

import torch

from mtclib.book.experiments.catalogue import Experiment, model_class
from mtclib.book.experiments.execute import folder_of, run
from mtclib.book.experiments.plan import Request, plan
from mtclib.book.experiments.recording import read_record, recipe, scored_clips, staleness
from mtclib.book.experiments.results import collect, published, record_of, shown
from mtclib.book.experiments.tables import TABLES
from mtclib.book.scores.features import reader
from mtclib.checks import check_count
from mtclib.data import needs
from mtclib.files import located
from mtclib.runs.devices import pick_device
from mtclib.runs.recipe import SPEED_KEYS
from mtclib.runs.run_folder import CHECKPOINT
from mtclib.runs.saving import read_tensors
from mtclib.runs.speed import step_seconds, untrained
from mtclib.text import aligned, bar


def _state(name: str, e: Experiment, out: Path, shipped: bool) -> str:
    path = record_of(name, out / "records", shipped)
    if path.exists():
        changes = staleness(e, read_record(path))
        fresh = "done" if path.is_relative_to(out / "records") else "shipped"
        return f"stale ({'; '.join(changes)})" if changes else fresh
    return "started" if (folder_of(name, e, out) / CHECKPOINT).exists() else "new"


def _hours(runs: dict[str, Experiment], out: Path, device: torch.device) -> float:
    """How long the steps that these runs still lack would take, from a few of each kind."""
    paces, total = dict[str, float](), 0.0
    for name, e in bar(runs.items(), "Timing"):
        settings, checkpoint = recipe(e), folder_of(name, e, out) / CHECKPOINT
        done = read_tensors(checkpoint)[1]["step"] if checkpoint.exists() else 0
        left = settings.pop("steps") - done
        settings |= {key: value for key, value in e.settings.items() if key in SPEED_KEYS}
        settings = {k: v for k, v in settings.items() if k != "seed" and not k.startswith("data.")}
        if left and (kind := str((e.model, settings))) not in paces:
            cls = model_class(e.model)
            model, optimisation, _ = untrained(cls, e.preset, settings["size"], e.data, settings)
            paces[kind] = step_seconds(model.to(device), optimisation)
        total += left and left * paces[kind]
    return total / 3600


def _work(out: Path, device: str, threads: int, job: tuple[str, Experiment]) -> str | None:
    """One run, and what went wrong with it."""
    torch.set_num_threads(threads)
    try:
        with catch_warnings():
            filterwarnings("ignore", "Not computed")  # the table shows a dash
            run(*job, out, out / "records", device)
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        return f"{job[0]}: {error}"
    print(f"Finished {job[0]}.", file=sys.stderr)
    return None


def _failures(
    jobs: dict[str, Experiment], out: Path, device: str, count: int
) -> Iterator[str | None]:
    work = partial(_work, out, device, max(torch.get_num_threads() // count, 1))
    if count == 1:
        yield from map(work, jobs.items())
        return
    with ProcessPoolExecutor(count, get_context("spawn")) as pool:
        try:
            yield from pool.map(work, jobs.items())
        finally:
            pool.shutdown(cancel_futures=True)


def reproduce(
    request: Request, out: str | Path, device: str = "auto", jobs: int = 1, dry_run: bool = False
) -> None:
    """Skip the finished runs and resume the rest, ``jobs`` at a time. One failure stops no other.

    A data set that needs the reader's own copy is passed over without it, unless it was asked for.
    """
    check_count("jobs", jobs)
    where = pick_device(device)
    out = located(out)
    lines = plan(request, None if dry_run and not out.exists() else out / "records")
    runs = {name: e for line in lines for name, e in line.runs.items()}
    data = {e.data: needs(e.data) for e in runs.values()}
    states = {name: _state(name, e, out, request.shipped) for name, e in runs.items()}
    table = TABLES[request.table]
    print(f"{table.title}, at the {request.preset} preset\nScores: {', '.join(table.columns)}\n")
    sizes = {n: {"steps": recipe(e)["steps"], "swaps": e.pairs} for n, e in runs.items()}
    print(aligned({name: row | {"state": states[name]} for name, row in sizes.items()}))
    print("\n" + "\n".join(f"{name}: {text}" for name, (_, text) in data.items()), flush=True)
    todo = {n: e for n, e in runs.items() if states[n] not in ("done", "shipped")}
    if dry_run:
        hours = _hours(todo, out, where)
        print(f"\nThe missing steps take about {hours:,.1f} hours on {where}, one run at a time.")
        return

    missing = sorted({e.data for e in todo.values() if not data[e.data][0]})
    if missing and (request.data or len(missing) == len(data)):
        raise FileNotFoundError(f"{missing[0]} needs {data[missing[0]][1]}.")
    todo = {name: e for name, e in todo.items() if e.data not in missing}
    if todo and request.features != "judge":  # refuse a wrong name before anything trains
        reader(request.features, scored_clips(next(iter(todo.values()))))
    failures = list(filter(None, _failures(todo, out, device, max(min(jobs, len(todo)), 1))))

    (out / "records").mkdir(parents=True, exist_ok=True)
    for name, rows in collect(request, out / "records").items():
        if name not in missing:
            print(f"\n{name}\n{aligned(shown(rows))}")
        if theirs := published(request.table, name):
            print(f"\n{name}, as published\n{aligned(theirs)}")
    if failures:
        raise ValueError("\n  ".join([f"{len(failures)} of {len(todo)} runs failed:", *failures]))
