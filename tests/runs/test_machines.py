"""Machines other than this one: without NCCL or Triton, with Apple's GPU, with little memory."""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import mtclib
from benchmarks.memory import Meter, step_memory
from mtclib.cli import main
from mtclib.models import MODELS
from mtclib.nn.cutouts import _scaled
from mtclib.runs import devices, speed
from tests.runs.helpers import TINY, same, train

CPU = torch.device("cpu")


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "nccl"), (False, "gloo")])
def test_nccl_is_chosen_only_where_it_exists(monkeypatch, has_nccl, backend):
    chosen = []
    fake = SimpleNamespace(
        is_nccl_available=lambda: has_nccl,
        is_initialized=lambda: False,
        init_process_group=chosen.append,
        get_rank=lambda: 0,
        get_world_size=lambda: 2,
    )
    monkeypatch.setattr(devices, "dist", fake)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    devices.join_processes(torch.device("cuda:0"))
    assert chosen == [backend]


def test_where_compile_fails_training_goes_on_without_it(tmp_path, monkeypatch):
    def no_triton(graph, inputs):
        raise RuntimeError("Cannot find a working triton installation.")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=no_triton))
    with pytest.warns(UserWarning, match="without compile.*triton installation"):
        model = train(tmp_path / "a", steps=1, settings=TINY | {"compile": True})
    assert same(model, train(tmp_path / "b", steps=1))


@pytest.mark.parametrize("mixed", [False, True])
def test_more_than_eight_networks_are_all_compiled(monkeypatch, mixed):
    ran = []

    def counting(graph, inputs):
        return lambda *args: (ran.append(graph), graph(*args))[1]

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counting))
    monkeypatch.setattr(speed, "native_bfloat16", lambda device: True)
    networks = [nn.Sequential(*(nn.Tanh() for _ in range(n + 1))) for n in range(10)]
    with speed.accelerated(networks, CPU, mixed, compiled=True):
        ran.clear()
        for network in networks:
            network(torch.ones(2))
    assert len(ran) == 10


@dataclass(frozen=True)
class Output:
    value: torch.Tensor


def test_mixed_precision_passes_any_arguments_and_results(monkeypatch):
    class Network(nn.Linear):
        def forward(self, pair, *, scale):
            y = super().forward(pair["a"] + pair["b"]) * scale
            assert y.dtype == torch.bfloat16
            return y, {"list": [y, None], "index": y.argmax(), "own": Output(y), "name": "text"}

    monkeypatch.setattr(speed, "native_bfloat16", lambda device: True)
    network = Network(2, 2)
    with speed.accelerated([network], CPU, True, compiled=False):
        y, rest = network({"a": torch.ones(2), "b": torch.ones(2)}, scale=2)
    for value in (y, rest["list"][0], rest["own"].value):
        assert value.dtype == torch.float32 and value.requires_grad
    assert (rest["index"].dtype, rest["list"][1], rest["name"]) == (torch.int64, None, "text")


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.names.add(op.overloadpacket.__name__)
        return op(*args, **kwargs or {})


@pytest.mark.parametrize("side", [8, 24])
def test_a_pose_map_is_resized_without_the_backward_pass_that_mps_lacks(side):
    """Torch's native_functions.yaml gives ``_upsample_bilinear2d_aa_backward`` to CPU and CUDA."""
    x = torch.rand(2, 3, 16, 16, requires_grad=True)
    with Operations() as used:
        ours = _scaled(x, side)
        gradient = torch.autograd.grad(ours.square().sum(), x)
    assert "_upsample_bilinear2d_aa_backward" not in used.names
    theirs = F.interpolate(x, side, mode="bilinear", antialias=True)
    expected = theirs, torch.autograd.grad(theirs.square().sum(), x)
    torch.testing.assert_close((ours, gradient), expected)


@pytest.mark.parametrize("library", [torch, np], ids=["torch", "numpy"])
@pytest.mark.parametrize(
    "command", ["train mtcvae puppets -o run", "evaluate mtcvae-puppets puppets --pairs 2"]
)
def test_running_out_of_main_memory_gets_one_line(tmp_path, monkeypatch, capsys, command, library):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mtclib.MTCVAE, "posteriors", lambda *args: library.empty(2**58))
    assert main([*command.split(), "--device", "cpu"]) == 1
    line = capsys.readouterr().err.splitlines()[-1]
    assert line.startswith("mtclib: The machine ran out of memory")
    assert ("micro_batch" in line) == command.startswith("train")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"batch": 10**12}, "batch=1000000000000 needs at least .* has 1 GiB"),
        ({"batch": 5, "micro_batch": 2}, "leaves a part of the 5 windows with fewer"),
        ({"micro_batch": 0}, "micro_batch must be"),
        ({"validate_every": -1}, "validate_every must be"),
    ],
)
def test_a_batch_that_cannot_work_is_refused_at_once(tmp_path, monkeypatch, settings, cause):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**30))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(total=0))
    with pytest.raises(ValueError, match=cause):
        train(tmp_path / "run", settings=TINY | settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "size", [96, *(pytest.param(size, marks=pytest.mark.slow) for size in (64, 256))]
)
@pytest.mark.parametrize("name", MODELS)
def test_a_paper_preset_fits_12_gb(name, size):
    """12 GB are 11.2 GiB, of which CUDA and its workspaces take some."""
    assert step_memory(name, "mhad" if size == 96 else "folder", size)["gib"] < 9.5


def test_the_count_of_memory_follows_what_is_alive():
    with Meter() as meter:
        x = torch.empty(1000, device="meta", requires_grad=True)
        loss = x.view(10, 100).exp().neg().sum()  # exp keeps its result, and neg's is freed
    assert (meter.peak, meter.now) == (12_000 + loss.nbytes, 8000 + loss.nbytes)


@pytest.mark.parametrize(
    "command", ["train mtcvae puppets -o run", "evaluate mtcvae-puppets puppets"]
)
def test_a_gpu_out_of_memory_gets_one_line(tmp_path, monkeypatch, capsys, command):
    def full(*args):
        raise torch.OutOfMemoryError("CUDA out of memory.\nTried to allocate")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mtclib.MTCVAE, "posteriors", full)
    assert main(command.split()) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith("mtclib: The GPU ran out of memory")
