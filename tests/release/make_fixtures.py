"""Record what a release did, in ``COMMIT.tar.xz``.

It must run with that commit's package on the path. From the repository's root:

    git worktree add ../3c2770f 3c2770f
    OMP_NUM_THREADS=1 PYTHONPATH=../3c2770f python tests/release/make_fixtures.py

Never record them with later code: users hold the files that the release wrote.

Each run is trained by the release's own command. Real weights would be too large, so every tensor
of weights or optimiser state is then replaced by its first values, repeated, and written again by
the release. What is expected of a run is recorded after that.
"""

import json
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import torch
from mtclib.training import loop

import mtclib
from mtclib.cli import main

sys.path.append(str(Path(__file__).resolve().parents[2]))
from tests.release import cases

RELEASE = Path(mtclib.__file__).parents[1].name
saving = sys.modules[mtclib.load.__module__]
PERIOD = 61  # a prime, so that neighbouring rows of a matrix differ


def shrink(name, folder):
    shutil.rmtree(f"{folder}/previews", ignore_errors=True)
    shutil.rmtree(f"{folder}/tensorboard", ignore_errors=True)
    Path(folder, "swaps.png").unlink(missing_ok=True)
    kept = {"log", *dict(cases.load(name, folder).named_buffers())}
    for path in Path(folder).glob("*.safetensors"):
        tensors, header = saving.read_tensors(path)
        for key, tensor in tensors.items():
            if key.removeprefix("model.") not in kept and tensor.numel():
                pattern = tensor.flatten()[:PERIOD].bfloat16().to(tensor.dtype)
                tensors[key] = pattern[torch.arange(tensor.numel()) % PERIOD].view(tensor.shape)
        del header["checksum"]
        saving.write_tensors(path, tensors, header)


def interrupt(name, folder, step):
    """Press Ctrl-C during this step."""
    backward, calls = loop.backward, []

    def counted(*args):
        calls.append(None)
        if len(calls) == step:
            signal.raise_signal(signal.SIGINT)
        return backward(*args)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with patch.object(loop, "backward", counted):
        assert main(cases.train_command(RELEASE, name, folder).split()) == 130


def write_videos():
    clips = mtclib.dataset("puppets", "test", size=32, frames=12)
    for i in range(8 if RELEASE == "01f2e99" else 12):
        mtclib.write_video(f"videos/{i}.mp4", clips[i].video, fps=15)
    if RELEASE != "01f2e99":
        mtclib.write_video("long.mp4", torch.cat([clips[i].video for i in range(6)]), fps=5)
        for i in range(3):
            mtclib.write_video(f"corpus/train/{i}#000000#000012.mp4", clips[i].video, fps=10)


def record():
    write_videos()
    shipped = saving.shipped() if RELEASE == "01f2e99" else []
    expected = {name: cases.outputs(mtclib.load(name)) for name in shipped}
    for name, (*_, stops) in cases.RUNS[RELEASE].items():
        cases.printed(cases.train_command(RELEASE, name, folder := f"finished/{name}"))
        shrink(name, folder)
        model = cases.load(name, folder)
        expected[folder] = {"outputs": cases.outputs(model), "history": model.history}
        for step in stops:
            interrupt(name, folder := f"interrupted/{name}-{step}", step)
            shrink(name, folder)
            shutil.copytree(folder, "resumed")
            cases.printed(cases.train_command(RELEASE, name, "resumed"))
            before, after = (cases.weights(cases.load(name, f)) for f in (folder, "resumed"))
            expected[folder] = {"log": cases.log("resumed"), "moved": cases.numbers(after - before)}
            shutil.rmtree("resumed")
    for file, command in cases.EXPORTS.items():
        cases.printed(f"{command} --device cpu -o {file}")
    Path("expected.json").write_text(json.dumps(expected, allow_nan=False))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    if RELEASE not in cases.RUNS:
        sys.exit(f"Put a release on PYTHONPATH, in a folder named {' or '.join(cases.RUNS)}.")
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as cache, chdir(work):
        os.environ["MTCLIB_CACHE"] = cache
        record()
        with tarfile.open(cases.HERE / f"{RELEASE}.tar.xz", "w:xz") as archive:
            for name in sorted(os.listdir()):
                archive.add(name, filter=anonymous)
