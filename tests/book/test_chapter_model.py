from types import SimpleNamespace

import pytest

import mtclib
from mtclib.book import chapter_model


def test_training_that_stops_early_leaves_no_older_model_posing_as_the_readers(monkeypatch):
    def interrupted(*args, **options):
        raise KeyboardInterrupt

    notebook = SimpleNamespace(user_ns={"chapter_model": chapter_model})
    monkeypatch.setattr("IPython.core.getipython.get_ipython", lambda: notebook)
    monkeypatch.setattr(mtclib, "train", interrupted)
    cell = "model = chapter_model('mtcvae', 'puppets', MODE)"
    exec(f"MODE = 'shipped'; {cell}", notebook.user_ns)
    assert "model" in notebook.user_ns
    with pytest.raises(KeyboardInterrupt):
        exec(f"MODE = 'small'; {cell}", notebook.user_ns)
    assert "model" not in notebook.user_ns


def test_the_full_run_after_a_short_one_starts_afresh(tmp_path, monkeypatch):
    short = chapter_model("mtcvae", "puppets", "small", tmp_path, 1)
    assert short.history["steps"] == 1
    folders = []
    monkeypatch.setattr(mtclib, "train", lambda *args, **_: folders.append(args[2]) or short)
    chapter_model("mtcvae", "puppets", "small", tmp_path, None)
    assert folders == [tmp_path / "small"] and not folders[0].exists()


def test_a_misspelt_mode_is_refused():
    with pytest.raises(ValueError, match="Choose from 'shipped', 'small', 'paper'"):
        chapter_model("mtcvae", "puppets", "Small", "runs", None)
