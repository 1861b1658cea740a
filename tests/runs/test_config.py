"""``train --config``."""

import pytest

import mtclib
from mtclib.cli import main
from mtclib.runs.recipe import read_config
from tests.runs.helpers import same

OWN = """
from dataclasses import dataclass
import mtclib

@dataclass(frozen=True)
class Settings(mtclib.MTCVAE.Settings):
    widths: tuple = (1, None)
    note: str = 'a "β"'

class Mine(mtclib.MTCVAE):
    Settings = Settings
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(words, model="mtcvae"):
    return main(f"train {model} puppets --device cpu {words}".split())


def test_flags_win_over_the_file_and_the_file_over_the_preset(tmp_path):
    text = "steps = 9\nseed = 3\nsize = 32\nchunk = 3\nbeta = 2\nbeta_motion = 'none'\n"
    (tmp_path / "a.toml").write_text(text + "[data]\nframes = 8\n", "utf-8-sig", newline="\r\n")
    assert run("-o run --config a.toml --set beta=4 --steps 1") == 0
    history = mtclib.load("run").history
    expected = {"steps": 1, "seed": 3, "chunk": 3, "beta": 4, "beta_motion": None, "data.frames": 8}
    assert {key: history[key] for key in expected} == expected


def test_a_runs_own_settings_repeat_it_whatever_the_preset(tmp_path):
    (tmp_path / "mine_for_config.py").write_text(OWN, "utf-8")
    model = "mine_for_config:Mine"
    flags = "--set size=32 --set chunk=2 --set data.frames=4 --set beta_motion=none"
    assert run(f"-o a --steps 2 --seed 5 {flags}", model) == 0
    assert run("-o b --config a/settings.toml --preset paper", model) == 0
    assert run("-o a --config a/settings.toml", model) == 0
    with pytest.raises(ValueError, match="not part of mtclib"):
        mtclib.load("b")
    cls = __import__("mine_for_config").Mine
    a, b = (mtclib.load(name, cls=cls) for name in "ab")
    assert same(a, b) and a.settings == b.settings
    assert read_config("a/settings.toml") == read_config("b/settings.toml")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"networks = compact", "a.toml is not valid TOML: Invalid value (at line 1"),
        ("beta = 2".encode("utf-16"), "a.toml is not UTF-8"),
        (b"bata = 2", "Did you mean 'beta'"),
        (b"[model]\nbeta = 2", "Unknown setting 'model'"),
        (b"steps = 1.5", "steps must be a whole number"),
        (b"augment = 'no'", "augment must be true or false"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, capsys, content, cause):
    if content:
        (tmp_path / "a.toml").write_bytes(content)
    assert run("-o run --config a.toml") == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()
