import csv
import json
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mtclib
from mtclib.cli import main
from mtclib.evaluation.comparison import Comparison
from mtclib.evaluation.curves import COLOURS
from mtclib.files import read_rows

pytestmark = pytest.mark.filterwarnings("ignore:Not computed")

OWN = """import mtclib
class Blind(mtclib.MTCVAE):
    def loss_weights(self, progress):
        return super().loss_weights(progress) | {"blind": 3.0}
"""
RUNS = ["runs/plain-seed0", "runs/blind-0", "runs/plain-seed1", "runs/blind-1"]
LINE = f"compare {' '.join(RUNS)} --data videos --cls lab:Blind --pairs 4"


@pytest.fixture(scope="module")
def study(tmp_path_factory, puppets):
    """Two seeds each of MTC-VAE and of a reader's class, on a folder of 12 clips."""
    root = tmp_path_factory.mktemp("study")
    for i in range(12):
        mtclib.write_video(root / f"videos/{i}.mp4", puppets[i].video[:12], 15)
    (root / "lab.py").write_text(OWN)
    settings = "size=32 data.fps=15 data.val_share=.25 data.test_share=.25 validate_every=2"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setattr(sys, "path", list(sys.path))
        for run in RUNS:
            line = f"train {'mtcvae' if 'plain' in run else 'lab:Blind'} videos -o {run} --steps 4"
            line += f" --seed {run[-1]} --set {' --set '.join(settings.split())}"
            assert main(line.split()) == 0
    return root


@pytest.fixture
def here(study, monkeypatch):
    monkeypatch.chdir(study)
    monkeypatch.syspath_prepend(study)


def command(capsys, line, status=0):
    capsys.readouterr()
    with warnings.catch_warnings(action="always", category=UserWarning):
        assert main(line.split()) == status
    return capsys.readouterr()


def latex(folder):
    return " ".join((folder / "table.tex").read_text().split())


def test_seeds_are_grouped_and_scored_as_evaluate_scores_them(here, capsys):
    out, err = command(capsys, f"{LINE} --json")
    found = json.loads(out)
    assert found["groups"] == {"runs/plain": RUNS[::2], "runs/blind": RUNS[1::2]}
    alone = command(capsys, f"evaluate {RUNS[1]} videos --cls lab:Blind --pairs 4 --json").out
    assert json.loads(alone).items() <= found["scores"][RUNS[1]].items()
    values = [found["scores"][run]["content_drift"] for run in RUNS[::2]]
    expected = {"mean": np.mean(values), "std": np.std(values, ddof=1), "n": 2}
    assert found["summary"]["runs/plain"]["content_drift"] == pytest.approx(expected)
    assert expected["std"] > 0 and "resemblance" in found["summary"]["runs/blind"]
    assert err.count("Not computed") == 1 and "trained on" not in err


def test_what_is_not_another_seed_is_not_grouped(here):
    first, longer, wider = (mtclib.load(RUNS[i]) for i in (0, 2, 2))
    longer.history["steps"], wider.history["batch"] = 5, 8
    models = {"a": first, "a again": first, "longer": longer, "wider": wider}
    assert list(mtclib.compare(models, "videos", pairs=2).groups) == list(models)


def test_the_files_of_a_comparison(here, capsys, tmp_path):
    out, _ = command(capsys, f"{LINE} --best -o {tmp_path}")
    rows = read_rows(tmp_path / "scores.csv")
    assert sorted(row["model"] for row in rows) == sorted(RUNS)
    drift = [float(row["content_drift"]) for row in rows if row["group"] == "runs/blind"]
    means = {(r["group"], r["score"]): r["mean"] for r in read_rows(tmp_path / "table.csv")}
    assert float(means["runs/blind", "content_drift"]) == pytest.approx(np.mean(drift))
    assert "runs/plain & runs/blind \\\\" in latex(tmp_path)
    drawn = {colour for _, colour in Image.open(tmp_path / "curves.png").getcolors(2**20)}
    used = [(*bytes.fromhex(colour[1:]), 255) in drawn for colour in COLOURS[:3]]
    assert used == [True, True, False]
    assert Image.open(tmp_path / "swaps.png").height > 4 * 64
    picked = Path(out.splitlines()[-1].removeprefix("Picked by validation: "))
    saved, best = (
        mtclib.load(path, cls=mtclib.MTCVAE).state_dict()
        for path in (tmp_path / "picked.safetensors", picked / "best.safetensors")
    )
    assert all(saved[name].equal(best[name]) for name in best)

    command(capsys, f"compare mtcvae-puppets --data puppets --pairs 2 -o {tmp_path}")
    assert not (tmp_path / "curves.png").exists()  # no picture is left from the first


@pytest.mark.parametrize(
    ("name", "earlier"), [("table.tex", False), ("table.csv", True), ("curves.png", True)]
)
def test_a_file_that_compare_did_not_write_is_never_replaced(model, tmp_path, name, earlier):
    if earlier:
        mtclib.compare([model], "puppets", pairs=2, out=tmp_path)
    else:
        (tmp_path / "table.csv").write_text("group,score,mean,std,n\n")
    (tmp_path / name).write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(FileExistsError, match=name if earlier else "holds other files"):
        mtclib.compare([model], "puppets", pairs=2, out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_comparison_that_broke_off_is_replaced_and_notes_stay(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("mtclib.evaluation.comparison.write_sheet", lambda *_: 1 / 0)
        mtclib.compare([model], "puppets", pairs=2, out=tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    mtclib.compare([model], "puppets", pairs=2, out=tmp_path)
    assert (tmp_path / "swaps.png").exists() and (tmp_path / "notes.txt").read_text() == "mine"


def test_best_takes_the_best_step_and_keeps_its_group(here, tmp_path):
    for run in RUNS[::2]:
        shutil.copytree(run, tmp_path / run)
    marked = mtclib.load(RUNS[0])
    marked.history["steps"], marked.decoder = 1, mtclib.load(RUNS[2]).decoder
    marked.save(tmp_path / "marked.safetensors")
    (tmp_path / "marked.safetensors").replace(tmp_path / RUNS[0] / "best.safetensors")
    runs = {run: tmp_path / run for run in RUNS[::2]}
    best, last = (mtclib.compare(runs, "videos", best=b, pairs=2) for b in (True, False))
    alone = mtclib.compare({"marked": marked}, "videos", pairs=2).scores["marked"]
    assert best.scores[RUNS[0]] == alone != last.scores[RUNS[0]]
    assert list(best.groups) == ["runs/plain"]


def test_the_pick_is_the_best_seed_of_the_best_group_by_validation_alone():
    validation = {"a0": 0.9, "a1": 0.1, "b0": 0.6, "b1": 0.7}
    scores = {name: {"validation": v, "swap_skill": 1 - v} for name, v in validation.items()}
    assert Comparison.of(scores, {"a": ["a0", "a1"], "b": ["b0", "b1"]}).picked == "b1"


def test_latex_gets_its_own_signs_and_a_dash_for_a_missing_score():
    scores = {"a0": {"skill": -0.5}, "a1": {"skill": -0.7}, "b": {"other": 0.25}}
    text = " ".join(Comparison.of(scores, {"a|": ["a0", "a1"], "b": ["b"]}).latex().split())
    assert r"{lrr} \toprule & a\textbar{} & b \\ \midrule" in text
    assert r"skill & $-$0.600 $\pm$ 0.141 & -- \\" in text


def test_validation_reads_other_clips_than_the_table(puppets):
    names, val = ["tcvae-puppets", "mtcvae-puppets"], mtclib.dataset("puppets", "val")
    found = mtclib.compare(names, "puppets", pairs=4)
    assert found == mtclib.compare(names, puppets, val=val, pairs=4)
    with pytest.warns(UserWarning, match="No model is picked"):
        blind = mtclib.compare(names, puppets, pairs=4)
    assert (found.picked, blind.picked) == ("mtcvae-puppets", None)
    assert found.scores[names[0]].items() > blind.scores[names[0]].items()


def test_a_model_that_trained_on_the_clips_is_named(here, capsys, tmp_path):
    line = f"train mtcvae videos -o {tmp_path}/all --steps 1 --set size=32 --set data.fps=15"
    command(capsys, f"{line} --set data.val_share=0 --set data.test_share=0")
    out, err = command(capsys, f"compare {RUNS[0]} {tmp_path}/all --data videos --pairs 2")
    assert f"{tmp_path}/all trained on 3 of the 3 scored clips" in err and RUNS[0] not in err
    assert "3 of the 3 validation clips" in err and "overlap" in out


def test_the_split_is_that_of_a_model_that_knows_the_folder(here):
    stranger = mtclib.MTCVAE(size=32, networks="compact", motion_size=2)
    stranger.fps = 15
    assert "overlap" not in mtclib.compare([stranger, RUNS[0]], "videos", pairs=2).scores[RUNS[0]]


def test_a_users_text_stays_text(here, tmp_path):
    names = ["=1+1", r"50% & $_{a}^#~\input", "_hidden $x"]
    mtclib.compare(dict(zip(names, [RUNS[0]] * 3, strict=True)), "videos", pairs=2, out=tmp_path)
    for table in ("scores.csv", "table.csv"):
        cells = [
            cell for row in csv.reader((tmp_path / table).read_text().splitlines()) for cell in row
        ]
        assert "'=1+1" in cells and "=1+1" not in cells
    assert [row["model"] for row in read_rows(tmp_path / "scores.csv")] == names
    escaped = r"50\% \& \$\_\{a\}\^{}\#\textasciitilde{}\textbackslash{}input"
    assert f" & =1+1 & {escaped} & \\_hidden \\$x \\\\" in latex(tmp_path)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("runs/blind-0 --data videos", "--cls module:Name"),
        ("mtcvae-puppets --data videos", "mtcvae-puppets cannot be scored on the same clips"),
        ("--data videos --set data.crop=letterbox", "learned from crop=centre"),
        ("--data videos -o runs/plain-seed0", "holds other files"),
        ("--data videos -o videos/report", "would become clips"),
        ("--data videos --pairs 0", "pairs must be"),
        ("--data nowhere", "nowhere"),
    ],
)
def test_a_wrong_comparison_gets_one_line(here, capsys, more, cause):
    *_, message = command(capsys, f"compare {RUNS[0]} {more}", status=1).err.splitlines()
    assert cause in message


def test_inspecting_a_run_needs_no_class(here, capsys, tmp_path):
    line = f"inspect runs/blind-1 -o {tmp_path}/curves.png --json"
    found = json.loads(command(capsys, line).out)
    rows = read_rows(Path("runs/blind-1/validation.csv"))
    assert found["scores"]["best score"] == max(float(row["score"]) for row in rows)
    assert found["card"]["model"].startswith("lab:Blind") and found["settings"]["size"] == 32
    assert found["training"]["seed"] == 1 and found["code"]["version"] == mtclib.__version__
    assert found["data"]["videos"] == {"train": 6, "val": 3, "test": 3}
    assert Image.open(tmp_path / "curves.png").width > 500
