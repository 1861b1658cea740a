"""The scores that single chapters show of their own runs."""

import json
import sys
from types import SimpleNamespace

import pytest
import torch

import mtclib
from mtclib import dataset
from mtclib.book.experiments.catalogue import SHIPPED, Experiment
from tools import records
from tools.records import lip_timing, lost_factors, overlapped_skill


def test_overlapping_gives_back_the_skill_that_padding_loses():
    clips, shipped = mtclib.dataset("puppets", "val"), mtclib.load("mtcvae-puppets")
    padded = mtclib.MTCVAE(**vars(shipped.settings) | {"overlap_tail": False})
    padded.load_state_dict(shipped.state_dict())
    good, bad = (mtclib.evaluate(m, clips, pairs=2)["swap_skill"] for m in (shipped, padded))
    assert overlapped_skill(padded, clips, 2)["overlapped/swap_skill"] == pytest.approx(good)
    assert bad < good


@pytest.mark.parametrize(("copied", "leaking"), [(0, "expression"), (1, "person")])
def test_a_copy_of_one_input_rebuilds_every_factor_and_leaks_the_others(copied, leaking):
    model = SimpleNamespace(reenact=lambda *pair: pair[copied], device=torch.device("cpu"))
    scores = lost_factors(model, dataset("expressions", "val"), 3)
    clean = {
        "rebuilt/person": 1,
        "rebuilt/expression": 1,
        "leaked/person": 0,
        "leaked/expression": 0,
    }
    assert scores == clean | {f"leaked/{leaking}": 1}


@pytest.mark.parametrize("gain", [0.5, -1])
def test_lip_timing_follows_the_drivers_mouth_at_any_range(gain):
    clips, model = dataset("grid", "test"), SimpleNamespace(reenact=lambda _, driver: gain * driver)
    assert lip_timing(model, clips, clips) == pytest.approx(gain / abs(gain))


def test_shipping_replaces_the_record_the_animation_and_the_weights(tmp_path, monkeypatch):
    name, package = "flow-seed0", tmp_path / "package"
    trial = Experiment("c-dsprites", {"data.clips": 4}, 2, pairs=2, model="shuffleflow")
    monkeypatch.setattr(records, "every_run", lambda folder: {name: trial})
    monkeypatch.setitem(SHIPPED, name, trial)
    for folder in ("RECORDS", "PRETRAINED"):
        monkeypatch.setattr(records, folder, package)
    monkeypatch.setattr(sys, "argv", ["", name, "--ship", "-o", str(tmp_path / "runs")])
    records.main()
    record = json.loads((package / f"{name}.json").read_text())
    assert {"elbo", "swap_skill"} <= record["scores"].keys()
    shipped = mtclib.load(package / f"{name}.safetensors")
    assert shipped.history.items() <= record["training"].items()
    assert mtclib.read_video(package / f"{name}.webp").shape[1:3] == (64, 4 * 66 - 2)
