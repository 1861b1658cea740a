"""How large an output may be, and what ``reenact`` refuses before it draws."""

import av
import numpy as np
import pytest
from PIL import Image

import mtclib
from mtclib.cli import main
from mtclib.portrait.photograph import Portrait
from mtclib.video.write import to_pixels

pytestmark = pytest.mark.filterwarnings("always::UserWarning")  # the command prints them


def talker(index, frames=1):
    return to_pixels(mtclib.dataset("faces", "val", size=128, frames=frames)[index].video)


def photograph(width, height):
    wide = np.pad(talker(0)[0], [(26, 26), (56, 56), (0, 0)], "edge")
    Image.fromarray(wide).resize((width, height)).save("photo.jpg")


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mtclib.write_video("driver.mp4", talker(2, 3), 30)
    photograph(480, 360)


def reenact(flags, model="warp-grid", driver="driver.mp4"):
    return main(["reenact", model, "photo.jpg", driver, *flags.split()])


def header(path):
    with av.open(path) as movie:
        stream = movie.streams.video[0]
        return stream.width, stream.height, stream.codec_context.level


@pytest.mark.parametrize("flags", ["", "--side-by-side", "--size 5000"])
def test_a_phones_photograph_gives_a_movie_that_windows_plays(capsys, flags):
    photograph(4032, 3024)
    assert reenact(f"-o out.mp4 {flags}") == 0
    (width, height, level), said = header("out.mp4"), capsys.readouterr().err
    assert level == 51 and width * height > 8_000_000
    assert width / height == pytest.approx(11 / 3 if "side" in flags else 4 / 3, rel=0.002)
    assert said.count("shrunk") == 1 and f"{width}x{height}" in said


@pytest.mark.parametrize(
    ("width", "height", "fps"), [(4032, 3024, 10), (3840, 2160, 60), (9001, 301, 25)]
)
def test_write_video_shrinks_as_well(width, height, fps):
    frames = np.zeros((1, height, width, 3), np.uint8)
    frames[:, :, width // 2 :] = 200
    with pytest.warns(UserWarning, match=rf"shrunk from {width}x{height}"):
        mtclib.write_video("out.mp4", frames, fps, quick=True)
    with av.open("out.mp4") as movie:
        row = next(movie.decode(video=0)).to_ndarray(format="rgb24")[-1, :, 0]
    assert header("out.mp4")[2] <= 51 and (row > 100).mean() == pytest.approx(0.5, abs=0.002)


@pytest.mark.filterwarnings("error")
def test_4k_at_30_frames_a_second_is_left_alone():
    mtclib.write_video("out.mp4", np.zeros((1, 2160, 3840, 3), np.uint8), 30)
    assert header("out.mp4") == (3840, 2160, 51)


@pytest.mark.parametrize(
    ("model", "flags", "shape"),
    [
        ("warp-grid", "--size 40", (30, 40)),  # the face is then too small to be found
        ("warp-grid", "--size 640", (480, 640)),
        ("warp-grid", "--size 330 --side-by-side", (90, 330)),
        ("mtcvae-puppets", "--size 100", (100, 100)),
        ("mtcvae-puppets", "--size 301 --side-by-side", (100, 301)),
    ],
)
def test_size_sets_the_longer_side_of_the_same_video(model, flags, shape):
    assert reenact(f"-o sized {flags}", model) == 0
    assert reenact(" ".join(["-o whole", *flags.split()[2:]]), model) == 0
    sized, whole = mtclib.read_video("sized"), mtclib.read_video("whole")
    expected = np.array([Image.fromarray(frame).resize(shape[::-1]) for frame in whole], int)
    # Two filters for resizing differ by about two grey levels on hair and lashes.
    assert sized.shape == expected.shape and abs(sized - expected).mean() < 2.5


def test_a_scaled_photograph_moves_in_the_same_place():
    def moved(name):
        frames = mtclib.read_video(name).astype(int)
        change = abs(frames - frames[0]).sum((0, 3))
        return [np.average(place, weights=change) for place in np.indices(change.shape)]

    mtclib.write_video("driver.mp4", talker(2, 12))
    assert reenact("-o whole") == reenact("-o half --size 240") == 0
    assert moved("half") == pytest.approx(np.divide(moved("whole"), 2), abs=3)


@pytest.mark.parametrize("size", [0, -4, 8193])
def test_an_absurd_size_is_refused(capsys, size):
    assert reenact(f"-o out.mp4 --size {size}") == 1 and "size must" in capsys.readouterr().err


@pytest.mark.parametrize("out", ["out.gif", "out.webp"])
def test_a_huge_animation_is_refused_before_a_frame_is_drawn(monkeypatch, capsys, out):
    monkeypatch.setattr(Portrait, "drawn", lambda *_: pytest.fail("a frame was drawn"))
    photograph(4032, 3024)
    mtclib.write_video("driver.mp4", talker(2).repeat(75, 0))
    assert reenact(f"-o {out}") == 1
    assert "41 frames of 4032x3024" in (said := capsys.readouterr().err) and "--size" in said


def test_an_animation_is_limited_by_its_pixels_and_not_by_its_frames(monkeypatch):
    mtclib.write_video("long.gif", np.zeros((5001, 2, 2, 3), np.uint8))
    monkeypatch.setattr("mtclib.video.write.ANIMATION_PIXELS", 1000)
    frames = np.zeros((11, 10, 10, 3), np.uint8)
    mtclib.write_video("full.gif", iter(frames[:10]))
    with pytest.raises(ValueError, match="10 frames of 10x10"):
        mtclib.write_video("over.gif", iter(frames))


@pytest.mark.parametrize("model", ["warp-grid", "mtcvae-puppets"])
@pytest.mark.parametrize("name", ["still.jpg", "still.webp"])
def test_a_photograph_cannot_drive(capsys, tmp_path, model, name):
    Image.fromarray(talker(2)[0]).save(name)
    assert reenact("-o out.mp4", model, name) == 1 and not (tmp_path / "out.mp4").exists()
    assert f"driver {name} is a still picture" in capsys.readouterr().err


def test_an_animated_png_can():
    first, *rest = map(Image.fromarray, talker(2, 3))
    first.save("moving.png", save_all=True, append_images=rest, duration=40)
    assert reenact("-o out", driver="moving.png") == 0 and len(mtclib.read_video("out")) == 3
