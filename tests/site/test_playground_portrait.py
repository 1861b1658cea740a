"""The playground's talking photograph, operated as a visitor would. The tests share one page."""

import base64
import io
import json
import re
import shutil
import subprocess
from functools import cache

import av
import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from playwright.sync_api import expect

import mtclib
from benchmarks.site import CHROMIUM, ROOT, fake_camera, offline_browser, scene, served
from mtclib.data.face_art import posed
from mtclib.portrait.driver import follow_face
from mtclib.portrait.photograph import Portrait
from mtclib.video import face
from mtclib.video.read import to_floats
from mtclib.video.write import to_pixels
from tools.playground.samples import talking

PATIENCE = 180_000  # milliseconds: a busy machine is no failure
PHOTO = scene(0, (300, 400), 256)[0]
FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
PLAYER = """<video src="synthetic.webm" muted autoplay></video><script>
const video = document.querySelector("video");
const tell = (...all) => dump(`played ${all.join(" ")}\\n`);
video.onended = () => tell(video.currentTime, video.getVideoPlaybackQuality().totalVideoFrames);
video.onerror = () => tell(0, 0);
</script>"""


@cache
def acting(opening):
    """A driver at rest, or with its mouth open."""
    pixels = to_pixels(mtclib.dataset("faces").render(7, posed(open=opening)))[0]
    return np.pad(pixels, [(26, 26), (36, 76), (0, 0)], "edge")


@pytest.fixture(scope="module")
def talkers():
    """Two seconds each of a light-skinned and a dark-skinned person who talk, at 256 pixels."""
    return [to_pixels(talking(person)[:50]) for person in (16, 37)]


def placed(frames, left):
    return np.pad(frames, [(0, 0), (0, 0), (left, 256 - left), (0, 0)], "edge")


def leaning(picture, degrees):
    wall = tuple(picture[0, 0].tolist())
    return np.array(Image.fromarray(picture).rotate(-degrees, Image.BICUBIC, fillcolor=wall))


@pytest.fixture(scope="module")
def opened(live_site, tmp_path_factory):
    """The loaded page with its network off, and its requests and errors since then."""
    if CHROMIUM is None:
        pytest.skip("needs Chromium or Chrome on the PATH")
    film = np.stack([acting(0)] * 7 + [acting(0.95)] * 6)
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
    assert square(page, "photo") == pytest.approx([192, 201, 318], abs=15)
    assert square(page, "driver") == pytest.approx([128, 130, 263], abs=15)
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


def tilt(page, role):
    turn = page.locator(f"[data-part={role}] path").get_attribute("transform")
    return float(re.match(r"rotate\((\S+)", turn)[1])


def picture_of(page, part):
    address = page.locator(f"[data-part={part}]").evaluate("canvas => canvas.toDataURL()")
    return Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))).convert("RGB")


def result(page):
    """At the size of PHOTO, without the corner that holds the label."""
    return np.asarray(picture_of(page, "result").resize((400, 300)), float)[:260]


def reference_level(page):
    return np.asarray(picture_of(page, "reference"))[40:80, 36:76].mean()


def saved_video(page, folder, stop_after=None):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as a video").click()
        if stop_after:
            page.wait_for_timeout(stop_after)
            page.get_by_role("button", name="Stop and save").click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    says(page, "save-note", "Saved as synthetic.webm")
    return path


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


def test_the_saved_video_has_the_label_the_motion_and_the_sound_and_plays(page, tmp_path, talkers):
    tone = ROOT / "tests/video/clips/audio_longer.mkv"
    mtclib.write_video(tmp_path / "me.mp4", talkers[0], 25, sound=tone)
    choose(page, "driver", tmp_path / "me.mp4")
    path = saved_video(page, tmp_path)
    says(page, "driver-note", "^$")
    with av.open(str(path)) as movie:
        assert 1.5 < movie.duration / av.time_base < 4
        assert max(abs(each.to_ndarray()).max() for each in movie.decode(audio=0)) > 0.02
    video = mtclib.read_video(path).astype(int)
    assert video.shape[1:3] == picture_of(page, "result").size[::-1]
    assert abs(video - video[0])[:, 185:245, 125:185].max() > 60  # the mouth
    labels = video[:, -20:, :70, 1].reshape(len(video), -1)
    assert (np.median(labels, 1) < 90).all() and ((labels > 220).mean(1) > 0.05).all()

    choose(page, "driver", path)  # so this browser plays it, as a driver
    says(page, "driver-note", "^$")
    still = result(page)
    until(page, lambda: np.abs(result(page) - still).max() > 30)


@pytest.mark.slow
@pytest.mark.skipif(FIREFOX is None, reason="needs Firefox on the PATH")
def test_the_saved_video_plays_in_firefox(page, tmp_path):
    frames = len(mtclib.read_video(saved_video(page, tmp_path)))
    (tmp_path / "index.html").write_text(PLAYER)
    (profile := tmp_path / "profile").mkdir()
    with served(tmp_path) as address:
        options = {"browser.dom.window.dump.enabled": True, "network.dns.disabled": True}
        options |= {"network.proxy.type": 1, "network.proxy.failover_direct": False}
        for scheme in ("http", "ssl"):  # whatever Firefox asks for by itself goes to this server
            options[f"network.proxy.{scheme}"] = "127.0.0.1"
            options[f"network.proxy.{scheme}_port"] = int(address.rpartition(":")[2])
        lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in options.items())
        (profile / "user.js").write_text("\n".join(lines))
        command = ["timeout", "180", FIREFOX, "--headless", "--profile", profile, address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as firefox:
            said = next((line for line in firefox.stdout if line.startswith("played")), "")
            firefox.terminate()
    _, seconds, decoded = said.split()
    assert float(seconds) > 3.5 and int(decoded) > frames / 2


def test_a_video_that_is_opening_says_so(page, tmp_path):
    mtclib.write_video(tmp_path / "slow.mp4", [acting(0)] * 3)
    page.evaluate("""() => {
      const { load } = HTMLMediaElement.prototype;
      HTMLMediaElement.prototype.load = function () {
        const { onloadeddata } = this;
        this.onloadeddata = () => (window.finish = onloadeddata);
        (HTMLMediaElement.prototype.load = load).call(this);
      };
    }""")
    named(page, "driver-file").set_input_files(tmp_path / "slow.mp4")
    page.wait_for_function("Boolean(window.finish)")
    says(page, "driver-note", "Opening slow.mp4")
    page.evaluate("finish()")
    says(page, "driver-note", "^$")


def test_a_visitors_files_move_as_in_pytorch(page, tmp_path):
    still, driver = show_photo(page, tmp_path / "me.png"), tmp_path / "me.mp4"
    mtclib.write_video(driver, [acting(0)] * 5 + [acting(0.95)] * 95)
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
    code = torch.tensor([0.05, -0.03, 0.1, 0.02, *[1.0] * 24, 0]).view(1, 1, -1)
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
    assert len(mtclib.read_video(saved_video(page, tmp_path, stop_after=2000))) > 1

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


@pytest.mark.parametrize("left", [0, 256], ids=["in the same place", "elsewhere"])
def test_a_cut_to_another_talker_brings_a_new_reference(page, tmp_path, talkers, left):
    shots = [*placed(talkers[0], 0), *[*placed(talkers[1], left)] * 6]
    mtclib.write_video(tmp_path / "two.mp4", shots, 25, quick=True)
    choose(page, "driver", tmp_path / "two.mp4")
    first = reference_level(page)
    until(page, lambda: reference_level(page) < 0.8 * first)
    assert square(page, "driver")[0] == pytest.approx(left + 128, abs=15)
    says(page, "motion-note", "^$")


def test_a_hand_that_passes_is_no_cut_and_a_bystander_is_not_followed(page, tmp_path, talkers):
    frames = np.concatenate([talkers[0], talkers[1]], 2)[[*range(50)] * 3]
    frames[30:, 60:220, 50:210] = 150
    frames[130:] = frames[:20]
    mtclib.write_video(tmp_path / "pair.mp4", frames, 25, quick=True)
    choose(page, "driver", tmp_path / "pair.mp4")
    before = picture_of(page, "reference")
    says(page, "motion-note", "The face is lost")
    says(page, "motion-note", "^$")
    assert square(page, "driver")[0] < 200 and picture_of(page, "reference") == before


def test_a_driver_who_tilts_is_held_at_the_limit_and_is_not_lost(page, tmp_path, talkers):
    frames = [leaning(talkers[0][t % 50], min(t, 30)) for t in range(80)]
    mtclib.write_video(tmp_path / "tilt.mp4", frames + frames[30:] * 6, 25, quick=True)
    choose(page, "driver", tmp_path / "tilt.mp4")
    before = picture_of(page, "reference")
    says(page, "motion-note", "tilted")
    page.wait_for_timeout(3000)
    assert "tilted" in named(page, "motion-note").inner_text()
    assert picture_of(page, "reference") == before


def test_a_late_dim_tilted_driver_is_read_upright_and_in_full_light(page, tmp_path, talkers):
    dim = leaning(talkers[1][0], -25) // 5
    mtclib.write_video(tmp_path / "late.mp4", [0 * dim] * 30 + [dim] * 400, 25, quick=True)
    choose(page, "driver", tmp_path / "late.mp4")
    says(page, "driver-note", "^$")
    assert tilt(page, "driver") == pytest.approx(-25, abs=7) and reference_level(page) > 50


@pytest.mark.parametrize(
    ("degrees", "light", "rim"), [(25, 1, 0), (-40, 1, 0), (0, 0.2, 0), (0, 1, 42)], ids=str
)
def test_a_tilted_dim_or_cut_photograph_is_found(page, tmp_path, talkers, degrees, light, rim):
    photo = (light * leaning(talkers[1][0], degrees)[rim : 256 - rim, rim : 256 - rim]).round()
    Image.fromarray(photo.astype(np.uint8)).save(tmp_path / "hard.png")
    choose(page, "photo", tmp_path / "hard.png")
    says(page, "photo-note", "^$")
    assert square(page, "photo") == pytest.approx([128 - rim, 127 - rim, 225], abs=15)
    assert tilt(page, "photo") == pytest.approx(degrees, abs=7)
    drawn = np.asarray(picture_of(page, "result").resize(photo.shape[:2]), float)
    assert abs(drawn - photo)[:-30].mean() < 3 * light  # pasted back where it was cut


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
    Image.fromarray(np.sort(PHOTO, 1)).save(tmp_path / "stripes.png")
    choose(page, "photo", tmp_path / "stripes.png")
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
