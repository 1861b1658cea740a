"""Outputs in JupyterLab, where a notebook may be trusted or not."""

import os
import secrets
import socket
import subprocess
import sys
import time

import nbformat
import pytest

pytestmark = pytest.mark.slow
CELL = """import torch
from mtclib.book import slider, table
slider("width", {w: torch.zeros(1, 3, 40, w) for w in (100, 200)}, "A box.")
table({"<b>a|b</b> *c*.mp4": {"x": 1}})"""


@pytest.fixture
def lab(tmp_path):
    """Serves ``tmp_path``, and gives the address of a notebook there."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex()
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"),
        *(f"--IdentityProvider.token={token}", f"--LabApp.workspaces_dir={tmp_path}"),
        *("--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None"),
    ]
    own = os.environ | {"JUPYTER_DATA_DIR": str(tmp_path / "data")}  # where trust is recorded
    command = [sys.executable, "-m", "jupyterlab", *options]
    server = subprocess.Popen(command, cwd=tmp_path, env=own)
    try:
        for _ in range(240):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield lambda name: f"http://127.0.0.1:{port}/lab/tree/{name}?token={token}&reset"
    finally:
        server.terminate()
        server.wait()


def shown(page):
    images = page.locator(".mtc-slider img:visible")
    return images.evaluate_all("all => all.map(image => image.alt)")


def slide(page):
    control = page.locator(".mtc-slider input")
    control.click(position={"x": 200, "y": 8})
    assert shown(page) == ["A box. (width = 200)"]
    control.press("ArrowLeft")
    assert shown(page) == ["A box. (width = 100)"]
    assert not page.get_by_text("trust the notebook").is_visible()


def test_a_slider_works_when_run_when_reopened_and_when_untrusted(browser, lab, tmp_path):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "a.ipynb")
    page = browser.new_page()
    page.set_default_timeout(180_000)
    page.goto(lab("a.ipynb"))
    page.get_by_text("| Idle").wait_for()
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")
    slide(page)
    assert page.locator(".jp-OutputArea td").all_inner_texts() == ["<b>a|b</b> *c*.mp4", "1"]
    page.evaluate("jupyterapp.commands.execute('docmanager:save').then(() => {})")
    page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")

    page.goto(lab("a.ipynb"))
    slide(page)

    notebook = nbformat.read(tmp_path / "a.ipynb", 4)
    notebook.cells[0].source += "  # changed elsewhere, and so untrusted"
    nbformat.write(notebook, tmp_path / "b.ipynb")
    page.goto(lab("b.ipynb"))
    page.get_by_text("trust the notebook").wait_for()
    assert shown(page) == ["A box. (width = 100)"]
    page.get_by_text("width = 200").click()
    assert shown(page) == ["A box. (width = 100)", "A box. (width = 200)"]
