"""Slow checks that the package and the chapters work away from this checkout and this machine."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import mtclib
from mtclib.models.presets import preset_settings

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("book/*.ipynb"))
CHAPTERS = [path for path in PAGES if "MODE = " in path.read_text("utf-8")]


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
    command = [sys.executable, "-m", "pytest", "--nbval", *(page.name for page in PAGES)]
    assert subprocess.run(command, cwd=ROOT / "book", env=os.environ | plain).returncode == 0


BRIEFLY = """
import functools, mtclib.book
mtclib.book.chapter_model = functools.partial(mtclib.book.chapter_model, runs="mine", steps=2)
"""
# A last cell: has any model that the page holds, also in a dict, had just two steps?
PROBE = """
import mtclib
held = [v for x in list(globals().values()) for v in (x.values() if type(x) is dict else [x])]
print(2 in [m.history.get("steps") for m in held if isinstance(m, mtclib.Model)])
"""


def nearest_preset(model):
    def departures(preset):
        settings = preset_settings(
            type(model), preset, model.history["data.name"], model.settings.size
        )
        return np.mean([model.history.get(key) != value for key, value in settings.items()])

    return min(["small", "paper"], key=departures)


@pytest.mark.parametrize("mode", ["small", "paper"])
@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapters_switch(tmp_path, chapter, mode):
    """In an empty folder of its own, so that no other chapter's run can stand in for its own."""
    notebook = nbformat.read(chapter, 4)
    setup = next(cell for cell in notebook.cells if cell.cell_type == "code")
    assert setup.source.count('MODE = "shipped"') == 1
    setup.source = setup.source.replace('MODE = "shipped"', f"MODE = {mode!r}")
    setup.source = BRIEFLY + setup.source
    probe = nbformat.v4.new_code_cell(PROBE)
    notebook.cells.append(probe)
    NotebookClient(notebook).execute(cwd=tmp_path)
    models = [mtclib.load(path) for path in tmp_path.glob("mine/**/model.safetensors")]
    assert {(nearest_preset(model), model.history["steps"]) for model in models} == {(mode, 2)}
    assert probe.outputs[0].text == "True\n", "the page trains one model, and shows another"
