"""Nothing is lost: signals, kills, full disks and diverging losses, in real processes."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch

import mtclib
from mtclib.cli import main
from mtclib.files import read_rows
from mtclib.runs import session
from mtclib.runs.devices import cpu_threads
from tests.runs.helpers import train

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
SETTINGS = "--steps 60 --device cpu --set size=32 --set batch=2 --set chunk=3 --set augment=true"


def start(videos, out, before=""):
    script = f"import sys, signal, mtclib.cli\n{before}\nsys.exit(mtclib.cli.main())"
    # A shell's background job inherits an ignored Ctrl-C.
    script = script.replace("\n", "\nsignal.signal(2, signal.default_int_handler)\n", 1)
    command = [
        sys.executable,
        "-c",
        script,
        "train",
        "mtcvae",
        videos,
        "-o",
        out,
        *SETTINGS.split(),
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True
    )


def finish(videos, out):
    with cpu_threads(1):  # as in the other processes, since threads change the rounding
        assert main(["train", "mtcvae", str(videos), "-o", str(out), *SETTINGS.split()]) == 0
    return mtclib.load(out).state_dict(), read_rows(out / "log.csv")


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, puppets):
    folder = tmp_path_factory.mktemp("unbroken")
    for i in range(3):
        mtclib.write_video(folder / "videos" / f"{i}.mp4", puppets[i].video[:15])
    return folder / "videos", *finish(folder / "videos", folder / "run")


def assert_resumes(unbroken, videos, out):
    weights, log = finish(videos, out)
    torch.testing.assert_close(weights, unbroken[1], rtol=0, atol=0)
    assert log == unbroken[2] and not list(out.rglob(".draft-*"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_signal_to_the_whole_group_saves_the_last_step(tmp_path, unbroken, number, status):
    hook = (
        "import os, mtclib.trainer as l; real = l.reseed\n"
        f"l.reseed = lambda seed, step: (step == 16 and os.killpg(0, {number}), real(seed, step))"
    )
    process = start(unbroken[0], tmp_path, hook)
    assert process.wait() == status and "Saved at step 17" in process.stderr.read()
    assert mtclib.load(tmp_path).history["steps"] == 17
    assert_resumes(unbroken, unbroken[0], tmp_path)


def test_kills_in_the_middle_of_each_write_then_moved_folders(tmp_path, unbroken):
    for write in (1, 5, 6, 3):  # the first checkpoint; then a later one, its model and its log
        hook = (
            "import os, itertools; count = itertools.count(1)\n"
            f"os.fsync = lambda _: next(count) == {write} and os.kill(os.getpid(), 9)"
        )
        assert start(unbroken[0], tmp_path / "run", hook).wait() == -9
    process = start(unbroken[0], tmp_path / "run")
    wait_for(tmp_path / "run/previews/000036.webp", process)
    process.kill()
    assert process.wait() == -9
    videos = shutil.copytree(unbroken[0], tmp_path / "copied", copy_function=shutil.copy)
    assert_resumes(unbroken, videos, (tmp_path / "run").rename(tmp_path / "moved"))


def test_a_full_disk_gets_one_line_and_the_run_resumes(tmp_path, unbroken):
    hook = (
        "import resource, mtclib.trainer as l; real = l.reseed\n"
        "fill = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))\n"
        "l.reseed = lambda seed, step: (step == 16 and fill(), real(seed, step))"
    )
    process = start(unbroken[0], tmp_path, hook)
    assert process.wait() == 1
    assert process.stderr.read().splitlines()[-1].startswith("mtclib: There is no room on the disk")
    assert mtclib.load(tmp_path).history["steps"] == 12
    assert_resumes(unbroken, unbroken[0], tmp_path)


@pytest.mark.parametrize(
    ("parent", "interval"), [("disk", 1), ("MyDrive", 2), ("drive/Meine Ablage", 2)]
)
def test_checkpoints_follow_the_clock_but_less_often_on_drive(
    tmp_path, monkeypatch, parent, interval
):
    (tmp_path / "drive/.shortcut-targets-by-id").mkdir(parents=True)
    saved = []
    monkeypatch.setattr(session, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(session.Run, "save", lambda run: saved.append(run.step))
    train(tmp_path / parent / "run", steps=10)  # its previews come every two steps
    assert saved == list(range(0, 11, interval))


def test_weights_that_a_step_has_ruined_are_never_saved(tmp_path, videos):
    with pytest.raises(
        FloatingPointError, match=r"after step 1\. The last good weights, of step 0"
    ):
        settings = {"size": 32, "learning_rate": 1e12}
        mtclib.train("mtcvae", videos, tmp_path / "run", steps=5, settings=settings)
    assert all(
        t.isfinite() for t in mtclib.load(tmp_path / "run")(torch.rand(2, 10, 3, 32, 32)).values()
    )


def test_one_changed_byte_is_noticed(tmp_path, videos):
    mtclib.train("mtcvae", videos, tmp_path / "run", steps=1)
    data = bytearray((tmp_path / "run/model.safetensors").read_bytes())
    data[-1000] ^= 1
    (tmp_path / "run/model.safetensors").write_bytes(data)
    with pytest.raises(ValueError, match="do not match their checksum"):
        mtclib.load(tmp_path / "run")
