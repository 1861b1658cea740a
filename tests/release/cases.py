"""What is asked of each release, and then of every later commit. It uses only released names."""

import csv
import io
from contextlib import redirect_stdout
from pathlib import Path

import torch

import mtclib
from mtclib.cli import main
from tests.release.own import Plain

HERE = Path(__file__).parent

PUPPETS = "puppets --set data.frames=8"
SEQUENTIAL = "window=4 features=8 width=8 content_size=4 motion_size=2"
MTCVAE = "chunk=3 content_size=4 motion_size=4 maps=4"
FLOW = "window=4 features=6 content_size=4 width=8 couplings=2"
# A run's model and data, its settings, its steps, and the steps at which it was interrupted. The
# models with stages stop once in each, so one resumed run crosses from the first to the second.
FIRST = {
    "mtcvae": (f"mtcvae {PUPPETS}", MTCVAE, 6, [3]),
    "shuffleflow": (f"shuffleflow {PUPPETS}", FLOW, 8, [2, 6]),
    "dsvae": (f"dsvae {PUPPETS}", SEQUENTIAL, 6, [3]),
    "cdsvae": (f"cdsvae {PUPPETS}", SEQUENTIAL, 6, [3]),
    "spyl": (f"spyl {PUPPETS}", SEQUENTIAL, 6, [3]),
    "svglp": (f"svglp {PUPPETS}", "window=4 features=8 width=8 motion_size=2", 6, [3]),
    "tcvae": (f"tcvae {PUPPETS}", "window=6 units=4", 6, [3]),
    "marionette": (f"marionette {PUPPETS}", "window=4 content_size=4 width=8", 20, [16, 19]),
    "folder": ("mtcvae ./videos", MTCVAE, 6, [3]),
    "own": ("tests.release.own:Plain tests.release.own:Bars", "", 6, [3]),
}
WATCHED = f"{MTCVAE} validate_every=1"
SECOND = {
    "folder": ("mtcvae ./videos", WATCHED, 6, [3]),
    "warp": ("warp ./videos", "motion_size=2 targets=2", 6, [1, 4]),
    "shuffleflow": (f"shuffleflow {PUPPETS}", f"{FLOW} validate_every=1", 8, [2, 6]),
    "tuned": ("mtcvae ./videos --init finished/folder", "data.fold=1 data.fps=15", 6, [3]),
    "recording": ("mtcvae long.mp4", f"{MTCVAE} data.frames=8", 6, [3]),
    "taichi": ("mtcvae taichi --set data.root=corpus", MTCVAE, 6, [3]),
    "own": FIRST["own"],
}
RUNS = {"01f2e99": FIRST, "3c2770f": SECOND}  # by commit, as both call themselves 0.1.0
EXPORTS = {
    "folder.npz": "encode finished/folder ./videos",
    "bars.npz": "encode finished/own tests.release.own:Bars --cls tests.release.own:Plain",
}


def printed(command):
    """Run a command, which must succeed, and return what it prints."""
    with redirect_stdout(io.StringIO()) as text:
        try:
            status = main(command.split())
        except SystemExit as stop:
            status = stop.code
    assert status == 0, f"mtclib {command}"
    return text.getvalue()


def train_command(release, name, out):
    what, settings, steps, _ = RUNS[release][name]
    settings = f"{settings} batch=2" + ("" if name == "own" else " size=32")
    flags = " ".join(f"--set {setting}" for setting in settings.split())
    return f"train {what} -o {out} --steps {steps} --seed 1 --device cpu {flags}"


def load(name, folder):
    return mtclib.load(folder, cls=Plain if name == "own" else None)


def log(folder):
    with open(Path(folder, "log.csv"), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def some(tensor, count):
    """Values from all over a tensor. The golden ratio keeps them off any one row or column."""
    flat = tensor.detach().flatten()
    places = (torch.arange(count, dtype=torch.float64) * 0.6180339887 % 1 * len(flat)).long()
    return flat if len(flat) <= count else flat[places]


def weights(model):
    """A few values of every parameter."""
    return torch.cat([some(p, 8) for _, p in sorted(model.named_parameters())])


def outputs(model):
    """The shapes, and some values, of all that a model makes of two fixed clips."""
    clips = mtclib.dataset("puppets", "test", size=model.settings.size, frames=8)
    videos = torch.stack([clips[0].video, clips[1].video])
    codes = model.encode(videos)
    made = {
        "content": codes.content,
        "motion": codes.motion,
        "content_variance": codes.content_variance,
        "motion_variance": codes.motion_variance,
        "unpooled": model.encode(videos, pool=False).content,
        "decoded": model.decode(codes),
        "swap": model.reenact(videos[0], videos[1]),
        "sample": model.sample(
            2,
            4,
            content=codes if model.needs_context else None,
            generator=torch.Generator().manual_seed(0),
        ),
    }
    return {
        name: {"shape": list(value.shape), "values": numbers(some(value, 96))}
        for name, value in made.items()
        if value is not None
    }


def numbers(tensor):
    return [float(f"{value:.5g}") for value in tensor.tolist()]
