"""Choosing a device, and the precision of its products. Tests named "cuda" need a real GPU."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F

from mtclib.cli import main
from mtclib.nn.blocks import full_float32
from mtclib.runs.devices import join_processes, pick_device

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
BUSY = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
FULL = "CUDA error: out of memory"
OLD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def gpus(monkeypatch):
    """Call it with each pretended GPU's error, or None. It returns a list of the GPUs used."""

    def pretend(*errors):
        used, ones = [], torch.ones

        def on_gpu(*size, device="cpu", **options):
            if torch.device(device).type == "cuda":
                used.append(torch.device(device).index or 0)
                if error := errors[used[-1]] if errors else "Found no NVIDIA driver":
                    raise RuntimeError(f"{error}\nFor debugging consider CUDA_LAUNCH_BLOCKING=1")
            return ones(*size, **options)

        monkeypatch.setattr(torch, "ones", on_gpu)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(errors))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
        monkeypatch.setattr(shutil, "which", lambda name: name if errors else None)
        return used

    return pretend


def torchrun(rank, here=2, everywhere=2):
    """What torchrun tells one of its processes."""
    names = ("RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "WORLD_SIZE")
    return dict(zip(names, map(str, (rank, rank, here, everywhere)), strict=True))


@pytest.fixture
def become(monkeypatch):
    return lambda *place: [monkeypatch.setenv(*pair) for pair in torchrun(*place).items()]


@pytest.mark.parametrize("error", [BUSY, FULL])
def test_a_busy_gpu_stops_auto_with_its_cause(gpus, tmp_path, capsys, error):
    gpus(error)
    assert main(["train", "mtcvae", "puppets", "--steps", "1", "-o", str(tmp_path / "run")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert error in line and "--device cpu" in line and not (tmp_path / "run").exists()


def test_auto_takes_the_cpu_where_waiting_would_not_help(gpus):
    gpus()
    assert pick_device().type == "cpu"
    gpus(OLD)
    with pytest.warns(UserWarning, match="no kernel image.*Using the CPU"):
        assert pick_device().type == "cpu"


@pytest.mark.parametrize("name", ["auto", "cuda", "cuda:1"])
def test_a_rank_tries_only_its_own_gpu(gpus, become, name):
    used = gpus(BUSY, None)
    become(1)
    assert pick_device(name) == torch.device("cuda:1") and used == [1]


@pytest.mark.parametrize("error", [BUSY, FULL, OLD])
def test_no_rank_takes_the_cpu_alone(gpus, become, error):
    gpus(None, error)
    become(1)
    with pytest.raises(ValueError, match="cuda:1 cannot be used: CUDA error"):
        pick_device()


def test_ranks_take_the_cpu_only_if_all_must(gpus, become):
    gpus()
    become(1)
    assert pick_device().type == "cpu"
    become(1, 2, 4)  # the other machine may have GPUs
    with pytest.raises(ValueError, match=r"no NVIDIA driver.*--device cpu"):
        pick_device()
    assert pick_device("cpu").type == "cpu"


def test_ranks_do_not_share_a_gpu(gpus, become):
    gpus(None)
    become(1)
    with pytest.raises(ValueError, match="Start at most 1 processes"):
        pick_device()
    with pytest.raises(ValueError, match="CUDA_VISIBLE_DEVICES"):
        join_processes(pick_device("cuda:0"))


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@needs_cuda
def test_on_cuda_a_full_gpu_stops_auto():
    done = python(
        "import torch, mtclib\n"
        "torch.cuda.set_per_process_memory_fraction(0.0)\n"
        "mtclib.load('mtcvae-puppets', device='auto')"
    )
    assert "ValueError: Device cuda cannot be used: CUDA out of memory" in done.stderr


@needs_cuda
def test_on_cuda_a_rank_opens_only_its_own_gpu():
    count = torch.cuda.device_count()
    code = (
        "import torch\n"
        "from mtclib.runs.devices import pick_device\n"
        f"print(pick_device(), [i for i in range({count}) if torch._C._cuda_hasPrimaryContext(i)])"
    )
    last = python(code, **torchrun(count - 1, count + 1, count + 1))
    assert last.stdout == f"cuda:{count - 1} [{count - 1}]\n", last.stderr
    extra = python(code, **torchrun(count, count + 1, count + 1))
    assert f"Start at most {count} processes" in extra.stderr


# Torch cannot reset its switches, so this runs in a process of its own. A fork is a fresh copy.
SWITCHES = """
import os, torch
from torch import backends as b
from mtclib.nn.blocks import full_float32

switches = [b.cuda.matmul, b.cudnn.conv, b.cudnn.rnn, b.mkldnn.matmul, b.mkldnn.conv, b.mkldnn.rnn]

def read():
    return [switch.fp32_precision for switch in switches]

for before in (
    "pass",
    "b.fp32_precision = 'tf32'",
    "b.cudnn.fp32_precision = 'tf32'",
    "b.cudnn.conv.fp32_precision = 'ieee'",
    "b.cudnn.allow_tf32 = False",
    "torch.set_float32_matmul_precision('medium')",
):
    for infer in (False, True):
        if os.fork():
            os.wait()
            continue
        exec(before)
        if infer:
            with full_float32():
                assert set(read()) == {"ieee"}, (before, read())
        seen = read()
        for switch in (b, b.cudnn):
            for precision in ("ieee", "tf32", "none"):
                switch.fp32_precision = precision
                seen += read()
        print(before, *seen, flush=True)
        os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_inference_leaves_the_precision_switches_as_if_it_had_not_run():
    done = python(SWITCHES)
    lines = done.stdout.splitlines()
    assert len(lines) == 12, done.stderr
    assert lines[1::2] == lines[::2]


@needs_cuda
def test_on_cuda_convolutions_keep_all_digits_only_within_full_float32():
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU has no TF32")
    images, filters = torch.randn(16, 128, 32, 32), torch.randn(128, 128, 3, 3)
    exact = F.conv2d(images.double(), filters.double())

    def error():
        return (F.conv2d(images.cuda(), filters.cuda()).cpu() - exact).std() / exact.std()

    with torch.backends.flags(fp32_precision="tf32"):
        with full_float32():
            assert error() < 2e-5
        assert error() > 1e-4
    if torch.__version__ >= "2.13":  # in 2.11, convolutions never follow this switch
        with torch.backends.flags(fp32_precision="ieee"):
            assert error() < 2e-5
