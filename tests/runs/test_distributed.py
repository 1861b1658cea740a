"""Two gloo processes under torchrun."""

import os
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import mtclib
from mtclib.runs.windows import Windows
from mtclib.trainer import backward, reseed

SCRIPT = """
import os, signal, sys, torch, mtclib
from safetensors.torch import save_file
from mtclib import trainer

class Fixed(mtclib.MTCVAE):
    def train(self, mode=True):  # batch normalisation keeps its first statistics
        return super().train(False)

rank, videos = os.environ["RANK"], sys.argv[1]
torch.manual_seed(0)
model = Fixed(size=32, chunk=2)
mtclib.train(model, videos, f"one-step-{rank}", steps=1, device="cpu", settings={"batch": 4})
save_file({k: p.grad for k, p in model.named_parameters()}, f"gradients-{rank}")

def train(out):
    settings = {"size": 32, "batch": 4, "window": 4, "motion_prior": "mixture", "micro_batch": 1}
    options = {"steps": 10, "device": "cpu", "settings": settings}
    return mtclib.train("shuffleflow", videos, f"{out}-{rank}", **options)

real = trainer.reseed
trainer.reseed = lambda *keys: (keys == (0, 6, 1) and os.kill(os.getpid(), 2), real(*keys))
signal.signal(2, lambda *_: None)
try:
    train("broken")
except KeyboardInterrupt:
    print("interrupted", flush=True)
trainer.reseed = real
for out in ("broken", "whole"):
    weights = {k: v.contiguous() for k, v in train(out).state_dict().items()}
    save_file(weights, f"{out}-weights-{rank}")
"""


def torchrun(folder, *args):
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command += ["--local-addr=127.0.0.1", *args]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, puppets):
    folder = tmp_path_factory.mktemp("team")
    for i in range(5):
        mtclib.write_video(folder / "videos" / f"{i}.mp4", puppets[i].video[:15])
    (folder / "script.py").write_text(SCRIPT)
    done = torchrun(folder, "script.py", "videos")
    assert done.returncode == 0 and done.stdout.count("interrupted") == 2, done.stderr
    return folder


def test_two_processes_give_the_gradient_of_one(folder):
    torch.manual_seed(0)
    model = mtclib.MTCVAE(size=32, chunk=2).eval()
    windows = Windows(mtclib.dataset(folder / "videos", size=32), model)
    reseed(0, 0)
    clips = windows.pick(4)
    backward(model.stages()[0], windows.cut(clips[:2]), 0)
    reseed(0, 0, 1)
    backward(model.stages()[0], windows.cut(clips[2:]), 0)
    for rank in (0, 1):
        shared = load_file(folder / f"gradients-{rank}")
        for name, p in model.named_parameters():
            assert (shared[name] - p.grad / 2).norm() <= 1e-4 * p.grad.norm() and p.grad.any()


def test_one_signal_stops_all_and_only_the_leader_needs_the_folder(folder):
    whole = load_file(folder / "whole-weights-0")
    for name in ("whole-weights-1", "broken-weights-0", "broken-weights-1"):
        torch.testing.assert_close(load_file(folder / name), whole, rtol=0, atol=0)
    assert (folder / "broken-0").exists() and not (folder / "broken-1").exists()


def test_the_same_command_runs_alone_and_under_torchrun(folder):
    command = [
        "-m",
        "mtclib",
        "train",
        "mtcvae",
        "videos",
        "-o",
        "run",
        "--set",
        "size=32",
        "--device",
        "cpu",
    ]
    subprocess.run([sys.executable, *command, "--steps", "2"], cwd=folder, check=True)
    done = torchrun(folder, *command, "--steps", "4")
    assert done.stderr.count("Training on 2 cpu processes, from step 2 to 4") == 1, done.stderr
    assert done.stdout == "Saved run\n" and mtclib.load(folder / "run").history["steps"] == 4
    assert "Try --set batch=4" in torchrun(folder, *command, "--set", "batch=3").stderr
