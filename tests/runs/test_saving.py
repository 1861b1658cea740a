import json
import sys

import pytest
import safetensors.torch
import torch

import mtclib
from mtclib.cli import main
from mtclib.runs import saving


class Mine(mtclib.MTCVAE):
    pass


def test_a_subclass_must_be_named_to_load(tmp_path):
    model = Mine(size=32).to(memory_format=torch.channels_last_3d)
    model.fps = 12.5
    saving.save(model, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=r"Mine.*cls="):
        mtclib.load(tmp_path)
    loaded = mtclib.load(tmp_path, cls=Mine)
    assert (type(loaded), loaded.fps, loaded.settings) == (Mine, 12.5, model.settings)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_missing_damaged_and_newer_files(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(FileNotFoundError, match="mtcvae-puppets"):
        mtclib.load(tmp_path)
    path.write_bytes((saving.PRETRAINED / "mtcvae-puppets.safetensors").read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged"):
        mtclib.load(tmp_path)
    saving.write_tensors(path, {}, {"format": 2})
    with pytest.raises(ValueError, match="format 2"):
        mtclib.load(tmp_path)
    with pytest.raises(ValueError, match="not a saved model"):
        mtclib.load(saving.PRETRAINED / "judge-puppets.safetensors")


def edited(path, key, value):
    """A shipped model, with one entry of its metadata replaced."""
    weights, header = saving.read_tensors(saving.PRETRAINED / "mtcvae-puppets.safetensors")
    section, _, key = key.rpartition("/")
    (header[section] if section else header)[key] = value
    safetensors.torch.save_file(weights, path, {"mtclib": json.dumps(header)})
    return str(path)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("format", float("inf")),
        ("model", ["mtcvae"]),
        ("settings", None),
        ("settings/chunk", "five"),
        ("settings/self", 1),
        ("settings/maps", 10**30),
        ("preprocessing", {}),
        ("preprocessing", 3),
        ("preprocessing/fps", "fast"),
        ("preprocessing/fps", 1e9),
        ("preprocessing/crop", ["face"]),
        ("history", []),
        ("history/data.splits", ["a"]),
        ("history/data.options", "x"),
        ("history/data.clips", "many"),
    ],
)
def test_edited_metadata_gives_one_line_that_names_the_file(tmp_path, videos, capsys, key, value):
    path = edited(tmp_path / "edited.safetensors", key, value)
    assert main(["evaluate", path, str(videos), "--pairs", "2"]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "edited.safetensors" in message


def test_no_command_imports_the_module_that_a_file_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "named_by_a_file.py").write_text("from mtclib import MTCVAE as Theirs")
    edited(tmp_path / "m.safetensors", "model", "named_by_a_file:Theirs")
    assert main(["inspect", "m.safetensors"]) == 0
    for line in ("compare m.safetensors --data puppets", "export m.safetensors -o m.onnx"):
        assert main(line.split()) == 1 and "--cls" in capsys.readouterr().err
    assert "named_by_a_file" not in sys.modules
