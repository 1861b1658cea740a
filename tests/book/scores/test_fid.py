from types import SimpleNamespace

import pytest

import mtclib
from benchmarks import fid
from mtclib.book.experiments.execute import folder_of
from mtclib.book.experiments.plan import Request, plan


def rows_of_pixels(frames):
    return frames.mean(3).flatten(1)


def test_fid_is_zero_for_a_model_that_copies_the_driver_and_not_for_the_truth():
    models = {"copy": SimpleNamespace(reenact=lambda source, driver: driver)}
    found = fid.distances(models, mtclib.dataset("puppets", "test"), rows_of_pixels, frames=8)
    assert found["copy"] == pytest.approx(0, abs=1e-6) and found["true swaps"] > 0.01


def test_table_ones_fid_trains_the_runs_that_reproduce_would(monkeypatch, tmp_path):
    short = Request("mtcvae-1", data=["dsprites"], steps=1)
    monkeypatch.setattr(fid, "plan", lambda request: plan(short)[3:4])
    monkeypatch.setattr(fid, "inception_v3", lambda device: rows_of_pixels)
    monkeypatch.setattr(fid, "RUNS", tmp_path)
    found = fid.of_table("dsprites", "cpu", frames=8)
    assert found["MTC-VAE"] > found["true swaps"] > 0
    ((name, run),) = plan(short)[3].runs.items()
    assert list(tmp_path.iterdir()) == [folder_of(name, run, tmp_path)]
