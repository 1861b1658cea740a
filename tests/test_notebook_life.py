"""What a reader sees of a long call in a real kernel, and how pytest shares notebooks out."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
TRAIN = """
import os, signal, mtclib

def train(out, callback=None):
    clips = [mtclib.dataset("puppets", size=32, frames=8)[i] for i in range(3)]
    settings = {"chunk": 3, "batch": 2, "validate_every": 2}
    mtclib.train("mtcvae", clips, out, steps=4, device="cpu", settings=settings, callback=callback)

train("whole")
"""
INTERRUPT = "train('broken', lambda *_: os.kill(os.getpid(), signal.SIGINT))"


def notebook(*cells):
    return nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    client = NotebookClient(notebook(TRAIN, INTERRUPT), allow_errors=True, coalesce_streams=True)
    return [cell.outputs for cell in client.execute(cwd=tmp_path_factory.mktemp("kernel")).cells]


def test_the_training_bar_is_text_and_so_outlives_its_kernel(outputs):
    assert {output.output_type for output in outputs[0]} == {"stream"}
    assert re.search(r"100%\|.*\| 4/4 .*loss", outputs[0][-1].text)


def test_an_interrupt_stops_the_cell_with_one_line(outputs):
    *before, error = outputs[1]
    assert (error.ename, error.traceback) == ("KeyboardInterrupt", ["Interrupted."])
    assert "Saved at step 3. The same command resumes." in before[-1].text.splitlines()


def test_two_workers_never_split_a_notebook(tmp_path):
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    cells = ["count = 0", *(f"count += 1; assert count == {i}" for i in range(1, 12))]
    nbformat.write(notebook(*cells), tmp_path / "counting.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "-n", "2", "counting.ipynb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "12 passed" in done.stdout and done.returncode == 0, done.stdout
