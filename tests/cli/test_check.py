"""``mtclib check`` as a reader runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from mtclib.cli import main
from mtclib.models import MODELS

ROOT = Path(__file__).parents[2]
STEPS = ["gradients", "train", "mixed", "resume", "reenact", "paper", "compile"]
# Every Python that the check starts runs this first.
BARE = """
import sys

sys.modules.update(dict.fromkeys(
    "av IPython ipykernel ipywidgets jupyter_client nbformat tensorboard".split()
))

def no_network(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise SystemExit(f"The check used the network: {event}")

sys.addaudithook(no_network)
"""


# A busy machine must not make a step fail.
PATIENT = "import mtclib.cli.check as c; c.HUNG = 1e5; import mtclib.__main__"


def check(folder, *flags, **environment):
    """Run it as the user Ada, with no network, Jupyter, PyAV or data."""
    home = folder / "ada"
    (home / "tmp").mkdir(parents=True)
    (folder / "sitecustomize.py").write_text(BARE)
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "MTCLIB_DATA", "MTCLIB_CACHE"), str(home))
    environment |= {"LOGNAME": "ada", "TMPDIR": str(home / "tmp")}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, (folder, ROOT)))
    command = [sys.executable, "-c", PATIENT, "check", "-o", "report.json", *flags]
    done = subprocess.run(
        command, cwd=home, env=os.environ | environment, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    assert not list(home.glob("tmp/mtclib-check-*"))
    return done, json.loads((home / "report.json").read_text("utf-8"))


def having(status, steps):
    return [step for step, outcome in steps.items() if outcome["status"] == status]


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    """Two broken models, and then a sound one, on a machine without a compiler."""
    names = [f"tests.cli.models:{name}" for name in ("Killed", "Raises")]
    flags = [f"--model={name}" for name in [*names, "shuffleflow"]]
    folder = tmp_path_factory.mktemp("check")
    done, report = check(folder, "--device=cpu", *flags, CXX=str(folder / "no-compiler"))
    return done, {name.split(":")[-1]: steps for name, steps in report["results"].items()}, report


def test_it_fails_and_names_each_broken_model_and_step(broken):
    done, _, report = broken
    assert (done.returncode, report["passed"], report["finished"]) == (1, False, True)
    assert done.stderr.replace("tests.cli.models:", "") == (
        "mtclib: The check failed: Killed (train); Raises (gradients, train).\n"
    )
    assert "FAILED: tests.cli.models:Raises, gradients. RuntimeError" in done.stdout


def test_it_gives_each_cause(broken):
    _, results, _ = broken
    assert "The process ended" in results["Killed"]["train"]["why"]
    assert "train failed" in results["Killed"]["resume"]["why"]
    assert results["Raises"]["train"]["trace"][-1].startswith("tests.cli.models:")


def test_it_goes_on_to_the_sound_model(broken):
    done, results, _ = broken
    steps = results["shuffleflow"]
    assert list(steps) == STEPS
    assert set(having("ok", steps)) >= set(STEPS) - {"mixed", "paper", "compile"}
    assert "compiler" in steps["compile"]["why"] and "Skipped compile (shuffleflow)" in done.stdout
    assert "CUDA only" in steps["paper"]["why"]


def test_the_report_has_versions_and_nothing_of_the_user(broken):
    done, results, report = broken
    assert results["Raises"]["train"]["why"].endswith("kernel.so for <user>")
    for text in (done.stdout, json.dumps(report)):
        assert torch.__version__ in text and report["machine"]["processor"] in text
        assert not any(secret in text for secret in ("/ada", " ada", str(ROOT), sys.prefix))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--model mtcvea", "Did you mean 'mtcvae'"),
        ("--model os:path", "--model takes module:Name of a subclass"),
        ("-o report.txt", "ends in .json"),
        ("-o folder.json", "ends in .json"),
        ("-o file/report.json", "file"),
    ],
)
def test_a_bad_request_is_refused_at_once(tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("folder.json").mkdir()
    Path("file").touch()
    assert main(["check", *flags.split()]) == 1
    printed = capsys.readouterr()
    assert cause in printed.err and not printed.out


CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
def test_every_model_passes(tmp_path, device):
    done, report = check(tmp_path, "--device", device)
    assert done.returncode == 0 and report["passed"]
    for name in MODELS:
        assert {"gradients", "train", "resume", "reenact"} <= {
            *having("ok", report["results"][name])
        }
