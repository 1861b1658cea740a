"""Real faces, pasted into the frames that phones and cameras give."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mtclib
from benchmarks.faces import counts
from mtclib.data.download import public_file
from mtclib.data.expressions import london_photograph
from mtclib.video import face

FACE = 138  # pixels across the face in bbaf2n.mpg, whose centre is at (157, 175)


@pytest.fixture(scope="module")
def talker():
    return Image.fromarray(mtclib.read_video(public_file("grid", "bbaf2n.mpg"), stop=1)[0])


def scene(talker, shape, *faces):
    """A frame with a face of ``side`` pixels centred on each (x, y, side)."""
    canvas = Image.new("RGB", shape, talker.getpixel((5, 5)))
    for x, y, side in faces:
        k = side / FACE
        head = talker.crop((47, 40, 267, 288)).resize((round(220 * k), round(248 * k)))
        canvas.paste(head, (round(x - 110 * k), round(y - 135 * k)))
    return np.asarray(canvas)


def film(path, frame, frames=2):
    mtclib.write_video(path, [frame] * frames)
    return path


def sharpness(frame):
    return np.abs(np.diff(frame.astype(float), axis=0)).mean()


@pytest.mark.parametrize(
    ("shape", "side"), [((1920, 1080), 80), ((1080, 1920), 80), ((1920, 1080), 48)]
)
def test_a_small_face_is_found_and_stays_sharp(tmp_path, talker, shape, side):
    frame = scene(talker, shape, (800, 300, side))
    got = mtclib.read_video(film(tmp_path / "a.mp4", frame), 64, crop="face")[-1]
    half = face.MARGIN * side / 2
    box = (800 - half, 300 - half, 800 + half, 300 + half)
    right = np.asarray(Image.fromarray(frame).resize((64, 64), box=box))
    assert np.abs(got.astype(int) - right).mean() < 10
    assert sharpness(got) > 0.85 * sharpness(right)


@pytest.mark.skipif(not os.environ.get("MTCLIB_DATA"), reason="needs grid-unseen under MTCLIB_DATA")
def test_the_box_fits_a_face_that_the_default_cascade_sees_far_too_wide():
    path = public_file("grid-unseen", "s33_bwwy3s.mpg")
    frames = map(Image.fromarray, mtclib.read_video(path, stop=25))
    box = face.first_box(frames, face.haar(), path)
    assert np.abs(box - [155, 166, 143]).max() < 8


def against_the_light(picture):
    dim = picture.point(lambda level: level // 6)
    dim.paste((255, 255, 255), (280, 0, 360, 288))
    return dim


@pytest.mark.parametrize(
    ("spoil", "centre", "tilt"),
    [
        (lambda picture: picture, (157, 175), 0),
        (lambda picture: picture.point(lambda level: level // 8), (157, 175), 0),
        (against_the_light, (157, 175), 0),
        (lambda picture: picture.rotate(-25, center=(157, 175)), (157, 175), -25),
        (lambda picture: picture.rotate(40, center=(157, 175)), (157, 175), 40),
        (lambda picture: picture.crop((100, 120, 214, 240)), (57, 55), 0),  # it fills the picture
        (lambda picture: picture.crop((105, 0, 360, 288)), (52, 175), 0),  # the edge cuts a cheek
    ],
)
def test_a_dim_tilted_or_cut_face_is_found_with_its_tilt(talker, spoil, centre, tilt):
    (box,) = face.haar()(picture := spoil(talker))
    assert np.abs(box[:2] - centre).max() < FACE / 12 and box[2] == pytest.approx(FACE, rel=0.15)
    assert face.tilt_of(picture, box) == pytest.approx(tilt, abs=5)


def test_a_dim_face_before_a_pale_wall_gets_no_larger_box():
    photo = london_photograph("001_03")[0].resize((360, 360))
    (bright,), (dim,) = map(face.haar(), [photo, photo.point(lambda level: level // 5)])
    assert face.distance(dim, bright) < 0.2


def test_a_training_crop_waits_for_a_face_and_follows_it_across_a_cut(tmp_path, talker):
    empty, *shots = (scene(talker, (400, 200), *f) for f in ([], [(80, 90, 70)], [(300, 100, 90)]))
    mtclib.write_video(tmp_path / "a.mp4", [empty] * 170 + [shots[0]] * 30 + [shots[1]] * 10)
    with pytest.warns(face.CropWarning, match=r"lost in 83% of .*a\.mp4"):
        crops = mtclib.read_video(tmp_path / "a.mp4", 32, crop="face").astype(int)
    assert np.abs(crops[-1] - crops[199]).mean() < np.abs(crops[0] - crops[199]).mean() / 4


def run(program, *args):
    """The output of a fresh Python process that imports the same package as this one."""
    environment = os.environ | {"PYTHONPATH": str(Path(mtclib.__file__).parents[1])}
    command = [sys.executable, "-P", "-c", program, *args]
    return subprocess.check_output(command, env=environment, text=True)


def test_the_wait_for_a_face_holds_no_frames(tmp_path, monkeypatch):
    """At 4K each would take 33 MB."""
    alive, most, searches = set(), [0], iter(range(10**6))
    new = Image.Image.__init__

    def count(image):
        new(image)
        alive.add(id(image))
        most[0] = max(most[0], len(alive))

    monkeypatch.setattr(Image.Image, "__init__", count)
    monkeypatch.setattr(Image.Image, "__del__", lambda im: alive.discard(id(im)), raising=False)
    late = lambda _: [np.array([32, 32, 40.0])] * (next(searches) >= 28)  # noqa: E731
    monkeypatch.setattr(face, "haar", lambda: late)
    path = film(tmp_path / "a.mp4", np.zeros((64, 64, 3), np.uint8), 150)
    with warnings.catch_warnings(action="ignore"):
        assert len(mtclib.read_video(path, 32, crop="face")) == 150
    assert most[0] < 10


@pytest.mark.slow
def test_a_late_face_at_4k_takes_under_a_gigabyte(tmp_path, talker):
    empty, shown = scene(talker, (3840, 2160)), scene(talker, (3840, 2160), (900, 700, 400))
    for i, frame in enumerate([empty, shown]):
        Image.fromarray(frame).save(tmp_path / f"{i}.jpg")
    (tmp_path / "frames").mkdir()
    for i in range(150):
        os.link(tmp_path / f"{int(i >= 140)}.jpg", tmp_path / "frames" / f"{i}.jpg")
    # On Linux a process inherits its parent's peak, so a small one stands between it and pytest.
    program = """if True:
        import resource, subprocess, sys
        read = "import sys, mtclib; print(len(mtclib.read_video(sys.argv[1], 64, crop='face')))"
        assert int(subprocess.check_output([sys.executable, "-c", read, sys.argv[1]])) == 150
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    """
    peak = int(run(program, tmp_path / "frames")) * (1 if sys.platform == "darwin" else 1024)
    print(f"{peak / 1e9:.2f} GB")
    assert 1e8 < peak < 1e9


def test_a_thread_that_arrives_while_opencv_is_loading_waits_for_it():
    """OpenCV imports its compiled half under its own name. The second thread starts just then."""
    program = """if True:
        import importlib, threading
        from mtclib.video.face import haar

        load, done = importlib.import_module, []
        second = threading.Thread(target=lambda: done.append(haar()))

        def interrupted(name, *args):
            module = load(name, *args)
            if name == "cv2":
                second.start()
                second.join(1)
            return module

        importlib.import_module = interrupted
        haar()
        second.join()
        print(len(done))
    """
    assert run(program).strip() == "1"


@pytest.mark.parametrize(
    ("shape", "faces", "crop", "warning"),
    [
        ((540, 960), [(270, 170, 130)], "centre", "cuts off a face in .*a.mp4"),
        ((640, 480), [(90, 240, 110)], "centre", "cuts off a face"),
        ((540, 960), [(270, 480, 130)], "centre", "leaves out 44% of the picture in .*a.mp4"),
        ((960, 540), [(200, 270, 130), (700, 270, 110)], "face", "more than one face"),
        ((640, 480), [(320, 240, 130)], "centre", None),
        ((540, 960), [(270, 170, 130)], "face", None),
        ((540, 960), [(270, 170, 130)], "letterbox", None),
    ],
)
def test_a_crop_says_what_it_discards(tmp_path, talker, shape, faces, crop, warning):
    path = film(tmp_path / "a.mp4", scene(talker, shape, *faces))
    with pytest.warns(match=warning) if warning else warnings.catch_warnings(action="error"):
        mtclib.read_video(path, 32, crop=crop)


@pytest.mark.slow
def test_fifty_fresh_starts_of_training_on_faces(tmp_path, talker, monkeypatch):
    frame = scene(talker, (96, 96), (48, 48, 50))
    for i in range(8):  # each decoding thread needs a file
        mtclib.write_video(tmp_path / f"videos/{i}.mp4", [np.roll(frame, i, 1)] * 20)
    program = """if True:
        import sys, torch
        from mtclib.cli import main
        torch.get_num_threads = lambda: 8  # decode as a larger machine would
        options = ["--set", "data.crop=face", "--set", "batch=2", "--steps", "1"]
        sys.exit(main(["train", "mtcvae", sys.argv[1], "-o", sys.argv[2], *options]))
    """
    for start in range(50):
        monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path / f"cache{start}"))
        assert "Saved" in run(program, tmp_path / "videos", tmp_path / f"run{start}")


def test_opencv_is_given_no_path_since_on_windows_it_opens_only_ascii_ones(monkeypatch, talker):
    cv2 = face.opencv()
    classifier = cv2.CascadeClassifier
    monkeypatch.setattr(cv2, "CascadeClassifier", lambda *path: classifier())
    assert len(face.haar()(talker)) == 1


@pytest.mark.slow
def test_faces_of_every_skin_tone_are_found_as_the_reference_page_says():
    page = (Path(__file__).parents[2] / "book/reference/command-line.md").read_text("utf-8")
    rows = [line.split("|")[2:-1] for line in page.splitlines() if "° to " in line[:12]]
    for printed, found in zip(rows, counts().values(), strict=True):
        faces, full, _, dim, dim_by_the_cascade = map(int, found.values())
        assert list(map(int, printed)) == [
            faces,
            full,
            dim,
            pytest.approx(dim_by_the_cascade, abs=1),
        ]
