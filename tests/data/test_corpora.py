"""The loaders of the full data sets, on small trees and files in the official layouts."""

import math

import av
import h5py
import numpy as np
import pytest
import torch
from PIL import Image

import mtclib
from mtclib.data.description import clips_for
from mtclib.data.factor_grids import MPI3D, open_grid
from mtclib.models import MODELS
from mtclib.models.presets import preset_settings
from mtclib.video import face

RED = (200, 40, 40)


def frames(folder, names, size=(80, 60)):
    folder.mkdir(parents=True)
    for name in names:
        Image.new("RGB", size, RED).save(folder / name)


def movie(path, count, rate):
    """Frame ``i`` is grey level ``12 i``."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mpeg4", rate, width=80, height=60)
        for i in range(count):
            picture = np.full((60, 80, 3), 12 * i, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())


def everything(name, root):
    return mtclib.dataset(name, root=root).select(None)


@pytest.fixture(autouse=True)
def a_face_in_every_frame(monkeypatch):
    monkeypatch.setattr(face, "haar", lambda: lambda image: [np.array([40.0, 30, 30])])


@pytest.fixture
def ckplus(tmp_path):
    for subject, take, code in [(5, 1, 3), (5, 2, None), (10, 1, 2), (10, 4, 7), (11, 1, 5)]:
        path, stem = f"S{subject:03}/{take:03}", f"S{subject:03}_{take:03}"
        frames(tmp_path / "cohn-kanade-images" / path, [f"{stem}_{i:08}.png" for i in range(1, 8)])
        (tmp_path / "cohn-kanade-images" / path / ".DS_Store").touch()
        (tmp_path / "Emotion" / path).mkdir(parents=True)
        if code:
            (tmp_path / "Emotion" / path / f"{stem}_00000007_emotion.txt").write_text(
                f"   {code:.7e}\n"
            )
    return tmp_path


def test_ckplus(ckplus):
    clips = everything("ckplus", ckplus)
    assert [tuple(row.values()) for row in clips.labels.values()] == [
        ("S005", "disgust"),
        ("S010", "surprise"),
        ("S011", "happiness"),
    ]
    assert [f[-8:] for f, why in clips.left_out.items() if "contempt" in why] == [
        "S005/002",
        "S010/001",
    ]
    video = clips[0].video
    assert video.shape == (16, 3, 64, 64) and torch.equal(video[:, 0], video[:, 2])
    with pytest.raises(ValueError, match="Emotion_labels"):
        everything("ckplus", ckplus / "cohn-kanade-images")


def test_a_model_repeats_its_data_sets_preprocessing(ckplus, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    mtclib.train("mtcvae", "ckplus", run, steps=1, settings={"data.root": ckplus, "size": 32})
    model = mtclib.load(run)
    video = model.prepare(np.full((2, 60, 80, 3), RED, np.uint8))
    assert torch.equal(video[:, 0], video[:, 2]) and str(ckplus) not in str(model.history)


def test_mug(tmp_path):
    takes = ["001/anger/take000", "002/session0/fear/take001", "001/neutral/take000"]
    for take in [*takes, "001/mixed/take000", "001/anger/take000_end"]:
        frames(tmp_path / "subjects3" / take, [f"img_{i:04}.jpg" for i in range(3, 20)])
        (tmp_path / "subjects3" / take / "Thumbs.db").touch()
    clips = everything("mug", tmp_path)
    assert [tuple(row.values()) for row in clips.labels.values()] == [
        ("001", "anger"),
        ("002", "fear"),
    ]
    assert clips[0].video.shape == (17, 3, 64, 64) and clips.crop == "face"


def test_crema_d(tmp_path):
    folder = tmp_path / "VideoFlash"
    folder.mkdir()
    for name in ("1001_DFA_ANG_XX", "1002_IEO_NEU_XX", "1002_IEO_SAD_HI", "1076_MTI_SAD_XX"):
        with av.open(str(folder / f"{name}.flv"), "w") as file:
            stream = file.add_stream("flv", 30, width=80, height=60)
            for _ in range(20):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((60, 80, 3), np.uint8))))
            file.mux(stream.encode())
    for root in (tmp_path, folder):
        clips = everything("crema-d", root)
        labels = [tuple(row.values()) for row in clips.labels.values()]
        assert labels == [("1001", "anger"), ("1002", "neutral"), ("1002", "sadness")]
        assert (*clips.content_factors, *clips.motion_factors) == ("identity", "expression")
        assert clips[0].video.shape == (10, 3, 64, 64) and clips.crop == "face"
    (folder / "1003_DFA_FEA_XX.flv").write_text("version https://git-lfs")
    with pytest.raises(ValueError, match="git lfs pull"):
        everything("crema-d", tmp_path)


def test_a_mug_take_counts_once_whether_it_has_frames_an_avi_or_both(tmp_path):
    folder = tmp_path / "subjects3/001/anger"
    for take in ("take000", "take001"):
        frames(folder / take, [f"img_{i:04}.jpg" for i in range(5)])
    for name in ("take000/video.avi", "take001.avi", "take002/video.avi"):
        movie(folder / name, 3, 19)
    clips = everything("mug", tmp_path)
    lengths = {c.factors["file"].partition("anger/")[2]: len(c.video) for c in clips}
    assert lengths == {"take000": 5, "take001": 5, "take002/video.avi": 3}
    assert [file.partition("anger/")[2] for file in sorted(clips.left_out)] == [
        "take000/video.avi",
        "take001.avi",
    ]


@pytest.mark.parametrize(
    ("name", "file", "rate", "fps"),
    [
        ("taichi", "train/a#000000#000020.mp4", 10, 25),
        ("taichi", "train/a#000000#000020.mp4", 25, 25),
        ("mhad", "RGB/a1_s1_t1_color.avi", 15, 30),
        ("mhad", "RGB/a1_s1_t1_color.avi", 33, 30),
    ],
)
def test_a_corpus_keeps_every_frame_once(tmp_path, name, file, rate, fps):
    movie(tmp_path / file, 20, rate)
    clips = mtclib.dataset(name, root=tmp_path)
    shown = (clips[0].video.mean((1, 2, 3)) * 255 / 12).round()
    assert shown.tolist() == list(range(20)) and clips.fps == fps
    assert len(mtclib.dataset(name, root=tmp_path, fps=fps)[0].video) == 20
    assert len(mtclib.dataset(name, root=tmp_path, fps=fps / 2)[0].video) == 10
    stated = mtclib.dataset(name, root=tmp_path, fps=2 * rate, filmed_fps=0)
    assert len(stated[0].video) == 40


@pytest.mark.parametrize(("fps", "count"), [(25, 20), (12.5, 10)])
def test_a_model_meets_every_file_at_the_speed_of_its_training(tmp_path, fps, count):
    for i, name in enumerate(["train/a", "train/b", "test/c"]):
        movie(tmp_path / f"taichi/{name}#000000#000020.mp4", 18 + i, 10)
    movie(tmp_path / "mine.mp4", 16, 50)  # its clock is right
    settings = {"data.root": tmp_path / "taichi", "data.fps": fps, "size": 32, "chunk": 3}
    model = mtclib.train("mtcvae", "taichi", tmp_path / "run", steps=1, settings=settings)
    (clips,) = clips_for(model, "taichi", "test", root=tmp_path / "taichi")
    file = clips.root / clips.files[0]
    assert len(clips[0].video) == count
    assert torch.equal(model.prepare(file), clips[0].video)
    assert len(model.prepare(tmp_path / "mine.mp4")) == 16 * fps / 50


def test_mhad(tmp_path, monkeypatch):
    video = np.zeros((4, 480, 640, 3), np.uint8)
    video[:, :, 156:492] = 255
    for name in ("RGB-part1/a1_s8_t1_color", "RGB-part2/a27_s2_t4_color", "RGB-part2/notes"):
        mtclib.write_video(tmp_path / "mhad/a.mp4", video, fps=30)
        (tmp_path / "mhad" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "mhad/a.mp4").rename(tmp_path / "mhad" / f"{name}.avi")
    monkeypatch.setenv("MTCLIB_DATA", str(tmp_path))
    clips = everything("mhad", None)
    assert clips.classes == {"action": ("1", "27"), "identity": ("2", "8")}
    assert clips[0].video.shape == (4, 3, 96, 96) and clips[0].video.min() > 0.7


def test_taichi_in_both_forms(tmp_path):
    frames(tmp_path / "train/a-B_c#000010#000013.mp4", [f"{i:07}.png" for i in range(3)])
    mtclib.write_video(tmp_path / "test/xyz#000000#000004.mp4", np.zeros((4, 32, 32, 3), np.uint8))
    train, test = (mtclib.dataset("taichi", split, root=tmp_path) for split in ("train", "test"))
    assert (len(train[0].video), len(test[0].video), len(train), len(test)) == (3, 4, 1, 1)
    assert train.content_factors == {"identity": ("a-B_c", "xyz")} and not train.motion_factors


@pytest.mark.parametrize("name", ["ckplus", "mug", "mhad", "taichi", "3dshapes", "mpi3d"])
def test_a_missing_or_wrong_copy_is_named(tmp_path, monkeypatch, name):
    monkeypatch.delenv("MTCLIB_DATA", raising=False)
    with pytest.raises(FileNotFoundError, match=r"data\.root=PATH"):
        mtclib.dataset(name)
    with pytest.raises((ValueError, FileNotFoundError), match=r"nothing like|does not exist"):
        mtclib.dataset(name, root=tmp_path)


def numbered(sizes):
    """One-pixel pictures whose colour spells their row."""
    rows = np.arange(math.prod(sizes))
    return np.stack([rows >> 16, rows >> 8, rows], 1).astype(np.uint8)[:, None, None]


def factors_shown(video, sizes):
    rows = (video[:, :, 0, 0] * 255).round().long() @ torch.tensor([2**16, 2**8, 1])
    return dict(zip(sizes, np.unravel_index(rows.numpy(), list(sizes.values())), strict=True))


def test_3dshapes(tmp_path):
    with h5py.File(tmp_path / "3dshapes.h5", "w") as file:
        file.create_dataset(
            "images", data=numbered([480_000]), chunks=(15_000, 1, 1, 3), compression="gzip"
        )
    clips = mtclib.dataset("3dshapes", "test", size=8, root=tmp_path)
    sizes = {"floor": 10, "wall": 10, "object": 10, "scale": 8, "shape": 4, "angle": 15}
    assert len(clips) == 2_000
    for source, driver, truth in clips.swaps(20, seed=0):
        shown = factors_shown(truth, sizes)
        assert all((shown[name] == source.factors[name]).all() for name in clips.content_factors)
        for name in ("scale", "angle"):
            ends = driver.factors[f"first_{name}"], driver.factors[f"final_{name}"]
            assert shown[name][0] == ends[0] and (shown[name] == driver.factors[name]).all()
            assert min(ends) <= shown[name].min() <= shown[name].max() <= max(ends)


def test_a_damaged_unpacked_copy_is_unpacked_again(tmp_path, monkeypatch):
    monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path / "cache"))
    np.savez(tmp_path / "a.npz", images=numbered([6]))
    open_grid(tmp_path / "a.npz", "images", (2, 3))
    (unpacked,) = tmp_path.glob("cache/frames/*/*")
    unpacked.write_bytes(b"")
    assert open_grid(tmp_path / "a.npz", "images", (2, 3))[1, 2, 0, 0, 2] == 5


def test_mpi3d(tmp_path):
    np.savez_compressed(tmp_path / "mpi3d_real.npz", images=numbered([1_036_800]))
    clips, fastest = mtclib.dataset("mpi3d", size=8, root=tmp_path), np.zeros((2, 3, 2), int)
    assert list(MPI3D.SIZES.values()) == [6, 6, 2, 3, 3, 40, 40]
    for i in range(200):
        shown = factors_shown(clips[i].video, MPI3D.SIZES)
        speeds = [np.abs(np.diff(shown[axis])).max() for axis in ("across", "up")]
        cell = fastest[shown["size"][0], shown["light"][0]]
        cell[:] = np.maximum(cell, speeds)
    assert fastest.tolist() == [[[0, 4], [4, 0], [4, 4]], [[0, 2], [2, 0], [2, 2]]]

    np.savez(tmp_path / "complex.npz", images=numbered([460_800]))
    with pytest.raises(ValueError, match="holds 460,800"):
        mtclib.dataset("mpi3d", root=tmp_path / "complex.npz")


def test_the_official_dsprites_file_needs_no_pickle(tmp_path):
    images = np.zeros((3, 6, 40, 32, 32, 8, 8), np.uint8)
    for x in range(32):  # one lit pixel: its column tells x, and its row the scale
        images[:, range(6), :, x, :, range(6), x // 4] = 1
    np.savez_compressed(tmp_path / "d.npz", imgs=images.reshape(-1, 8, 8), metadata={"a": object})
    clip = mtclib.dataset("c-dsprites", size=8, official=tmp_path / "d.npz")[0]
    _, rows, columns = clip.video.amax(1).nonzero().T
    assert (rows == clip.factors["size"]).all()
    assert columns.tolist() == (np.rint(15.5 * (clip.factors["position"][:, 0] + 1)) // 4).tolist()


def test_the_papers_settings_for_each_set():
    def paper(model, data, *keys):
        return [preset_settings(MODELS[model], "paper", data)[key] for key in keys]

    assert paper("mtcvae", "3dshapes", "beta", "content_size", "motion_size") == [5, 12, 6]
    assert paper("shuffleflow", "mhad", "window", "batch") == [15, 16]
    assert paper("shuffleflow", "mpi3d", "batch") == [64]
