"""The process that takes the steps of a check, and the report."""

import getpass
import json
import platform
from contextlib import closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
import torch

from mtclib.cli import main, trials
from mtclib.cli.check import Worker, attempt
from mtclib.cli.report import FAILED, OK, SKIPPED, Outcome, Report, anonymous, hardware
from tests.cli import models


@pytest.fixture
def here(monkeypatch):
    """Take the steps in this process."""
    monkeypatch.setattr(Worker, "take", lambda self, step, limit: attempt(step))


def test_a_device_that_cannot_be_used_still_gets_a_report(here, tmp_path, capsys):
    assert main(["check", "--device", "cuda:99", "-o", str(tmp_path / "report.json")]) == 1
    assert "device (open)" in capsys.readouterr().err
    report = json.loads((tmp_path / "report.json").read_text("utf-8"))
    assert "cannot be used" in report["results"]["device"]["open"]["why"]
    assert report["machine"]["torch"].startswith(torch.__version__)


def test_ctrl_c_leaves_what_was_found(here, tmp_path, monkeypatch, capsys):
    def interrupt(trial):
        raise KeyboardInterrupt

    monkeypatch.setitem(trials.STEPS, "train", interrupt)
    tiny = "tests.cli.models:Tiny"
    assert main(["check", "--model", tiny, "-o", str(tmp_path / "report.json")]) == 130
    assert "did not finish" in capsys.readouterr().out
    report = json.loads((tmp_path / "report.json").read_text("utf-8"))
    assert not report["passed"] and list(report["results"][tiny]) == ["gradients"]


def test_a_spoilt_or_hung_process_is_replaced_and_a_sound_one_is_kept(tmp_path):
    with closing(Worker(tmp_path / "log")) as worker:
        assert "illegal memory access" in worker.take(models.spoil_the_device, 600).why
        assert worker.take(models.use_the_device, 600).figures == {"sum": 2}
        process = worker.process
        assert process.is_alive()
        assert "was stopped" in worker.take(models.sleep, 0.2).why
        assert not process.is_alive()


def test_a_gpus_lack_of_memory_gets_its_cure():
    def step():
        raise torch.OutOfMemoryError("CUDA out of memory.")

    outcome = attempt(step)
    assert outcome.status == FAILED and outcome.trace[-1].endswith("in step")
    assert "GPU ran out of memory" in outcome.why and "micro_batch" in outcome.why


def test_a_gpu_is_described(monkeypatch):
    card = SimpleNamespace(name="Tesla T4", major=7, minor=5)
    monkeypatch.setattr("mtclib.cli.report.pick_device", torch.device)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**30, 15 * 2**30))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    facts = hardware("cuda:1")
    assert (facts["device"], facts["bfloat16"]) == ("cuda:1", "no")
    assert facts["gpu"] == "Tesla T4, compute capability 7.5"
    assert facts["gpu memory"] == "15.0 GiB, of which 1.0 are free"


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (r"in C:\Users\Ada L\a.py", r"in <home>\a.py"),
        (r"'c:\\users\\ada l\\a.py'", r"'<home>\\a.py'"),
        ("C:/Users/Ada L/a.py", "<home>/a.py"),
        ("D:/torchinductor_ada/x on LAB-7", "D:/torchinductor_<user>/x on <host>"),
        ("adam and nevada stay", "adam and nevada stay"),
    ],
)
def test_nothing_tells_whose_machine_it_is(monkeypatch, text, clean):
    monkeypatch.setattr(Path, "home", lambda: PureWindowsPath(r"C:\Users\Ada L"))
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    monkeypatch.setattr(platform, "node", lambda: "lab-7")
    assert anonymous(text) == clean


def test_the_report_gives_costs_warnings_and_what_was_skipped():
    report = Report({"device": "cuda"})
    cost = {"size": 64, "batch": 16, "step_seconds": 0.25, "steps": 72_000, "estimated_hours": 5}
    report.add("a", "paper", Outcome(OK, figures=cost | {"measured_gib": 3}))
    report.add("a", "compile", Outcome(SKIPPED, "no Triton", warnings=["a\nwarning"]))
    text = " ".join(str(report).split())
    assert "a 64 16 250 ms 3.00 GiB 72,000 ~5.0 h" in text
    assert "Warning in compile (a): a warning Skipped compile (a): no Triton" in text
