"""The commands keep what a model was trained with."""

import pytest

import mtclib
from mtclib.cli import main
from tests.data.test_corpora import movie


def test_a_class_with_a_new_layer_starts_from_a_shipped_model(videos, monkeypatch, capsys):
    monkeypatch.chdir(videos.parent)
    gated = "tests.runs.test_resuming:Gated"
    assert main(f"train {gated} videos -o run --steps 1 --init mtcvae-puppets".split()) == 0
    assert "start untrained: gate." in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore")
def test_reenact_reads_a_file_of_the_corpus_as_training_did(tmp_path):
    for frames in (19, 20):
        movie(file := tmp_path / f"taichi/train/a#000000#0000{frames}.mp4", frames, 10)
    settings = {"data.root": tmp_path / "taichi", "size": 32, "validate_every": 0}
    model = mtclib.train("mtcvae", "taichi", tmp_path / "run", steps=1, settings=settings)
    mtclib.reenact_files(model, file, file, tmp_path / "out")
    assert len(mtclib.read_video(tmp_path / "out")) == 20
