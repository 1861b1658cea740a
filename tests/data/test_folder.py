import os
import shutil
import subprocess
import sys
import warnings

import av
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
            (tmp_path / person / f"{action}.mp4").write_text(person + action)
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
        ({"val_share": 20}, "val_share is a share below 1, not 20. For 20%, write 0.2"),
        ({"test_share": "20%"}, "test_share is a share below 1, not '20%'"),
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


def transport_stream(path, codec="mpeg2video", container=None):
    with av.open(str(path), "w", container) as file:
        stream = file.add_stream(codec, 25, width=32, height=32)
        for i in range(12):
            picture = np.full((32, 32, 3), 20 * i + len(path.name), np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())


def test_whatever_ffmpeg_reads_is_a_clip_and_everything_else_is_named(videos):
    for name, container in [("a.ts", None), ("b.mxf", None), ("no suffix", "mpegts")]:
        transport_stream(videos / name, container=container)
    (videos / "notes.txt").write_text("Filmed in spring.\n" * 200)
    (videos / "script.ts").write_text("const a: number = 1;\n")
    (videos / "labels.csv").write_text("file,person\n0,a\n1,a\n2,b\na,b\nb,c\nno suffix,c\n")
    write_video(videos / "frames", np.zeros((3, 8, 8, 3), np.uint8))
    (videos / "frames/Thumbs.db").write_bytes(b"\1" * 99)
    Image.new("RGB", (8, 8)).save(videos / "poster.png")
    (videos / ".hidden.mp4").touch()
    with pytest.warns(UserWarning, match="no row for 1"):
        clips = dataset(videos)
    assert clips.files == ["0.mp4", "1.mp4", "2.mp4", "a.ts", "b.mxf", "frames", "no suffix"]
    assert [len(clips.pixels(i)) for i in (3, 4, 6)] == [12, 12, 12]
    others = ["frames/Thumbs.db", "notes.txt", "poster.png", "script.ts"]
    assert list(clips.left_out) == [".hidden.mp4", *others]
    with pytest.warns(UserWarning, match="Left out of .*: " + ".*".join(others)):
        clips.check()


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_that_lead_nowhere_or_in_a_circle_are_named(videos):
    (videos / "gone.mp4").symlink_to("nothing.mp4")
    (videos / "again").symlink_to(videos)
    clips = dataset(videos)
    assert len(clips) == 3 and list(clips.left_out) == ["again", "gone.mp4"]


def test_a_folder_without_videos_names_what_it_holds(tmp_path):
    (tmp_path / "videos.zip").write_bytes(b"PK\5\6" + bytes(18))
    with pytest.raises(ValueError, match=r"no videos.*videos\.zip"):
        dataset(tmp_path)


@pytest.mark.parametrize("fold", range(5))
def test_copies_share_a_split(tree, fold):
    shutil.copytree(tree, tree.with_name("both") / "first", dirs_exist_ok=True)
    shutil.copytree(tree, tree.with_name("both") / "backup", dirs_exist_ok=True)
    splits = dataset(tree.with_name("both"), fold=fold).splits
    assert all(splits[f] == splits[f.replace("first", "backup")] for f in splits)
    assert sorted(splits.values()).count("test") == 4


@pytest.mark.parametrize("fold", range(5))
def test_a_copy_under_two_people_keeps_both_people_together(tree, fold):
    shutil.copy(tree / "a/run.mp4", tree / "g/jog.mp4")
    shutil.copy(tree / "b/run.mp4", tree / "g/trot.mp4")
    splits = dataset(tree, levels="person", split_by="person", fold=fold).splits
    assert len({split for file, split in splits.items() if file[0] in "abg"}) == 1


def test_a_table_cannot_test_on_a_copy_of_a_training_file(videos):
    shutil.copy(videos / "0.mp4", videos / "3.mp4")
    (videos / "labels.csv").write_text("file,split\n0,test\n1,test\n2,train\n3,train\n")
    with pytest.warns(UserWarning, match="0.mp4 and 3.mp4 are copies"):
        assert dataset(videos, "test").files == ["1.mp4"]


@pytest.mark.parametrize(
    ("count", "options", "sizes"),
    [
        (9, {}, [9, 0, 0]),
        (10, {}, [6, 2, 2]),
        (19, {}, [15, 2, 2]),
        (30, {}, [24, 3, 3]),
        (12, {"levels": "person", "split_by": "person"}, [8, 2, 2]),
        (6, {"val_share": 0.2}, [4, 2, 0]),
        (12, {"val_share": 0}, [10, 0, 2]),
    ],
)
def test_validation_gets_two_or_none_because_a_swap_needs_two(tmp_path, count, options, sizes):
    for i in range(count):
        (tmp_path / f"{i}.mp4").write_text(str(i))
    assert [len(dataset(tmp_path, split, **options)) for split in SPLITS] == sizes


def test_a_folder_can_keep_the_files_and_the_split_of_an_earlier_run(videos):
    transport_stream(videos / "a.ts")
    shutil.copy(videos / "0.mp4", videos / "copy.mp4")
    earlier = {"0.mp4": "train", "1.mp4": "train", "2.mp4": "val", "copy.mp4": "test"}
    clips = dataset(videos).keeping(earlier)
    assert (clips.files, clips.splits) == (["0.mp4", "1.mp4"], earlier)
    assert clips.left_out == {"a.ts": "not in this run"}


@pytest.mark.parametrize("damage", [0, 1000, 3 * 64 * 64, "zeros"])
def test_a_damaged_cache_is_made_again(videos, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path / "cache"))
    right = dataset(videos).pixels(0).clone()
    (path,) = tmp_path.glob("cache/frames/*/*")
    path.write_bytes(bytes(right.numel()) if damage == "zeros" else path.read_bytes()[:damage])
    assert torch.equal(dataset(videos).pixels(0), right)


def test_a_cache_that_cannot_be_written_names_the_variable_once(videos, tmp_path, monkeypatch):
    (tmp_path / "home").touch()  # permissions would not stop a test that runs as root
    monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path / "home/cache"))
    with pytest.raises(OSError, match="Set the environment variable MTCLIB_CACHE"):
        dataset(videos).check()


@pytest.mark.parametrize("fps", [1e-9, 1e9])
def test_an_absurd_rate_is_refused(videos, fps):
    with pytest.raises(ValueError, match="fps"):
        dataset(videos, fps=fps)


def test_a_warning_about_every_file_is_shown_thrice_and_counted(videos, monkeypatch):
    def noisy(path, *args, **options):
        warnings.warn(f"{path.name} is odd.", stacklevel=1)
        return real(path, *args, **options)

    real = cache.stream_video
    monkeypatch.setattr(cache, "stream_video", noisy)
    for i in range(3, 8):
        shutil.copy(videos / "0.mp4", videos / f"{i}.mp4")
    with pytest.warns(UserWarning) as caught:
        dataset(videos).check()
    assert len(caught) == 4 and "5 more warnings" in str(caught[-1].message)
