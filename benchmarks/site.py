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

from playwright.sync_api import Browser, sync_playwright

from benchmarks.timing import Result

ROOT = Path(__file__).parents[1]
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)

# Milliseconds from a slider's event to the end of the first screen refresh that shows its result.
REDRAW = """async (slider, value) => {
  const idle = new Promise((resolve) => {
    const done = () => slider.form.ariaBusy === "false" && resolve();
    new MutationObserver(done).observe(slider.form, { attributes: true });
  });
  const began = performance.now();
  slider.value = value;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  await idle;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - began;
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
def offline_browser() -> Iterator[Browser]:
    """Headless Chromium in which no name resolves, so it has no network beyond this machine."""
    if CHROMIUM is None:
        raise FileNotFoundError("Neither Chromium nor Chrome is on the PATH.")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        with playwright.chromium.launch(executable_path=CHROMIUM, args=[offline]) as browser:
            yield browser


def playground(device: str) -> dict[str, Result]:
    """Move a content slider and a motion slider 20 times each, while the swap plays."""
    table = {}
    with (
        TemporaryDirectory() as folder,
        served(build(Path(folder))) as address,
        offline_browser() as browser,
    ):
        page = browser.new_page()
        page.goto(f"{address}/html/book/playground.html")
        page.locator("#player").wait_for()
        for name in ("mtcvae", "shuffleflow"):
            page.select_option("[name=model]", f"{name}-puppets")
            times = [
                page.locator(f"[name={half}]").first.evaluate(REDRAW, step / 10)
                for half in ("content", "motion")
                for step in range(1, 21)
            ]
            table[name] = {"ms": statistics.median(times), "slowest_ms": max(times)}
    return table
