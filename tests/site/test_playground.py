"""The playground's swaps and its loading, operated as a reader would, against PyTorch."""

import base64
import io
import json
import os
import re
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

import mtclib
from benchmarks.site import served
from mtclib.data import puppet_art as art
from mtclib.data.expressions import NAMES
from mtclib.data.puppets import Puppets
from mtclib.video.read import to_floats
from tools.playground import runtime, swaps
from tools.playground.export import MODELS

SOURCE = {"skin": "brown", "shirt": "pink", "trousers": "white", "hat": "bobble", "build": "stout"}
DRIVER = {"skin": "peach", "shirt": "blue", "trousers": "red", "hat": "bare", "build": "medium"}
ACTIONS = {"first": "sway", "then": "wave"}
FRAMES = """(canvas) => Array.from({ length: 30 }, (_, t) => {
  const slider = canvas.closest("form").elements.frame;
  slider.value = t;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  return String.fromCharCode(...canvas.getContext("2d").getImageData(0, 0, 64, 64).data);
})"""


@pytest.fixture(scope="module")
def address(site):
    with served(site) as address:  # below the server's root, as on GitHub Pages
        yield f"{address}/html/book/playground.html"


@contextmanager
def loaded(browser, address, **options):
    """Opens the page, and afterwards checks that every request was answered by the site."""
    with browser.new_context(**options) as context:
        page, requests = context.new_page(), []
        page.set_default_timeout(180_000)
        page.on("request", lambda request: requests.append(request))
        page.goto(address)
        page.locator("#player").wait_for()
        yield page
        home = address.removesuffix("book/playground.html")
        sent = [request for request in requests if not request.url.startswith("blob:")]
        assert [r.url for r in sent if not (r.url.startswith(home) and r.response().ok)] == []


@pytest.fixture(scope="module")
def page(live_site, browser, address):
    """One paused page, on which a reader tries one model after another."""
    with loaded(browser, address, reduced_motion="reduce") as page:
        yield page


@pytest.fixture
def live(live_site, browser, address):
    """Opens a page of the test's own."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(loaded(browser, address, **options))


def shown(page, name="swap"):
    page.locator("#player[aria-busy=false]").wait_for()
    frames = "".join(page.locator(f"[data-video={name}]").evaluate(FRAMES)).encode("latin-1")
    pixels = torch.frombuffer(bytearray(frames), dtype=torch.uint8).view(30, 64, 64, 4)
    return pixels[..., :3].movedim(3, 1) / 255


def drawn(character, actions):
    content = {k: Puppets.content_factors[k].index(v) for k, v in character.items()}
    poses = np.concatenate([art.pose(a, 2 * np.pi * np.arange(15) / 15) for a in actions])
    return Puppets().render(content, poses)


def levels(a, b):
    return 255 * float((a - b).abs().max())


@pytest.mark.parametrize("name", MODELS)
def test_the_page_draws_what_pytorch_does(site, page, name):
    model = mtclib.load(name)
    page.select_option("[name=model]", name)
    for role, choices in (("source", SOURCE), ("driver", DRIVER | ACTIONS)):
        for factor, value in choices.items():
            page.select_option(f"[name={role}-{factor}]", value)
    source, driver = drawn(SOURCE, ["march"] * 2), drawn(DRIVER, ACTIONS.values())
    swap = model.reenact(source, driver)
    assert levels(shown(page, "driver"), driver) < 1.01
    assert levels(shown(page, "truth"), drawn(SOURCE, ACTIONS.values())) < 1.01
    assert levels(shown(page), swap) <= 2

    for slider, key in (("blend", "PageUp"), ("amount", "PageDown")):  # a tenth of the range
        page.locator(f"[name={slider}]").press(key)
    page.locator("[name=content]").nth(1).press("End")
    page.locator("[name=motion]").nth(2).press("ArrowLeft")
    values = page.locator("#player fieldset output").all_inner_texts()
    assert values == ["0.10", "0.0", "3.0", "0.0", "0.80", "0.0", "0.0", "-0.1"]
    steps = json.loads((site / f"html/_static/playground/{name}.json").read_text())
    steps = {half: torch.tensor(rows) for half, rows in steps.items()}
    still, moving = model.encode(source[None, : model.source_frames]), model.encode(driver[None])
    content = still.content.lerp(moving.content, 0.1) + 3 * steps["content"][1]
    motion = moving.motion.mean(1, True).lerp(moving.motion, 0.8) - 0.1 * steps["motion"][2]
    moved = model.decode(replace(moving, content=content, motion=motion))[0]
    assert levels(shown(page), moved) <= 2 and levels(moved, swap) > 50

    page.get_by_role("button", name="Reset").press("Enter")
    assert levels(shown(page), swap) <= 2
    assert page.locator("[name=amount] + output").inner_text() == "1.00"


def test_a_chosen_person_and_expression_are_swapped_as_in_pytorch(page):
    data = mtclib.dataset("expressions", "test")
    for words in ("animated photographs, not film", "(DeBruine and Jones, CC BY 4.0)"):
        expect(page.get_by_text(words)).to_be_visible()
    person, wanted, _ = next(row for row in data.rows if row[0] == swaps.PEOPLE[4])
    page.get_by_role("radio", name=f"blend {person}", exact=True).check()
    page.get_by_role("radio", name=NAMES[wanted]).check()
    expect(page.locator("#swaps [name=note]")).to_contain_text("Neither model ever saw")

    drivers = {row[1]: row for row in data.rows if row[0] not in swaps.PEOPLE}
    driver = data.clip(*drivers[wanted])
    source = data.clip(person, *drivers[(wanted + swaps.SHIFT) % len(NAMES)][1:])
    clips = {"source": source.video, "driver": driver.video, "truth": data.reenact(source, driver)}
    clips |= {name: mtclib.load(name).reenact(source.video, driver.video) for name in swaps.MODELS}
    page.locator("#swaps [name=frame]").fill("9")
    for name in clips:
        address = page.locator(f"[data-clip={name}]").evaluate("canvas => canvas.toDataURL()")
        image = Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))).convert("RGB")
        frame = to_floats(np.array(image)[None])[0]
        errors = {other: (frame - clip[9]).square().mean().sqrt() for other, clip in clips.items()}
        assert min(errors, key=errors.get) == name and errors[name] < 4 / 255

    page.get_by_role("radio", name=NAMES[wanted]).press("ArrowLeft")
    expect(page.locator("#swaps [name=note]")).to_contain_text("Training showed both")
    page.locator("#swaps [name=play]").click()
    expect(page.locator("#swaps [name=frame]")).not_to_have_value("9")
    page.locator("#swaps [name=play]").click()


def test_on_a_phone_it_plays_pauses_and_saves(live, tmp_path):
    page = live(viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True)
    frame, canvas = page.locator("#player [name=frame]"), page.locator("[data-video=swap]")
    expect(page.locator("#playground-recording")).to_be_hidden()
    expect(frame).not_to_have_value(frame.input_value())
    play = page.locator("#player [name=play]")
    for pause in (play.tap, lambda: frame.dispatch_event("pointerdown"), frame.tap):
        if play.inner_text() == "Play":
            play.tap()
        pause()  # on iOS a touch gives a slider no focus
        paused = frame.input_value()
        page.wait_for_timeout(300)
        assert frame.input_value() == paused == frame.locator("+ output").inner_text()

    before = shown(page, "driver")
    page.get_by_role("button", name="Pick a driver").tap()
    assert levels(shown(page, "driver"), before) > 0
    expect(canvas).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    with page.expect_download() as download:
        page.get_by_role("button", name="Save GIF").tap()
    download.value.save_as(tmp_path / "swap.gif")
    saved = torch.from_numpy(mtclib.read_video(tmp_path / "swap.gif")).movedim(3, 1) / 255
    assert saved.shape == (30, 3, 128, 384)
    assert (saved[..., ::2, 256::2] - shown(page)).abs().mean() < 0.01


def test_the_tab_key_reaches_every_control_and_on_a_phone_on_its_side_no_picture_hides_one(live):
    page = live(viewport={"width": 667, "height": 375}, reduced_motion="reduce")
    for form, count in (("#portrait", 17), ("#player", 27)):
        controls = page.locator(f"{form} :is(select, input, button):visible").all()
        stage = page.locator(f"{form} .stage")
        box = stage.bounding_box()
        controls[0].focus()
        for control in controls:
            expect(control).to_be_focused()
            expect(control).not_to_have_accessible_name("")
            assert control.bounding_box()["x"] >= box["x"] + box["width"]
            page.keyboard.press("Tab")
        assert len(controls) == count
        controls[count // 2].evaluate(
            "e => e.scrollIntoView({block: 'center', behavior: 'instant'})"
        )
        expect(stage).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= 667


def megabytes(site):
    """Of the page's files without the warp's graph, and with it."""
    files = json.loads((site / "html/_static/playground/manifest.json").read_text())["files"]
    return (sum(files.values()) - files["warp-grid.onnx"]) / 1e6, sum(files.values()) / 1e6


def test_loading_shows_its_progress_and_can_be_tried_again(live_site, browser, address):
    rest, total = megabytes(live_site)
    with browser.new_context(reduced_motion="reduce") as context:
        page, held = context.new_page(), []
        page.set_default_timeout(180_000)
        page.route("**/warp-grid.onnx", lambda route: held.append(route))
        page.goto(address)
        page.get_by_text(f"{rest:.1f} of {total:.1f} MB").wait_for()
        assert page.get_by_role("progressbar").evaluate("e => e.value") == pytest.approx(
            rest / total
        )
        held[0].fulfill(status=503)
        page.get_by_text("warp-grid.onnx did not load (the server answered 503)").wait_for()
        page.unroute_all()
        page.get_by_role("button", name="Try again").click()
        page.locator("#portrait").wait_for()
        assert (
            page.locator("#playground-progress, #playground-retry").filter(visible=True).count()
            == 0
        )


@pytest.mark.parametrize("name", ["manifest.json", "swaps.js", "warp-grid.onnx"])
def test_a_stalled_download_says_so_and_may_still_end(live_site, browser, address, name):
    with browser.new_context(reduced_motion="reduce") as context:
        page, held = context.new_page(), []
        page.set_default_timeout(180_000)
        page.route(f"**/{name}", lambda route: held.append(route))
        page.clock.install()
        page.goto(address, wait_until="commit")
        page.get_by_text("Loading the models").wait_for()
        assert "JavaScript" not in page.locator("article").first.inner_text()
        deadline = time.monotonic() + 180
        while not held:
            assert time.monotonic() < deadline, f"the page never asked for {name}"
            page.wait_for_timeout(50)
        if name.endswith(".onnx"):  # each of the other files would put the warning off
            page.get_by_text("{:.1f} of {:.1f} MB".format(*megabytes(live_site))).wait_for()
            page.wait_for_timeout(500)
        page.clock.fast_forward(10_000)
        page.get_by_text("The download has stalled").wait_for()
        expect(page.get_by_role("button", name="Try again")).to_be_visible()
        held[0].continue_()
        page.locator("#portrait").wait_for()
        expect(page.locator("#playground-status")).to_be_empty()
        expect(page.locator("#playground-retry")).to_be_hidden()


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [("file", "make serve"), ("scripts", "JavaScript"), ("download", "This is a recording")],
)
def test_a_recording_stands_in(site, browser, address, trouble, reason):
    with browser.new_context(java_script_enabled=trouble != "scripts") as context:
        page = context.new_page()
        page.route("**/*.wasm", lambda route: route.abort())
        page.goto((site / "html/book/playground.html").as_uri() if trouble == "file" else address)
        status = page.locator("#playground-status")
        if trouble == "download":
            expect(status).to_have_text(re.compile("could not start|built without"))
        assert reason in page.locator("article").first.inner_text()
        assert page.locator("#playground-recording").is_visible()
        assert page.locator("#player").is_hidden()


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for npm is a shell script")
@pytest.mark.parametrize(
    ("npm", "cause"),
    [
        (None, "Install Node.js"),
        ("echo no network >&2; exit 1", "no network"),
        ("echo other > onnxruntime-web-1.31.1.tgz", "checksum"),
    ],
)
def test_a_runtime_that_cannot_be_had_is_explained(tmp_path, monkeypatch, npm, cause):
    monkeypatch.setenv("MTCLIB_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    if npm:
        (tmp_path / "npm").write_text(f"#!/bin/sh\n{npm}\n")
        (tmp_path / "npm").chmod(0o755)
    with pytest.raises(runtime.MissingRuntimeError, match=cause):
        runtime.fetch(tmp_path)
    assert not list(tmp_path.rglob("*.tgz"))
