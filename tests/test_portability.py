"""Slow checks that the package and the chapters work away from this checkout and this machine."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import mtclib

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
CHAPTERS = sorted(ROOT.glob("book/*.ipynb"))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_readmes_first_swap_works_once_installed(tmp_path, origin):
    def python(*args, **environment):
        return subprocess.check_output(
            [sys.executable, *args], cwd=tmp_path, env=os.environ | environment, text=True
        )

    package, target = f"git+{ROOT.as_uri()}", tmp_path / "installed"
    if origin == "wheel":
        python("-m", "build", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    python("-m", "pip", "install", "--no-deps", "--target", target, package)
    installed = {"PYTHONPATH": str(target)}
    assert str(target) in python("-c", "import mtclib; print(mtclib.__file__)", **installed)
    python(
        "-c",
        re.search(r'python -c "(import mtclib.*)"', (ROOT / "README.md").read_text("utf-8"))[1],
        **installed,
    )
    python(
        target / "bin/mtclib",
        "reenact",
        "mtcvae-puppets",
        "A.mp4",
        "B.mp4",
        "-o",
        "out.mp4",
        **installed,
    )
    clips = mtclib.dataset("puppets", "test")
    output = mtclib.load("mtcvae-puppets").prepare(tmp_path / "out.mp4")
    truth = clips.reenact(clips[0], clips[1])
    assert (output - truth).square().mean() < (clips[0].video - truth).square().mean() / 4


def test_chapters_pass_on_a_plainer_processor_with_an_empty_home(tmp_path):
    plain = {
        "OMP_NUM_THREADS": "1",
        "ATEN_CPU_CAPABILITY": "default",
        "HOME": str(tmp_path),
        "MTCLIB_DATA": "",
    }
    command = [sys.executable, "-m", "pytest", "--nbval", *(chapter.name for chapter in CHAPTERS)]
    assert subprocess.run(command, cwd=ROOT / "book", env=os.environ | plain).returncode == 0


@pytest.mark.parametrize("mode", ["small", "paper"])
@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapters_switch(tmp_path_factory, chapter, mode):
    runs = tmp_path_factory.getbasetemp() / "switch"  # shared: later chapters find the run done
    notebook = nbformat.read(chapter, 4)
    setup = next(cell for cell in notebook.cells if cell.cell_type == "code")
    setup.source = setup.source.replace('MODE = "shipped"', f"MODE = {mode!r}")
    setup.source = setup.source.replace('"runs", None', f"{str(runs)!r}, 2")
    NotebookClient(notebook).execute(cwd=tmp_path_factory.mktemp("empty"))
    prefix = "flow-" if "shuffleflow" in setup.source else ""
    prefix = {"11": "dsvae-", "14": "faces-mtcvae-", "16": "marionette-"}.get(
        chapter.name[:2], prefix
    )
    assert mtclib.load(runs / f"{prefix}{mode}").history["steps"] == 2
