import hashlib
import runpy
from pathlib import Path

import pytest
import requests
import torch

from mtclib import dataset
from mtclib.data import DATASETS, download, needs, options_of
from mtclib.data.clips import SPLITS


@pytest.mark.parametrize(("name", "total"), [("puppets", 1728), ("sprites", 1296)])
def test_splits_share_no_character(name, total):
    assert sorted(c for split in SPLITS for c in dataset(name, split).characters) == list(
        range(total)
    )


@pytest.mark.parametrize("name", ["puppets", "sprites"])
def test_clips_are_deterministic_and_their_own_reenactment(name):
    clips = dataset(name, "test")
    a, b = clips[0], clips[-1]
    assert a.video.dtype == torch.float32 and 0 <= a.video.min() < a.video.max() <= 1
    assert torch.equal(a.video, dataset(name, "test")[0].video)
    assert torch.equal(clips.reenact(a, a), a.video)
    assert not any(torch.equal(clips.reenact(a, b), clip.video) for clip in (a, b))
    assert dataset(name, size=32, frames=11)[0].video.shape == (11, 3, 32, 32)


def test_puppets_blend_three_actions_or_keep_one(puppets):
    factors = puppets[0].factors
    assert len(set(factors["actions"])) == 3 and factors["pose"].shape == (48, 11)
    assert len(dataset("puppets", actions=1)[0].factors["actions"]) == 1


def test_every_content_factor_of_a_puppet_shows(puppets):
    clip = puppets[0]
    for name, classes in puppets.content_factors.items():
        drawn = [
            puppets.render(clip.factors | {name: i}, clip.factors["pose"][:1])
            for i in range(len(classes))
        ]
        assert len(torch.stack(drawn).unique(dim=0)) == len(classes)


def test_sprites_follow_the_benchmark():
    assert dataset("sprites").characters[:5].tolist() == [1116, 1135, 17, 469, 1293]
    assert len(dataset("sprites", "test")) == 2664
    video = dataset("sprites", frames=10)[0].video
    assert torch.equal(video[8:], video[:2])


def test_swaps_go_both_ways_between_different_characters(puppets):
    first, second, _ = puppets.for_scoring().swaps(3, seed=0)
    assert first.source is second.driver and first.driver is second.source


def test_weizmann_rotates_unseen_combinations():
    def combination(clip):
        return clip.factors["identity"], clip.factors["action"]

    held_out = []
    for fold in range(4):
        seen, test = (
            {combination(c) for c in dataset("weizmann", fold=fold)},
            dataset("weizmann", "test", fold=fold),
        )
        held_out += map(combination, test)
        for source, driver, _ in test.swaps(50, seed=0):
            assert (source.factors["identity"], driver.factors["action"]) not in seen
            assert combination(driver) not in seen
    assert len(held_out) == len(set(held_out)) == 32


def test_weizmann_can_hold_out_whole_people():
    held_out = []
    for fold in range(4):
        train, val, test = (
            dataset("weizmann", split, fold=fold, scenario="appearance")
            for split in ("train", "val", "test")
        )
        seen = {clip.factors["identity"] for clip in (*train, *val)}
        held_out += {clip.factors["identity"] for clip in test}
        for source, driver, _ in test.swaps(50, seed=0):
            assert len({source.factors["identity"], driver.factors["identity"]} - seen) == 2
            assert source.factors["action"] != driver.factors["action"]
    assert sorted(held_out) == list(range(9))


def test_weizmann_counts_the_clips_that_another_scenario_trained_on():
    def history(**options):
        return {f"data.{k}": v for k, v in dataset("weizmann", **options).describe().items()}

    people = dataset("weizmann", "test", fold=1, scenario="appearance")  # people 1 and 5
    assert "data.scenario" not in history()
    assert people.overlap(history(fold=1, scenario="appearance")) == 0
    assert (people.overlap(history(fold=0)), len(people)) == (5, 7)


def test_a_few_weizmann_pairs_are_a_sample_of_everyone_and_many_are_every_pair():
    test = dataset("weizmann", "test")

    def asked(count, seed):
        swaps = test.swaps(count, seed)
        return [(*s.factors.values(), *d.factors.values()) for s, d, _ in swaps]

    assert asked(8, 0) == asked(8, 0) != asked(8, 1) and len(set(asked(8, 0))) == 8
    every = asked(29, 0)
    assert {p[0] for seed in range(8) for p in asked(8, seed)} == {p[0] for p in every}
    assert len(set(every)) == 29 and asked(37, 0)[29:] != every[:8]
    assert asked(100, 0) == (every * 4)[:100], "the recorded runs asked these"


def test_a_download_into_a_cache_that_cannot_be_written_names_the_variable(tmp_path, monkeypatch):
    (tmp_path / "home").touch()  # permissions would not stop a test that runs as root
    monkeypatch.delenv("MTCLIB_DATA", raising=False)
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path / "home/cache")
    monkeypatch.setattr(requests, "get", lambda *a, **k: pytest.fail("It went online."))
    with pytest.raises(OSError, match="MTCLIB_CACHE"):
        dataset("sprites")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("pupets", {}, "neither a folder nor one of"),
        ("puppets", {"split": "validation"}, "Unknown split"),
        ("puppets", {"crop": "face"}, "Unknown option of puppets 'crop'"),
        ("puppets", {"actions": 7}, "at most 6"),
        ("weizmann", {"fold": 4}, "from 0 to 3"),
        ("weizmann", {"scenario": "motion"}, "Unknown scenario"),
    ],
)
def test_bad_requests(name, options, cause):
    with pytest.raises(ValueError, match=cause):
        dataset(name, **options)


def test_a_set_says_where_it_comes_from_and_which_options_it_takes(monkeypatch, tmp_path):
    monkeypatch.setenv("MTCLIB_DATA", str(tmp_path))
    own = {"ckplus", "mug", "crema-d", "mhad", "taichi", "3dshapes", "mpi3d"}
    assert {name for name in DATASETS if not needs(name)[0]} == own
    (tmp_path / "mpi3d").mkdir()
    assert not needs("mpi3d")[0]
    (tmp_path / "mpi3d/mpi3d_real.npz").touch()
    assert needs("mpi3d")[0]
    assert options_of("lpc") == ["size", "frames", "fold", "scenario", "clips", "root"]


def test_checksums_match_the_public_files():
    for path, (checksum, _) in download.registry().items():
        file = download.public_file(*path.split("/", 1))
        assert hashlib.sha256(file.read_bytes()).hexdigest() == checksum


def test_a_fetched_folder_serves_every_public_set(tmp_path, monkeypatch):
    for path in download.registry():  # skips the test if they cannot be had
        download.public_file(*path.split("/", 1))
    monkeypatch.setattr("sys.argv", ["fetch_data.py", str(tmp_path)])
    runpy.run_path(Path(__file__).parents[2] / "tools/fetch_data.py")
    for name in ("sprites", "lpc", "moving-mnist", "weizmann"):
        assert dataset(name, root=tmp_path)[0].video.any()
    assert len(list(tmp_path.glob("grid/*.mpg"))) == 10


def test_no_network_names_the_way_out(tmp_path, monkeypatch):
    def offline(*args, **kwargs):
        raise requests.ConnectionError

    monkeypatch.delenv("MTCLIB_DATA", raising=False)
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(requests, "get", offline)
    with pytest.raises(download.MissingDataError, match="set MTCLIB_DATA"):
        dataset("sprites")


@pytest.mark.parametrize("actions", [1, 3])
def test_puppets_are_scored_on_the_characters_that_were_asked_for(actions):
    clips = dataset("puppets", "test", clips=12, actions=actions, scenario="appearance")
    assert list(clips.for_scoring().characters) == list(clips.characters) and len(clips) == 12
