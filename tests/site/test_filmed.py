"""Chapter 17's real faces, which the site's build draws and the repository does not hold."""

import nbformat
from PIL import Image

from benchmarks.site import ROOT
from mtclib.book.figures import portraits
from mtclib.data.download import public_file

CHAPTER = "book/17-making-a-photograph-talk"


def test_the_notebook_stores_no_real_face():
    notebook = nbformat.read(ROOT / f"{CHAPTER}.ipynb", 4)
    (cell,) = (c for c in notebook.cells if "filmed" in c.metadata.get("tags", ()))
    assert "FILMED = False" in cell.source and not cell.outputs
    assert any("PHOTO, DRIVER = portraits.samples(" in c.source for c in notebook.cells)


def test_the_site_draws_real_faces_with_their_credit_and_a_label(site):
    for name in portraits.CLIPS:
        public_file("grid-unseen", name)  # or the test is skipped
    page = (site / f"html/{CHAPTER}.html").read_text("utf-8")
    assert 'src="../_images/synthetic-talkers.webp"' in page and "built without" not in page
    figure = page.partition('<figure id="filmed"')[2].partition("</figure>")[0]
    assert "column is synthetic" in figure and "Cooke" in figure and "CC BY 4.0" in figure
    with Image.open(site / "html/_images/synthetic-talkers.webp") as picture:
        assert picture.n_frames > 50
        side = picture.width // 3
        darkest, lightest = (
            picture.convert("L").crop((2 * side + 4, 1, 2 * side + 74, 19)).getextrema()
        )
    assert darkest < 20 and lightest > 200  # white letters on black


def test_without_the_files_the_site_builds_and_says_so(published):
    page = (published / f"html/{CHAPTER}.html").read_text("utf-8")
    assert "built without the GRID videos" in page and "synthetic-talkers" not in page
