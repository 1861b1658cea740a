"""No command replaces what it reads, and none leaves a draft when it is killed."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import mtclib
from mtclib.cli import main

SHIPPED = Path(mtclib.__file__).parent / "pretrained/mtcvae-puppets.safetensors"
# Each command, and the input that it is told to write to.
COMMANDS = [
    ("reenact mtcvae-puppets a.mp4 b.mp4", "a.mp4"),
    ("reenact mtcvae-puppets a.mp4 b.mp4", "b.mp4"),
    ("reenact mtcvae-puppets frames b.mp4", "frames"),
    ("reenact model.gif a.mp4 b.mp4", "model.gif"),
    ("encode model.npz frames", "model.npz"),
    ("export run", "run/model.safetensors"),
    ("export run", "run/checkpoint.safetensors"),
    ("inspect frames", "frames/000000.png"),
    ("inspect frames/000000.png", "frames/000000.png"),
    ("compare run --data puppets --pairs 2", "run"),
    ("compare old/picked.safetensors --data puppets --pairs 2", "old"),
    ("train mtcvae puppets --steps 1 --init old/picked.safetensors", "old"),
]
SPELLINGS = ["{}", "nodir/../{}", "frames/../{}", "link/{}", "~/{}", "{here}/nodir/deeper/../../{}"]


def contents(folder):
    found = (path for path in folder.rglob("*") if not path.is_symlink())
    return {path: path.is_file() and path.read_bytes() for path in found}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    frames = np.random.RandomState(0).randint(256, size=(10, 16, 16, 3), dtype=np.uint8)
    for name in ("a.mp4", "b.mp4", "frames/clip"):
        mtclib.write_video(name, frames)
    shutil.copytree("frames/clip", "frames", dirs_exist_ok=True)
    for folder in ("run", "old"):
        os.mkdir(folder)
    for name in (
        *("model.gif", "model.npz", "old/picked.safetensors"),
        *("run/model.safetensors", "run/checkpoint.safetensors"),
    ):
        shutil.copy(SHIPPED, name)
    Path("old/table.csv").touch()
    Path("link").symlink_to(tmp_path, target_is_directory=True)
    return tmp_path


@pytest.mark.parametrize(("command", "target"), COMMANDS)
def test_no_spelling_of_an_input_is_written_to(inputs, capsys, command, target):
    before = contents(inputs)
    for spelling in SPELLINGS:
        out = spelling.replace("{here}", str(inputs)).format(target)
        assert main([*command.split(), "-o", out]) == 1, out
        said = capsys.readouterr().err
        assert re.search("replace an input|holds other files|new or empty", said), said
        assert contents(inputs) == before, out


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_another_name_for_an_input_is_not_written_to(inputs, model, link):
    link("a.mp4", "other.mp4")
    for source, out in ("a.mp4", "other.mp4"), ("other.mp4", "a.mp4"):
        with pytest.raises(ValueError, match="would replace an input"):
            mtclib.reenact_files(model, source, "b.mp4", out)


def test_an_output_lands_where_its_path_points_and_makes_no_other_folder(inputs):
    mtclib.write_video("nodir/../new/c.mp4", mtclib.read_video("a.mp4"))
    assert Path("new/c.mp4").is_file() and not Path("nodir").exists()


KILLED = {
    "a video": """
        def frames():
            while True:
                yield np.zeros((8, 8, 3), np.uint8)
                time.sleep(0.01)
        mtclib.write_video("out/a.mp4", frames())
    """,
    "the cache, by threads": """
        import mtclib.video.read
        mtclib.video.read.decode = lambda *_: time.sleep(100)
        mtclib.dataset("videos").check()
    """,
}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("writing", KILLED)
def test_sigterm_leaves_no_draft(tmp_path, videos, writing):
    program = "if True:\n        import time, numpy as np, mtclib" + KILLED[writing]
    environment = {"PYTHONPATH": str(Path(mtclib.__file__).parents[1]), "MTCLIB_CACHE": "cache"}
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment) as process:
        while process.poll() is None and not any(tmp_path.rglob(".draft-*")):
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert not list(tmp_path.rglob(".draft*"))
