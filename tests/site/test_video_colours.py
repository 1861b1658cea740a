"""An MP4 of ours, as a browser shows it."""

import io

import numpy as np
import pytest
from PIL import Image

import mtclib
from benchmarks.site import served

COLOURS = np.uint8([[0, 200, 0], [200, 30, 30], [30, 70, 150], [224, 172, 140], [60, 60, 60]])
PAGE = """<body style="margin:0"><video src="a.mp4" muted autoplay loop width="640"></video>"""


@pytest.mark.parametrize(("width", "height"), [(640, 360), (1280, 720), (1920, 1080)])
def test_the_screen_shows_the_colours_that_were_written(tmp_path, browser, width, height):
    frames = np.tile(COLOURS.repeat(width // 5, 0), (3, height, 1, 1))
    mtclib.write_video(tmp_path / "a.mp4", frames)
    (tmp_path / "index.html").write_text(PAGE)
    with served(tmp_path) as address, browser.new_page() as page:
        page.goto(address)
        page.wait_for_function("document.querySelector('video').currentTime > 0")
        screen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)
    np.testing.assert_allclose(screen[100, 64:640:128], COLOURS, atol=4)
