"""The playground's talking photograph, operated as a visitor would. The tests share one page."""

import base64
import io
import re

import av
import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from playwright.sync_api import expect

import mtclib
from benchmarks.site import CHROMIUM, fake_camera, offline_browser, scene, served
from mtclib.data.face_art import POSE
from mtclib.portrait.driver import follow_face
from mtclib.portrait.photograph import Portrait
from mtclib.video import face
from mtclib.video.read import to_floats
from mtclib.video.write import to_pixels

PATIENCE = 180_000  # milliseconds: a busy machine is no failure
PHOTO = scene(0, (300, 400), 256)[0]


def acting(opening):
    """A driver at rest, or with its mouth open."""
    pose = torch.zeros(1, len(POSE))
    pose[0, POSE.index("open")] = opening
    pixels = to_pixels(mtclib.dataset("faces").render(7, pose))[0]
    return np.pad(pixels, [(26, 26), (36, 76), (0, 0)], "edge")


@pytest.fixture(scope="module")
def opened(live_site, tmp_path_factory):
    """The loaded page with its network off, and its requests and errors since then."""
    if CHROMIUM is None:
        pytest.skip("needs Chromium or Chrome on the PATH")
    film = np.stack([acting(0)] * 7 + [acting(0.12)] * 6)
    flags = fake_camera(tmp_path_factory.mktemp("camera") / "camera.y4m", film)
    with served(live_site) as address, offline_browser(*flags) as browser:
        page, faults = browser.new_page(reduced_motion="reduce"), []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("websocket", lambda socket: faults.append(socket.url))
        page.goto(f"{address}/html/book/playground.html")
        page.locator("#portrait").wait_for()
        page.wait_for_load_state("networkidle")
        page.context.set_offline(True)
        page.context.on("request", lambda request: faults.append(request.url))
        yield page, faults


@pytest.fixture
def page(opened):
    """Starts from the samples. Whatever a test then does, nothing is sent and nothing is stored."""
    page, faults = opened
    page.locator("#portrait .stage").scroll_into_view_if_needed()
    stored = page.context.storage_state(indexed_db=True)
    yield page
    press(page, "driver-sample")
    press(page, "photo-sample")
    assert square(page, "photo") == square(page, "driver") == pytest.approx([128, 128, 256])
    assert [fault for fault in faults if not fault.startswith("blob:")] == []
    assert page.context.storage_state(indexed_db=True) == stored


def named(page, name):
    return page.locator(f"#portrait [name={name}]")


def press(page, name):
    named(page, name).click()
    page.locator("#portrait:not([aria-busy=true])").wait_for()


def says(page, name, text):
    expect(named(page, name)).to_have_text(re.compile(text), timeout=PATIENCE)


def until(page, condition):
    for _ in range(300):
        if condition():
            return
        page.wait_for_timeout(200)
    pytest.fail("it never happened")


def choose(page, role, path):
    with page.expect_file_chooser() as chooser:
        press(page, f"{role}-choose")
    chooser.value.set_files(path)
    page.locator("#portrait[aria-busy=false]").wait_for()


def square(page, role):
    """Its centre and its side, in the picture's pixels."""
    outline = page.locator(f"[data-part={role}] path").get_attribute("d")
    left, top, side = map(float, re.match(r"M(\S+) (\S+?)h(\S+?)v", outline).groups())
    return [left + side / 2, top + side / 2, side]


def result(page):
    """At the size of PHOTO, without the corner that holds the label."""
    address = page.locator("[data-part=result]").evaluate("canvas => canvas.toDataURL()")
    image = Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))).convert("RGB")
    return np.asarray(image.resize((400, 300)), float)[:260]


def show_photo(page, path):
    Image.fromarray(PHOTO).save(path)
    choose(page, "photo", path)
    until(page, lambda: np.abs(result(page) - PHOTO[:260]).mean() < 3)
    return result(page)


def test_the_page_says_what_is_private_and_what_is_synthetic(page):
    for words in ("Nothing leaves your browser", "only with their consent", "synthetic result"):
        expect(page.get_by_text(words)).to_be_visible()
    corner = """(canvas) => [...canvas.getContext("2d")
      .getImageData(0, canvas.height - 20, 70, 20).data.filter((_, i) => i % 4 == 1)]"""
    label = np.array(page.locator("[data-part=result]").evaluate(corner))
    assert np.median(label) < 90 and (label > 240).mean() > 0.05  # white letters, in the pixels


def test_the_sample_clip_moves_the_sample_photograph_until_it_is_paused(page):
    still = result(page)
    press(page, "play")
    until(page, lambda: np.abs(result(page) - still).max() > 60)
    press(page, "play")
    says(page, "play", "Play")
    paused = result(page)
    page.wait_for_timeout(300)
    assert np.array_equal(result(page), paused)


def test_a_visitors_files_move_as_in_pytorch(page, tmp_path):
    still, driver = show_photo(page, tmp_path / "me.png"), tmp_path / "me.mp4"
    mtclib.write_video(driver, [acting(0)] * 5 + [acting(0.12)] * 95)
    model, portrait = mtclib.load("warp-grid"), Portrait(PHOTO, "")
    crops = to_floats(np.stack([*follow_face(driver, model.settings.size, 5)]))
    with torch.no_grad():
        w = model.motion(crops[None, -1:], crops[:1])
        maps = model.wide_maps(model.read(to_floats(portrait.crop[None])), w)
    change = (portrait.drawn(maps[0]).astype(float) - PHOTO)[:260].ravel()
    assert np.abs(change).max() > 40

    choose(page, "driver", driver)
    until(
        page, lambda: np.square((result(page) - still).ravel() - change).sum() < change @ change / 4
    )
    for role, picture in (("photo", PHOTO), ("driver", acting(0))):
        ((x, y, width),) = face.haar()(Image.fromarray(picture))
        *centre, side = square(page, role)
        assert centre == pytest.approx([x, y], abs=0.07 * width)
        # OpenCV's own width changes by 9% when the picture moves four pixels.
        assert side == pytest.approx(face.MARGIN * width, rel=0.12)
        says(page, f"{role}-note", "^$")


def test_the_page_draws_from_maps_as_the_model_does(page):
    model, picture = mtclib.load("warp-grid"), to_floats(scene(0, (192, 192), 128))
    code = torch.tensor([0.05, -0.03, 0.1, 0.02, *[1.0] * 24]).view(1, 1, -1)
    with torch.no_grad():
        maps = model.wide_maps(model.read(picture[..., 32:-32, 32:-32]), code)
    paint = """async ([picture, maps]) => {
      const folder = "../_static/playground/portrait";
      const [{ pictured }, { painter }] = await Promise.all(
        ["canvas", "draw"].map((name) => import(new URL(`${folder}/${name}.js`, location))),
      );
      return painter(pictured(picture.split(",")))(Float32Array.from(maps.split(","))).data.join();
    }"""
    errors = []
    for each in (0 * maps[..., ::2, ::2], maps[..., ::2, ::2]):
        values = [",".join(map(str, x.flatten().tolist())) for x in (picture, each)]
        drawn = np.array(page.evaluate(paint, values).split(","), int).reshape(192, 192, 4)
        expected = to_pixels(model.draw(picture, each).clamp(0, 1))[0]
        assert (drawn[..., 3] == 255).all()
        errors.append(abs(drawn[..., :3] - expected))
    assert errors[0].max() <= 1 and errors[1].max() < 12 and errors[1].mean() < 0.3
    assert abs(expected.astype(int) - to_pixels(picture)).mean() > 3


def test_the_camera_drives_the_photograph_and_is_turned_off_again(page, tmp_path):
    still = show_photo(page, tmp_path / "me.png")
    page.context.grant_permissions([])
    press(page, "camera")
    says(page, "driver-note", "The camera was refused")

    page.context.grant_permissions(["camera"])
    page.evaluate("""() => {
      const devices = navigator.mediaDevices, ask = devices.getUserMedia.bind(devices);
      devices.getUserMedia = async (wanted) => (window.stream = await ask(wanted));
    }""")
    press(page, "camera")
    until(page, lambda: np.abs(result(page) - still)[190:240, 160:240].max() > 40)  # the mouth
    assert np.array_equal(result(page)[:, :4], still[:, :4])
    width = page.locator("[data-part=driver] canvas").evaluate("canvas => canvas.width")
    assert square(page, "driver")[0] > 0.53 * width  # the face is on the left, so this is a mirror

    press(page, "play")
    press(page, "reference")
    until(page, lambda: np.abs(result(page) - still).max() < 12)
    page.get_by_role("button", name="Turn the camera off").click()
    until(page, lambda: not page.evaluate("stream.active"))


def test_a_square_follows_a_face_that_walks_and_waits_for_one_that_leaves(page, tmp_path):
    frames = [np.roll(acting(0), min(3 * t, 60), 1) for t in range(400)]
    mtclib.write_video(tmp_path / "walk.mp4", frames, quick=True)
    choose(page, "driver", tmp_path / "walk.mp4")
    until(page, lambda: square(page, "driver")[0] > 140)  # from 100

    mtclib.write_video(tmp_path / "gone.mp4", [acting(0)] + [0 * frames[0]] * 400, quick=True)
    choose(page, "driver", tmp_path / "gone.mp4")
    says(page, "motion-note", "The face is lost")
    assert result(page).std((0, 1)).min() > 10  # black frames leave the photograph whole


def test_of_two_faces_it_takes_the_larger_and_a_tap_takes_the_other(page, tmp_path):
    pair = Image.fromarray(np.hstack([scene(2, (300, 200), 128)[0], PHOTO]))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # on its side, as a phone stores it
    pair.rotate(90, expand=True).save(tmp_path / "us.jpg", exif=exif, quality=95)
    choose(page, "photo", tmp_path / "us.jpg")
    says(page, "photo-note", r"2 faces .* largest, 6\d% from the left")
    picture = page.locator("[data-part=photo] svg")
    side = picture.bounding_box()["width"]
    picture.click(position={"x": side / 6, "y": side / 2})
    assert square(page, "photo") == pytest.approx([100, 150, 128], abs=20)


def test_without_a_face_it_says_so_and_the_square_can_be_set_by_hand(page, tmp_path):
    Image.fromarray(PHOTO[::-1]).save(tmp_path / "upside-down.png")
    choose(page, "photo", tmp_path / "upside-down.png")
    says(page, "photo-note", "No face was found in the photograph")
    named(page, "photo-across").fill("25")
    named(page, "photo-size").fill("50")
    says(page, "photo-note", "^$")
    assert square(page, "photo") == pytest.approx([100, 150, 150])
    assert page.locator("[name=photo-across] + output").inner_text() == "25.0"

    dark = [0 * acting(0)] * 5
    mtclib.write_video(tmp_path / "dark.mp4", dark)
    choose(page, "driver", tmp_path / "dark.mp4")
    says(page, "driver-note", "No face was found in the video")
    mtclib.write_video(tmp_path / "late.mp4", dark + [acting(0)] * 50)
    choose(page, "driver", tmp_path / "late.mp4")
    says(page, "driver-note", "^$")
    assert square(page, "driver")[:2] == pytest.approx([100, 90], abs=12)


@pytest.mark.parametrize("role", ["photo", "driver"])
def test_an_unreadable_file_is_named_and_changes_nothing(page, tmp_path, role):
    (tmp_path / "notes.mp4").write_text("not a picture")
    (tmp_path / "empty.png").touch()
    with av.open(str(tmp_path / "sound.wav"), "w") as container:
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        silence.rate = 8000
        container.mux(container.add_stream("pcm_s16le", 8000, layout="mono").encode(silence))
    before = result(page)
    for name in ("notes.mp4", "empty.png", "sound.wav"):
        choose(page, role, tmp_path / name)
        says(page, f"{role}-note", f"cannot read {name} as a")
    assert np.array_equal(result(page), before)
