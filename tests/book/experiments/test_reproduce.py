import json
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import mtclib
from mtclib.book.experiments import equal_time, execute
from mtclib.book.experiments.plan import PROTOCOLS
from mtclib.book.experiments.recording import record
from mtclib.book.experiments.results import results
from mtclib.book.experiments.tables import TABLES
from mtclib.cli import main
from mtclib.data import DATASETS

MINE = """
import mtclib

class Mine(mtclib.MTCVAE):
    def loss_weights(self, progress):
        return super().loss_weights(progress) | {"blind": %s}
"""


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    """Few swaps, and tables of two rows."""
    monkeypatch.chdir(tmp_path)
    for name, protocol in PROTOCOLS.items():
        monkeypatch.setitem(PROTOCOLS, name, protocol._replace(pairs=4))
    for name, table in TABLES.items():
        rows = {label: replace(row, seeds={}) for label, row in list(table.rows.items())[-2:]}
        monkeypatch.setitem(TABLES, name, replace(table, rows=rows))


def reproduce(capsys, *args, status=0):
    assert main(["reproduce", *args]) == status
    return "".join(capsys.readouterr())


def test_a_dry_run_lists_runs_and_data_and_writes_nothing(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("mtclib.book.experiments.reproduce.step_seconds", lambda *_: 0.36)
    text = reproduce(capsys, "mtcvae-1", "--dry-run", "--preset", "paper", "--folds", "2")
    assert "mtcvae-frames-lpc-codes-paper-fold1" in text and "$MTCLIB_DATA/ckplus" in text
    assert "Scores: two/*" in text and text.count(" 10000 ") == 24  # 2 rows, 6 sets and 2 folds
    assert "about 120.0 hours on" in text  # each has 50,000 steps
    assert not list(tmp_path.iterdir())


def test_other_pairs_or_features_score_the_kept_weights(capsys, monkeypatch, tmp_path):
    args = "mtcvae-average", "--steps", "2"
    assert reproduce(capsys, *args).count("from step 0 to 2") == 2
    assert "about 0.0 hours" in reproduce(capsys, *args, "--pairs", "6", "--dry-run")
    for module in ("experiments.reproduce", "scores.papers"):
        other = ("other", lambda video: video.mean((2, 3)))
        monkeypatch.setattr(f"mtclib.book.{module}.reader", lambda *_, other=other: other)
    text = reproduce(capsys, *args, "--pairs", "6", "--features", "dinov2")
    assert text.count("from step 2 to 2") == 2 and "frechet/other" in text
    assert len([*tmp_path.glob("runs/*/checkpoint.safetensors")]) == 2
    records = [json.loads(path.read_text()) for path in tmp_path.glob("runs/records/mtcvae*")]
    assert sorted(content["scores"]["swaps"] for content in records) == [4, 4, 6, 6]


def test_finished_runs_are_skipped_others_resumed_and_stale_ones_replaced(
    capsys, monkeypatch, tmp_path
):
    args, real = ("mtcvae-average", "--steps", "2"), execute.evaluate

    def second_fails(model, *args, **options):
        if not model.settings.average_content:
            raise OSError("no luck")
        return real(model, *args, **options)

    monkeypatch.setattr(execute, "evaluate", second_fails)
    assert "1 of 2 runs failed" in reproduce(capsys, *args, status=1)
    monkeypatch.setattr(execute, "evaluate", real)
    text = reproduce(capsys, *args)
    assert "started" in text and "done" in text and "from step 2 to 2" in text
    assert "Training" not in reproduce(capsys, *args)

    path = tmp_path / "runs/records/mtcvae-puppets-codes-2steps.json"
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"versions": content["versions"] | {"judge": "old"}}))
    assert "stale (judge version was old" in reproduce(capsys, *args)
    assert json.loads(path.read_text())["scores"] == content["scores"]
    path.write_text("{")
    assert "not a whole record" in reproduce(capsys, *args, status=1)


def test_a_researchers_model_gets_a_row_that_goes_stale_with_its_code(
    capsys, monkeypatch, tmp_path
):
    monkeypatch.setitem(TABLES, "leaderboard", replace(TABLES["leaderboard"], rows={}))
    monkeypatch.setattr(equal_time, "measure", lambda *_: 2)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    (tmp_path / "rival.py").write_text(MINE % 2)
    args = "leaderboard", "--data", "puppets", "--model", "rival:Mine", "--set", "chunk=3"
    assert "Mine, chunk=3" in reproduce(capsys, *args)
    own = {"models": ["rival:Mine"], "settings": {"chunk": 3}}
    assert results("leaderboard", "puppets", "runs/records", **own)["Mine, chunk=3"]["steps"] == [2]
    (tmp_path / "rival.py").write_text(MINE % 3.5)
    del sys.modules["rival"]
    assert "stale (model version" in reproduce(capsys, *args, "--dry-run")


def test_the_baselines_can_come_from_the_shipped_records(capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(PROTOCOLS, "swaps", PROTOCOLS["swaps"]._replace(pairs=500))
    trained = []
    monkeypatch.setattr("mtclib.book.experiments.reproduce.run", lambda n, *_: trained.append(n))
    args = "leaderboard", "--data", "puppets", "--model", "mtcvae", "--set", "steps=2"
    text = reproduce(capsys, *args, "--shipped")
    assert trained == ["mtcvae-steps=2-puppets-timed"] and text.count("shipped") == 2
    assert f"{record('tcvae-puppets')['scores']['swap_skill']:z.2f}" in text
    reproduce(capsys, *args)
    assert len(trained) == 4


def test_a_training_setting_reaches_every_row_and_its_runs_are_kept_apart(capsys):
    reproduce(capsys, "mtcvae-average", "--steps", "2", "--set", "batch=2")
    records = sorted(Path("runs/records").glob("*-batch=2.json"))
    assert [json.loads(path.read_text())["training"]["batch"] for path in records] == [2, 2]
    assert "done" not in reproduce(capsys, "mtcvae-average", "--steps", "2", "--dry-run")


def test_the_chapters_own_runs_are_a_table_too(capsys):
    text = reproduce(capsys, "mtcvae-short", "--dry-run", "--shipped")
    assert "sprites-pictures" in text and text.count("shipped") == 2
    assert "only" in reproduce(capsys, "mtcvae-short", "--data", "lpc", status=1)


def test_a_model_that_does_twice_the_work_gets_fewer_steps():
    assert 4500 < equal_time.measure("mtcvae", "puppets", {}) < 9000
    assert equal_time.measure("mtcvae", "puppets", {"batch": 16}) < 3500


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["table-9"], "Unknown table"),
        (["mtcvae-e1"], "$MTCLIB_DATA/taichi"),
        (["mtcvae-1", "--data", "mug"], "$MTCLIB_DATA/mug"),
        (["mtcvae-1", "--pairs", "0"], "pairs must be"),
        (["mtcvae-1", "--folds", "6"], "5 folds"),
        (["mtcvae-1", "--set", "beta=2"], "needs --model"),
        (["mtcvae-1", "--model", "json:loads"], "not a subclass"),
        (["mtcvae-f1", "--features", "vgg"], "must be judge"),
        (["shipped", "--preset", "paper"], "no runs"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_trains(capsys, args, cause):
    text = reproduce(capsys, *args, status=1)
    assert cause in text and "Training" not in text


def test_a_data_folder_without_its_file_counts_as_missing(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("MTCLIB_DATA", str(tmp_path))
    (tmp_path / "3dshapes").mkdir()
    assert "3dshapes.h5, which is not there" in reproduce(capsys, "mtcvae-4", "--dry-run")


def stand_in(root, name, puppets):
    """A small tree in the official layout."""
    if name in ("3dshapes", "mpi3d"):
        (root / name).mkdir(parents=True)
        rows = np.arange({"3dshapes": 480_000, "mpi3d": 1_036_800}[name])
        images = np.stack([rows >> 13, rows >> 6, rows], 1).astype(np.uint8)[:, None, None]
        if name == "mpi3d":
            return np.savez(root / name / "mpi3d_real.npz", images=images)
        with h5py.File(root / name / "3dshapes.h5", "w") as file:
            return file.create_dataset("images", data=images)
    for i in range(20):
        who, what, take = i % 5 + 1, i // 5 % 2, i // 10
        path = {
            "ckplus": f"cohn-kanade-images/S00{who}/0{what}{take}",
            "mug": f"subjects3/00{who}/{('anger', 'fear')[what]}/take00{take}",
            "crema-d": f"VideoFlash/100{who}_DFA_{('ANG', 'FEA')[what]}_X{take}.mp4",
            "mhad": f"RGB/a{what + 1}_s{who}_t{take + 1}_color.mp4",
            "taichi": f"{('train', 'test')[take]}/v{who}#00000{what}#000100.mp4",
        }[name]
        path = root / name / path
        mtclib.write_video(path, puppets[i].video[:20], fps=25)
        if name in ("mhad", "crema-d"):
            path.rename(path.with_suffix(".avi" if name == "mhad" else ".flv"))
        if name == "ckplus":
            label = root / name / "Emotion" / path.parent.name / path.name / "S_emotion.txt"
            label.parent.mkdir(parents=True)
            label.write_text(f"{1 + 2 * what}.0e+00")


@pytest.mark.parametrize(
    ("table", "name", "score"),
    [
        ("mtcvae-3", "ckplus", "probe/content"),
        ("mtcvae-1", "mug", "ssim/source"),
        ("mtcvae-1", "crema-d", "ssim/source"),
        ("mtcvae-e1", "taichi", "frechet/judge"),
        ("mtcvae-2", "3dshapes", "all/factorvae"),
        ("flow-2", "mhad", "inception_score/action"),
        ("flow-2", "mpi3d", "r2/position"),
    ],
)
def test_tables_run_from_the_users_copy(capsys, monkeypatch, tmp_path, puppets, table, name, score):
    monkeypatch.setenv("MTCLIB_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(DATASETS[name], "classifier_steps", 2)
    monkeypatch.setattr("mtclib.video.face.haar", lambda: lambda image: [np.array([32, 32, 40.0])])
    last = dict(list(TABLES[table].rows.items())[-1:])
    monkeypatch.setitem(TABLES, table, replace(TABLES[table], rows=last))
    stand_in(tmp_path / "data", name, puppets)
    text = reproduce(capsys, table, "--data", name, "--steps", "2")
    (row,) = results(table, name, "runs/records", steps=2).values()
    assert np.isfinite(row[score]).all() and ("as published" in text) == (
        name not in ("mhad", "crema-d")
    )


@pytest.mark.slow
def test_several_runs_at_once(capsys):
    reproduce(capsys, "mtcvae-average", "--steps", "2", "--jobs", "2")
    rows = results("mtcvae-average", "puppets", "runs/records", steps=2)
    assert [row["steps"] for row in rows.values()] == [[2], [2]]
