"""``mtclib reenact warp-grid`` on faces that we draw, and on two filmed ones."""

from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image

import mtclib
from mtclib.cli import main
from mtclib.data.download import public_file
from mtclib.portrait.driver import follow_face
from mtclib.portrait.head import Head
from mtclib.portrait.photograph import Portrait
from mtclib.video.decode import frame_rate
from mtclib.video.read import to_floats
from mtclib.video.write import to_pixels

pytestmark = pytest.mark.filterwarnings("always::UserWarning")  # the command prints them


def talker(index, size=128, frames=1):
    return to_pixels(mtclib.dataset("faces", "val", size=size, frames=frames)[index].video)


def scene(shape, *faces):
    """A grainy wall, with each (pixels, left, top) on it."""
    wall = Image.fromarray(np.random.RandomState(0).randint(100, 120, (*shape, 3), np.uint8))
    for pixels, *corner in faces:
        wall.paste(Image.fromarray(pixels), corner)
    return np.array(wall)


@pytest.fixture(autouse=True)
def driver(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = [scene((180, 240), (frame, 50, 30)) for frame in talker(2, frames=10)]
    mtclib.write_video("driver.mp4", frames, 30000 / 1001)


def reenact(photo, *flags, driver="driver.mp4", out="out"):
    Image.fromarray(photo).save("photo.png")
    return main(["reenact", "warp-grid", "photo.png", str(driver), "-o", out, *flags])


def test_only_the_face_moves_and_the_rest_is_the_photograph(capsys):
    photo = scene((301, 453), (talker(0, 160)[0], 200, 60))
    assert reenact(photo) == 0 and not capsys.readouterr().err
    change = abs(mtclib.read_video("out").astype(int) - photo).max((0, 3))
    assert change.shape == (301, 453) and change[100:200, 240:320].max() > 40
    place = Portrait(photo, "photo").place
    inside = change[place].copy()
    change[place] = 0
    assert not change.any() and not inside[[0, -1]].any() and not inside[:, [0, -1]].any()


def test_the_movie_has_the_drivers_rate_and_can_show_all_three():
    photo = scene((270, 300), (talker(0)[0], 90, 60))
    assert reenact(photo, "--side-by-side", out="out.mp4") == 0
    with av.open("out.mp4") as movie:
        assert movie.streams.video[0].average_rate * 1001 == 30000
    shown = mtclib.read_video("out.mp4").astype(int)
    assert shown.shape == (10, 270, 300 + 360 + 300, 3)
    assert abs(shown[:, :, :300] - photo).mean() < 6 and abs(shown[:, :, 660:] - photo).mean() < 8


@pytest.mark.parametrize("corner", [(0, 0), (-12, -8), (80, 70)])
def test_opencv_draws_as_the_model_does_wherever_the_face_is(corner):
    photo = scene((190, 200), (talker(0)[0], *corner))
    portrait, model = Portrait(photo, "photo"), mtclib.load("warp-grid")
    code = torch.tensor([0.05, -0.03, 0.1, 0.02, *[1.0] * 24, 0]).view(1, 1, -1)
    with torch.no_grad():
        maps = model.wide_maps(model.read(to_floats(portrait.crop[None])), code)
        pads = [(part.start, portrait.side - part.stop) for part in portrait.part]
        square = to_floats(np.pad(photo[portrait.place], [*pads, (0, 0)], "edge")[None])
        expected = to_pixels(model.draw(square, maps).clamp(0, 1))[0][portrait.part]
    difference = abs(portrait.drawn(maps[0])[portrait.place].astype(int) - expected)
    assert difference.mean() < 0.5  # grey levels: OpenCV rounds to bytes twice
    assert abs(photo[portrait.place].astype(int) - expected).mean() > 5
    assert difference.max() < 20  # so the paint reaches as far, and lies in the same place


def test_frames_that_are_drawn_on_another_thread_keep_their_order():
    photo, model = scene((190, 200), (talker(0)[0], 30, 30)), mtclib.load("warp-grid")
    mtclib.write_video("long", [scene((180, 240), (f, 50, 30)) for f in talker(2, frames=27)])
    assert reenact(photo, driver="long") == 0
    portrait, faces = Portrait(photo, "photo"), np.stack([*follow_face(Path("long"), 128, 25)])
    picture = to_floats(portrait.crop[None])
    with torch.no_grad():
        w = torch.cat([*model.follow(picture, to_floats(faces), 25)])
        expected = np.stack([*map(portrait.drawn, model.wide_maps(model.read(picture), w[None]))])
    error = abs(mtclib.read_video("out").astype(int) - expected).mean((1, 2, 3))
    assert error.max() < 0.01 < abs(np.diff(expected.astype(int), axis=0)).mean((1, 2, 3)).min()


def test_no_face_is_an_error_that_names_the_file(capsys, tmp_path):
    assert reenact(scene((200, 200))) == 1
    assert "no frontal face in photo.png" in capsys.readouterr().err
    mtclib.write_video("wall.mp4", [scene((100, 100))] * 3)
    assert reenact(talker(0)[0], driver="wall.mp4") == 1
    assert "face in wall.mp4" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_of_two_faces_it_says_which_it_took(capsys):
    photo = scene((200, 500), (talker(1)[0], 10, 30), (talker(0, 180)[0], 285, 15))
    assert reenact(photo) == 0
    assert (
        "more than one face" in (said := capsys.readouterr().err) and " 75% from the left" in said
    )
    moved = (mtclib.read_video("out") != photo).any((0, 1, 3))
    assert moved[300:].any() and not moved[:200].any()


def test_the_crop_keeps_up_with_a_drifting_face_and_never_moves_it_back(tmp_path):
    face = talker(2)[0]
    mtclib.write_video(
        "drift", [scene((170, 300), (face, 10 + 2 * t // 3, 20)) for t in range(110)]
    )
    crops = to_floats(np.stack(list(follow_face(tmp_path / "drift", 128, 25))))
    head = Head(crops[:1], 25)
    poses, trust = map(torch.cat, zip(*map(head.find, crops.split(8)), strict=True))
    assert trust.min() == 1 and poses[:, 0].max() < 0.4 and poses[:, 0].diff().min() > -0.02


def test_the_crop_is_black_under_a_title_and_upright_after_a_cut_to_a_tilted_face(tmp_path):
    face = Image.fromarray(mtclib.read_video(public_file("grid", "bbaf2n.mpg"), stop=1)[0])
    tilted = face.rotate(25, center=(157, 175)).resize((270, 216))
    faces = [], [(np.asarray(face), 0, 0)], [(np.asarray(tilted), 330, 40)]
    title, *shots = (scene((288, 600), *each) for each in faces)
    mtclib.write_video("cuts", [title] * 10 + [shots[0]] * 25 + [shots[1]] * 10)
    crops = to_floats(np.stack([*follow_face(tmp_path / "cuts", 128, 25)]))
    pose, trust = Head(crops[10:11], 25).find(crops[-1:])
    assert not crops[:10].any() and trust == 1 and pose.abs().max() < 0.1


def test_a_tilted_photograph_moves_as_the_upright_one_does():
    photo = Image.fromarray(mtclib.read_video(public_file("grid", "bbaf2n.mpg"), stop=1)[0])
    model, code = mtclib.load("warp-grid"), torch.tensor([0, 0.06, 0, 0, *[0.5] * 24, 0])

    def change(tilt):
        portrait = Portrait(np.array(photo.rotate(tilt, Image.BICUBIC, center=(157, 175))), "")
        with torch.no_grad():
            maps = model.wide_maps(model.read(to_floats(portrait.crop[None])), code[None, None])
        grey = (portrait.drawn(maps[0]).astype(np.float32) - portrait.photo).mean(2)
        upright = Image.fromarray(grey).rotate(-tilt, Image.BICUBIC, center=(157, 175))
        return np.asarray(upright)[100:250, 100:220].ravel()

    upright, tilted = change(0), change(-30)
    assert np.square(tilted - upright).sum() < 0.1 * np.square(upright).sum()


def test_dim_faces_are_read_in_full_light_and_teeth_are_painted_in_their_own(tmp_path):
    photo = mtclib.read_video(public_file("grid", "bbaf2n.mpg"), stop=1)[0]
    bright, dim = Portrait(photo, ""), Portrait(photo // 5, "")
    mtclib.write_video("dawn", [photo // 5] * 5 + [photo] * 5)
    for crop in (dim.crop, *follow_face(tmp_path / "dawn", 128, 25)):
        assert crop.mean() == pytest.approx(bright.crop.mean(), rel=0.1)
    white = torch.tensor([0, 0, -9, 1, 1, 1.0]).view(6, 1, 1).expand(6, 8, 8)  # paint alone
    assert dim.drawn(white)[175, 157, 0] == pytest.approx(255 / 5, rel=0.1)


@pytest.mark.parametrize(("name", "fps"), [("a.mp4", 12.5), ("a.gif", 15), ("a.webp", 24)])
def test_a_videos_own_rate(tmp_path, name, fps):
    mtclib.write_video(name, torch.rand(48, 3, 8, 8), fps)
    assert frame_rate(tmp_path / name) == pytest.approx(fps, rel=0.003)


def test_a_filmed_talker_keeps_the_length_and_the_sound(capsys):
    photo = mtclib.read_video(public_file("grid", "sbwe5n.mpg"), stop=1)[0]
    assert reenact(photo, driver=public_file("grid", "swiz3n.mpg"), out="out.mp4") == 0
    assert not capsys.readouterr().err
    with av.open("out.mp4") as movie:
        assert [stream.duration * stream.time_base for stream in movie.streams] == [3, 3]


@pytest.mark.parametrize(("model", "used"), [("warp-grid", 3), ("mtcvae-puppets", 4)])
def test_a_warp_leaves_a_core_to_its_painter_and_gives_it_back(monkeypatch, model, used):
    counts = [4]
    monkeypatch.setattr("torch.get_num_threads", lambda: counts[-1])
    monkeypatch.setattr("torch.set_num_threads", counts.append)
    mtclib.reenact_files(model, "driver.mp4", "driver.mp4", "out")
    assert counts == [4, used, 4]
