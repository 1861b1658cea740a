import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from mtclib import dataset, write_video
from mtclib.data import cache
from mtclib.data.clips import SPLITS


def test_finds_nested_videos_and_frames_of_mixed_sizes_and_rates(videos, puppets):
    write_video(videos / "anna" / "wave.GIF", puppets[0].video[:5, :, :40], fps=5)
    write_video(videos / "anna" / "frames", puppets[0].video[:15])
    write_video(videos / "run" / "previews" / "1.gif", puppets[0].video[:5])
    (videos / "run" / ".lock").touch()
    write_video(videos / "unlocked" / "previews" / "1.gif", puppets[0].video[:5])
    (videos / "unlocked" / "checkpoint.safetensors").touch()
    (videos / "._0.mp4").write_text("a sidecar")
    clips = dataset(videos, size=32, fps=15)
    names = ["0.mp4", "1.mp4", "2.mp4", "anna/frames", "anna/wave.GIF"]
    assert [c.factors["file"] for c in clips] == names
    assert {c.video.shape for c in clips} == {(15, 3, 32, 32)}


@pytest.fixture
def tree(tmp_path):
    for person in "abcdefg":
        for action in ("run", "sit", "wave"):
            (tmp_path / person).mkdir(exist_ok=True)
            (tmp_path / person / f"{action}.mp4").touch()
    return tmp_path


def test_splits_by_file(tree):
    parts = [dataset(tree, split).files for split in SPLITS]
    assert [len(part) for part in parts] == [17, 2, 2] and len(set().union(*parts)) == 21


def test_splits_by_a_label_from_the_folders(tree):
    parts = [dataset(tree, s, levels="Person/action", split_by="person") for s in SPLITS]
    people = [{file[0] for file in part.files} for part in parts]
    assert [len(p) for p in people] == [5, 0, 2] and len(set().union(*people)) == 7
    assert parts[0].content_factors == {"person": tuple("abcdefg")}
    assert parts[0].motion_factors == {"action": ("run", "sit", "wave")}


def test_a_table_beside_the_videos_may_give_the_split(videos):
    (videos / "Labels.CSV").write_text("File;Who;Split\n0;a;Train\n1;b;validation\n2;b;test\n")
    clips = dataset(videos, "test", content="who")
    assert clips.splits == {"0.mp4": "train", "1.mp4": "val", "2.mp4": "test"}
    assert clips.factors(0) == {"who": 1, "split": 0, "file": "2.mp4"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"split_by": "person"}, "Unknown split_by 'person'"),
        ({"levels": "a/b/c"}, "does not lie deep enough"),
        ({"levels": "person", "content": "persn"}, "Did you mean 'person'"),
        ({"test_share": 0.5, "val_share": 0.6}, "leaves nothing to train on"),
        ({"crop": "center"}, "Did you mean 'centre'"),
    ],
)
def test_bad_options(tree, options, cause):
    with pytest.raises(ValueError, match=cause):
        dataset(tree, **options)


def test_a_video_is_decoded_once_until_it_changes(videos, monkeypatch):
    decoded, real = [], cache.stream_video
    monkeypatch.setattr(cache, "stream_video", lambda *a, **k: decoded.append(a) or real(*a, **k))
    shutil.rmtree(videos)
    write_video(videos / "a", np.zeros((2, 8, 8, 3), np.uint8))
    for path in (videos / "a").iterdir():  # all BMP files of one shape have one size
        Image.new("RGB", (8, 8)).save(path.with_suffix(".bmp"))
        path.unlink()
    assert not dataset(videos)[0].video.any() and not dataset(videos)[0].video.any()
    assert len(decoded) == 1

    path = videos / "a/000001.bmp"
    before = path.stat()
    Image.new("RGB", (8, 8), "white").save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert dataset(videos)[0].video[1].all() and len(decoded) == 2
    entry = cache.cached_video(videos / "a", 64, 25, "centre", None).parent
    assert len(list(entry.iterdir())) == 1, "the stale version is removed"
    assert dataset(videos, size=32)[0].video.shape[-1] == 32


def test_processes_share_the_cache(videos, tmp_path):
    script = (
        "import sys, mtclib, mtclib.data.cache as c; real = c.stream_video\n"
        "c.stream_video = lambda *a, **k: sys.stdout.write('decoded ') and real(*a, **k)\n"
        f"assert sum(len(clip.video) for clip in mtclib.dataset({str(videos)!r}, fps=15)) == 45"
    )
    runs = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in "abc"]
    assert sum(run.communicate()[0].count(b"decoded") for run in runs) == 3
    assert [run.returncode for run in runs] == [0, 0, 0]


def test_a_fingerprint_follows_the_bytes_and_not_the_name(videos):
    shutil.copy(videos / "0.mp4", videos / "copy.mp4")
    marks = dataset(videos).fingerprints
    assert marks["0.mp4"] == marks["copy.mp4"] and len(set(marks.values())) == 3


def test_a_clip_cannot_be_used_to_change_the_cache(videos):
    dataset(videos).pixels(0).zero_()
    assert torch.count_nonzero(dataset(videos).pixels(0))
