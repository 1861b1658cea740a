"""Build the book, serve it, and time the playground in a browser. The tests use these too."""

import os
import shutil
import statistics
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

import mtclib
from benchmarks.timing import Result
from mtclib.video.write import to_pixels

ROOT = Path(__file__).parents[1]
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # Menus and spare processes for each new window, and gliding to each element, double a visit.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
    "--disable-smooth-scrolling",
)


# The frames a second that the page draws, in each of so many seconds. No frame is drawn twice.
RATES = """async (result, seconds) => {
  const rates = [], read = () => [Number(result.dataset.frames), performance.now() / 1000];
  for (let then = read(), now; rates.length < seconds; then = now) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    now = read();
    rates.push((now[0] - then[0]) / (now[1] - then[1]));
  }
  return rates;
}"""


def build(folder: Path, **environment: str) -> Path:
    """Build the book under ``folder``, and return its ``_build``."""
    command = [Path(sys.executable).with_name("jupyter-book"), "build", ROOT, "-W", "-q"]
    environment = os.environ | {"COLAB_BRANCH": ""} | environment
    subprocess.run([*command, "--path-output", folder], env=environment, check=True)
    return folder / "_build"


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args: object) -> None:
        pass


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """Serve a folder on this machine, and yield its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def offline_browser(*flags: str) -> Iterator[Browser]:
    """Headless Chromium in which no name resolves, so it has no network beyond this machine."""
    if CHROMIUM is None:
        raise FileNotFoundError("Neither Chromium nor Chrome is on the PATH.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS, *flags]) as browser,
    ):
        yield browser


def scene(index: int, shape: tuple[int, int], side: int, frames: int = 1) -> np.ndarray:
    """A blended face of ``side`` pixels, in the middle of frames of this height and width."""
    face = to_pixels(mtclib.dataset("faces", "val", size=side, frames=frames)[index].video)
    pads = [((length - side) // 2,) * 2 for length in shape]
    return np.pad(face, [(0, 0), *pads, (0, 0)], "edge")


def fake_camera(path: Path, frames: np.ndarray) -> list[str]:
    """Write frames as a ``.y4m``. Returns the flags that make them Chromium's camera, at 30 fps."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("rawvideo", 30)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
    return ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={path}"]


def frame_rate(address: str, seconds: int = 20) -> Result:
    """Drive a 720p photograph from a fake 640 x 480 camera, whose face is found and followed."""
    with TemporaryDirectory() as name:
        photo, film = Path(name, "photo.png"), scene(2, (480, 640), 256, 60)
        Image.fromarray(scene(0, (720, 1280), 384)[0]).save(photo)
        flags = fake_camera(Path(name, "camera.y4m"), np.concatenate([film, film[::-1]]))
        with offline_browser(*flags) as browser:
            page = browser.new_page(permissions=["camera"], reduced_motion="reduce")
            page.set_default_timeout(180_000)
            page.goto(address)
            page.locator("#portrait").wait_for()
            page.set_input_files("[name=photo-file]", photo)
            page.get_by_role("button", name="Turn the camera on").click()
            page.locator("[name=play]:text('Pause')").first.wait_for()
            rates = page.locator("[data-part=result]").evaluate(RATES, 2 + seconds)[2:]
    return {"per_second": statistics.mean(rates), "slowest_second": min(rates)}


def camera(device: str) -> dict[str, Result]:
    with TemporaryDirectory() as folder, served(build(Path(folder))) as address:
        return {"warp-grid": frame_rate(f"{address}/html/book/playground.html")}
