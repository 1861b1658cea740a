import json
from dataclasses import replace
from pathlib import Path

import pytest

import mtclib
from mtclib.book.experiments import equal_time, recording
from mtclib.book.experiments.catalogue import EXPERIMENTS, SHIPPED
from mtclib.book.experiments.plan import Request, plan
from mtclib.book.experiments.recording import RECORDS, read_record, record, staleness
from mtclib.book.experiments.results import published, results, shown
from mtclib.book.experiments.tables import TABLES
from mtclib.runs.saving import locate, read_model

# Records, but of no run.
BENCHMARKS = {"benchmark", "calibration", "fid", "lips", "lips-smiles", "emotions"}


@pytest.fixture(autouse=True)
def nothing_is_measured(monkeypatch):
    monkeypatch.setattr(equal_time, "measure", lambda *args: pytest.fail(f"Calibrate {args}."))


def test_every_record_belongs_to_a_run_and_is_fresh():
    runs = {}
    for line in (line for table in TABLES for line in plan(Request(table, folds=5))):
        for name, e in line.runs.items():
            assert runs.setdefault(name, e) == e, f"{name} means two different runs"
    recorded = {path.stem for path in RECORDS.glob("*.json")} - BENCHMARKS
    assert EXPERIMENTS.keys() <= recorded <= runs.keys()
    stale = {
        name: staleness(runs[name], read_record(RECORDS / f"{name}.json")) for name in recorded
    }
    assert {name: changes for name, changes in stale.items() if changes} == {}


def test_a_record_is_found_by_name_whichever_table_has_it():
    assert record("dsvae-puppets-seed1")["training"]["seed"] == 1
    with pytest.raises(ValueError, match="Unknown record"):
        record("dsvae-puppets-seed9")


def test_a_run_of_the_published_networks_keeps_its_swaps():
    name = "mtcvae-published-dsprites"
    cells, whole = recording.recorded_cells(name), recording.recorded_animation(name)
    assert cells.shape[:2] == (3, 4) and cells[2, 3].equal(whole[..., -64:, -64:])


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_weights_are_those_of_their_record(name):
    assert mtclib.load(name).history.items() <= record(name)["training"].items()


@pytest.mark.parametrize("name", ["lips", "lips-smiles", "emotions"])
def test_the_benchmarks_scored_the_shipped_warp_on_test_people(name):
    scored = recording.lips(name)
    assert scored.get("data") == "grid-unseen" or scored["split"] == "test"
    assert scored["checksum"] == read_model(locate("warp-grid"))[1]["checksum"]


@pytest.mark.parametrize("table", [name for name, table in TABLES.items() if table.paper])
def test_every_run_of_the_paper_preset_has_valid_settings(table):
    for line in plan(Request(table, "paper", folds=5)):
        assert all("paper" in name and recording.recipe(e) for name, e in line.runs.items())


@pytest.mark.parametrize("table", TABLES)
def test_published_figures_match_a_row(table):
    lines = plan(Request(table, "paper")) if TABLES[table].paper else []
    for data in {line.data for line in lines}:
        labels = {name for ln in lines for name in (ln.label, f"{ln.label}, {ln.scenario}")}
        assert published(table, data).keys() <= labels
        for row in published(table, data).values():  # shares, and never per cents
            unbounded = ("frechet", "inception_score", "marginal")
            assert all(0 <= v <= 1 for key, v in row.items() if not key.startswith(unbounded))


def test_three_published_figures():
    assert published("mtcvae-1", "moving-mnist")["MTC-VAE"]["two/factorvae"] == 0.95
    assert published("flow-2", "c-dsprites")["flow"]["r2/rotation"] == 0.895
    assert published("flow-2", "sprites")["C-DSVAE"]["accuracy/body"] == 0.5494


@pytest.mark.parametrize("key", ["model", "data", "judge", "scoring"])
def test_a_record_of_another_version_is_flagged_and_left_out(tmp_path, key):
    content = record("mtcvae-puppets")
    (tmp_path / "mtcvae-puppets.json").write_text(json.dumps(content))
    assert shown(results("leaderboard", "puppets", tmp_path))["MTC-VAE"]["runs"] == 1
    content["versions"][key] = "0"
    (tmp_path / "mtcvae-puppets.json").write_text(json.dumps(content))
    with pytest.warns(UserWarning, match=f"stale and left out: {key} version was 0"):
        assert shown(results("leaderboard", "puppets", tmp_path))["MTC-VAE"] == {"runs": "none"}


def test_changed_settings_make_a_record_stale():
    e, content = EXPERIMENTS["chunk3"], record("chunk3")
    assert staleness(replace(e, settings={}), content) == [
        "chunk was 3, now 5",
        "beta_motion was 60.0, now 100.0",
    ]
    assert staleness(replace(e, settings=e.settings | {"data.actions": 1}), content)
    without = replace(EXPERIMENTS["one-action"], settings={})
    assert staleness(without, record("one-action")) == ["data.actions was 1, now None"]


def test_the_mouths_share_of_the_steps_matters_only_to_a_warp_of_faces():
    for name, matters in {"warp-grid": True, "warp-weizmann-longer": False}.items():
        content = record(name)
        content["training"]["mouth_share"] = 0.123
        assert bool(staleness(EXPERIMENTS[name], content)) == matters


def test_a_pattern_shows_the_worst_score_of_each_run():
    rows = {"m": {"accuracy/a": [0.9, 0.1], "accuracy/b": [0.3, 0.5], "steps": [7, 7]}}
    assert shown(rows, {"accuracy/*": "worst"}) == {"m": {"worst": "0.20 ± 0.14", "runs": 2}}


@pytest.mark.parametrize("movement", ["opening", "width", "blinks", "nodding"])
def test_the_reference_page_gives_the_warps_recorded_scores(movement):
    talkers, smiles = (recording.lips(name)["scores"] for name in ("lips", "lips-smiles"))
    cells = [
        f"{scores[f'{movement}/timing']:.2f} / {scores[f'{movement}/range']:.2f}"
        for scores in (talkers["warp"], smiles["warp"], talkers["flow"])
    ]
    row = " | ".join([movement, *cells, f"{talkers['mirror'][f'{movement}/timing']:.2f}"])
    assert row in (Path(__file__).parents[3] / "book/reference/command-line.md").read_text("utf-8")
