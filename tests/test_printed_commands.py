"""The commands that the pages print. Every test run parses them, and the slow tests run them."""

import inspect
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image

import mtclib
from mtclib.book.experiments import plan, reproduce, results
from mtclib.book.experiments.tables import TABLES
from mtclib.cli import main, parser
from mtclib.data import DATASETS, needs
from mtclib.data.download import MissingDataError
from mtclib.evaluation import classifier
from mtclib.models import MODELS
from mtclib.runs.recipe import RUN_KEYS, choose
from mtclib.video.write import to_pixels

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("book/**/*.md"), *ROOT.glob("book/*.ipynb")]
COMMAND = re.compile(r"(?:^ *|`)((?:mtclib [a-z]+|python -[cm] |torchrun -)[^`\n]*)", re.M)
PLACEHOLDER = re.compile(
    r"\.\.\.|…| \[|\b(?:MODEL|DATA|TABLE|COMMAND|RUN|PATH|FOLDER|FILE|NAME|KEY)\b"
)
ONLY_NAMED = re.compile(r"python -m mtclib$|mtclib (?!list|check)[a-z]+(?: --.*)?$")
NOT_RUN = {
    r"--nnodes": "it needs several machines",
    r"device='cuda'|--device (cuda|mps)": "it needs a GPU",
    r"python -m benchmarks(?!.*--(help|only memory))": "it times an idle machine, for minutes",
}
STEPS, PAIRS, CLIPS = 2, 4, 40


def cells(page, kind):
    return [cell.source for cell in nbformat.read(page, 4).cells if cell.cell_type == kind]


def commands(page):
    text = page.read_text("utf-8") if page.suffix == ".md" else "\n".join(cells(page, "markdown"))
    found = COMMAND.findall(text.replace("\\\n", " "))
    return [line for line in found if not PLACEHOLDER.search(line) and not ONLY_NAMED.match(line)]


def obstacle(line):
    return next((why for pattern, why in NOT_RUN.items() if re.search(pattern, line)), None)


PRINTED = {page: lines for page in sorted(PAGES) if (lines := commands(page))}
LINES = sorted({line for lines in PRINTED.values() for line in lines})
BENCHMARKS = [line for line in LINES if line.startswith("python -m benchmarks") and obstacle(line)]
each_page = pytest.mark.parametrize("page", PRINTED, ids=lambda path: path.stem)


def parsed(line):
    """The arguments of ``mtclib``, or None if the line starts another program."""
    words = shlex.split(line, comments=True)
    return parser().parse_args(words[words.index("mtclib") + 1 :]) if "mtclib" in words else None


def accept(line):
    args = parsed(line)
    if hasattr(args, "table"):
        assert args.table in TABLES
    if hasattr(args, "init") and ":" not in args.model:
        kind = MODELS[args.model]
        changes = {k: v for k, v in args.set if k not in RUN_KEYS and not k.startswith("data.")}
        settings, *_ = choose(kind, args.data, 64, args.preset or "small", changes, None)
        kind.Settings(**settings)


@each_page
def test_its_commands_are_accepted(page):
    for line in PRINTED[page]:
        print(line)
        accept(line)


@pytest.mark.parametrize("flags", ["--set colour=3", "--set chunk=0", "--step 3"])
def test_a_wrong_command_is_not(flags):
    accept("mtclib train mtcvae puppets -o run")
    with pytest.raises((ValueError, SystemExit)):
        accept(f"mtclib train mtcvae puppets -o run {flags}")


def smaller(data, preset, processes=1):
    """The settings that make a run take seconds."""
    counted = data in DATASETS and "clips" in inspect.signature(DATASETS[data]).parameters
    settings = {"data.clips": CLIPS} if counted else {}
    return settings | ({"size": 32, "batch": 2 * processes} if preset == "paper" else {})


def short_plan(request, records=None, whole=plan.plan):
    """Each row and each data set of a table once, as its last fold or seed, cut short.

    The baselines' published networks are left out: one run of DSVAE's writes 1.5 GB.
    """
    lines, seen = whole(request, records), set()
    for line in lines:
        name, e = list(line.runs.items())[-1]
        if request.shipped and (results.RECORDS / f"{name}.json").exists():
            continue
        line.runs.clear()
        light = e.preset == "small" or e.model in ("mtcvae", "shuffleflow")
        if light and needs(line.data)[0] and not {line.data, line.label} <= seen:
            seen |= {line.data, line.label}
            line.runs[name] = shortened(e)
    return lines


def shortened(e):
    return replace(e, steps=STEPS, pairs=PAIRS, settings=e.settings | smaller(e.data, e.preset))


def shortening(line):
    """The flags that go after a printed command. Where a flag is repeated, the last one wins."""
    args = parsed(line)
    if hasattr(args, "pairs"):
        return [f"--pairs={PAIRS}"]
    if not hasattr(args, "init"):
        return []
    processes = re.search(r"--nproc-per-node (\d+)", line)
    settings = smaller(args.data, args.preset, int(processes[1]) if processes else 1)
    flags = [f"--steps={STEPS}", *(f"--set={key}={value}" for key, value in settings.items())]
    return flags + ["--device=cpu"] * bool(processes)


def run(line, patch):
    program, *words = shlex.split(line, comments=True) + shortening(line)
    if program == "torchrun":
        start = ["-m", "torch.distributed.run", "--local-addr=127.0.0.1"]
        subprocess.run([sys.executable, *start, *words], check=True, timeout=900)
    elif program == "mtclib":
        assert main(words) == 0
    elif words[1] == "mtclib.book.experiments":
        patch.setattr(sys, "argv", words[1:])
        runpy.run_module(words[1], run_name="__main__")
    else:
        folder = ROOT if words[1].startswith("benchmarks") else None
        subprocess.run([sys.executable, *words], check=True, cwd=folder)
    if out := getattr(parsed(line), "out", None):
        assert Path(out).exists() or "--dry-run" in words


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory, puppets):
    """What the pages suppose that a reader has."""
    folder = tmp_path_factory.mktemp("reader")
    for i in range(12):
        mtclib.write_video(folder / f"my-videos/{i:02}.mp4", puppets[i].video, 15)
    faces = mtclib.dataset("faces", "val", frames=24)
    names = ["source", "driver", *(f"my-faces/{k}" for k in range(4))]
    for i, name in zip((0, 1, 2, 4, 6, 5), names, strict=True):  # the cascade misses face 3
        wall = [Image.new("RGB", (200, 180), "grey") for _ in range(24)]
        for frame, face in zip(wall, to_pixels(faces[i].video), strict=True):
            frame.paste(Image.fromarray(face), (36, 26))
        mtclib.write_video(folder / f"{name}.mp4", map(np.array, wall), 25)
    wall[0].save(folder / "photo.jpg")
    (folder / "my_file.py").write_text("import mtclib\nclass MyModel(mtclib.MTCVAE): ...\n")
    return folder


def pages_files(page):
    """The modules that a page tells its reader to save, or that its cells write."""
    if page.suffix == ".md":
        blocks = re.findall(r"`(\w+\.py)`[^`]*```python\n(.*?)```", page.read_text("utf-8"), re.S)
        return dict(blocks)
    written = (re.match(r"%%writefile (\S+)\n(.*)", cell, re.S) for cell in cells(page, "code"))
    return dict(found.groups() for found in written if found)


@pytest.fixture
def patch(page, readers_files, tmp_path, monkeypatch):
    """Work in a folder of the reader's, where all training is cut short."""
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path / "cache"))  # for the unfinished classifiers
    monkeypatch.setattr(
        classifier, "fit_classifier", partial(classifier.fit_classifier, steps=STEPS)
    )
    for module in (reproduce, results):
        monkeypatch.setattr(module, "plan", short_plan)
    every = plan.every_run
    monkeypatch.setattr(plan, "every_run", lambda r: {n: shortened(e) for n, e in every(r).items()})
    files = pages_files(page)
    for name, text in files.items():
        Path(name).write_text(text, "utf-8")
    if any("winner.safetensors" in line for line in PRINTED[page]):  # chapter 14's cells make it
        run("mtclib train steady:Steady my-videos -o run", monkeypatch)
        run("mtclib export run --cls steady:Steady -o winner.safetensors", monkeypatch)
    yield monkeypatch
    for name in ("my_file.py", *files):
        sys.modules.pop(Path(name).stem, None)


@pytest.mark.slow
@each_page
def test_its_commands_run_in_order(page, patch, capsys):
    for line in PRINTED[page]:
        if obstacle(line):
            continue
        print("$", line)
        try:
            run(line, patch)
        except AssertionError as error:
            if "Could not download" in (said := capsys.readouterr().err):
                raise MissingDataError(said) from error
            pytest.fail(f"{line}\n{said}")


@pytest.mark.slow
@pytest.mark.parametrize("line", BENCHMARKS)
def test_a_benchmark_that_is_not_run_has_real_flags(line):
    words = [sys.executable, *shlex.split(line)[1:], "--help"]  # argparse checks the flags first
    assert subprocess.run(words, cwd=ROOT, capture_output=True).returncode == 0
