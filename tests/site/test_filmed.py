"""Chapter 17's real faces, which the site's build draws and the repository does not hold."""

import nbformat
import pytest
from PIL import Image

from benchmarks.site import ROOT, served
from mtclib.book.figures import portraits
from mtclib.data.download import public_file
from tools.preview import build_alone

CHAPTER = "book/17-making-a-photograph-talk.ipynb"


@pytest.fixture
def notebook():
    return nbformat.read(ROOT / CHAPTER, 4)


def built(notebook, folder):
    """The page of the chapter's title and its ``filmed`` cell."""
    notebook.cells[1:] = [c for c in notebook.cells if "filmed" in c.metadata.get("tags", ())]
    (page,) = build_alone({CHAPTER: nbformat.writes(notebook)}, folder)
    return (folder / page).read_text("utf-8")


def test_the_notebook_stores_no_real_face(notebook):
    (cell,) = (c for c in notebook.cells if "filmed" in c.metadata.get("tags", ()))
    assert "FILMED = False" in cell.source and not cell.outputs
    assert any("PHOTO, DRIVER = portraits.samples(" in c.source for c in notebook.cells)


def test_the_site_draws_real_faces_with_their_credit_and_a_label(notebook, tmp_path):
    for name in portraits.CLIPS:
        public_file("grid-unseen", name)  # or the test is skipped
    page = built(notebook, tmp_path)
    assert 'src="../_images/synthetic-talkers.webp"' in page and "built without" not in page
    assert "column is synthetic" in page and "Cooke" in page and "CC BY 4.0" in page
    with Image.open(tmp_path / "_build/html/_images/synthetic-talkers.webp") as picture:
        assert picture.n_frames > 50
        side = picture.width // 3
        darkest, lightest = (
            picture.convert("L").crop((2 * side + 4, 1, 2 * side + 74, 19)).getextrema()
        )
    assert darkest < 20 and lightest > 200  # white letters on black


def test_without_the_files_the_site_builds_and_says_so(notebook, tmp_path, monkeypatch):
    with served(tmp_path) as refusing:  # as a proxy, it lets no download through
        empty = {"MTCLIB_DATA": "", "MTCLIB_CACHE": tmp_path / "cache", "no_proxy": ""}
        for name, value in (empty | {"https_proxy": refusing}).items():
            monkeypatch.setenv(name, str(value))
            monkeypatch.setenv(name.upper(), str(value))
        page = built(notebook, tmp_path)
    assert "built without the GRID videos" in page and "synthetic-talkers" not in page
