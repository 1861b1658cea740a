"""The commands that chapter 14 and the command line's page print for a terminal.

Those in the chapter's cells run under nbval.
"""

import argparse
import re
import shlex
import shutil
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest

import mtclib
from mtclib.cli import main, parser
from mtclib.data.download import public_file, public_names

BOOK = Path(__file__).parents[2] / "book"
CELLS = nbformat.read(BOOK / "14-your-own-videos.ipynb", 4).cells
PROSE = "\n".join(cell.source for cell in CELLS if cell.cell_type == "markdown")
WINNER, FACES = re.findall(r"```\n(mtclib .*?)\n```", PROSE, re.S)
PAGE = (BOOK / "reference/command-line.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("steady", None)


def run(commands):
    for command in commands.splitlines():
        assert main(shlex.split(re.sub(r"--steps \d+", "--steps 2", command))[1:]) == 0, command


def test_the_winner_swaps_encodes_and_is_exported(puppets):
    (cell,) = (cell for cell in CELLS if cell.source.startswith("%%writefile steady.py"))
    subclass = cell.source.split("\n", 1)[1]
    Path("steady.py").write_text(subclass)
    for i in range(2):
        mtclib.write_video(f"my-videos/{i:02}.mp4", puppets[i].video[:20], fps=15)
    run("mtclib train steady:Steady my-videos -o run --steps 2 --set size=32 --set data.fps=15")
    run("mtclib export run --cls steady:Steady -o winner.safetensors")
    run(WINNER)
    assert mtclib.read_video("swap.mp4").shape[1:] == (32, 32, 3)
    assert np.load("codes.npz")["content"].shape == (8, 32) and Path("winner.onnx").exists()


def test_the_flow_trains_on_faces():
    Path("my-faces").mkdir()
    for name, copy in zip(public_names("grid"), ("source.mp4", "driver.mp4"), strict=False):
        shutil.copy(public_file("grid", name), "my-faces")
        shutil.copy(public_file("grid", name), copy)
    run(FACES)
    model = mtclib.load("runs/faces")
    assert (model.name, model.crop) == ("shuffleflow", "face")
    assert mtclib.read_video("talking.mp4").shape == (75, 64, 64, 3)


def test_the_page_gives_every_command_with_all_its_flags_and_no_others():
    (choices,) = (a for a in parser()._actions if isinstance(a, argparse._SubParsersAction))
    usages = re.search(r"```\nmtclib (.*?)```", PAGE, re.S)[1].split("\nmtclib ")
    printed = {usage.split()[0]: set(re.findall(r"--?[a-z][a-z-]*", usage)) for usage in usages}
    assert printed == {
        name: {action.option_strings[0] for action in sub._actions if action.option_strings}
        - {"-h"}
        for name, sub in choices.choices.items()
    }
