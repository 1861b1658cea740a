"""What every chapter has, read from its source. nbval runs it."""

import re
import textwrap
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tools.captions import CAPTION, chapter_of, renumber
from tools.lookup import glossary

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("book/*.ipynb"))
CHAPTERS = [path for path in NOTEBOOKS if not path.name.startswith(("18", "appendix"))]
SEED = re.compile(r"^SEED = 0\b", re.M)
TERMS = {term.names[0]: term for term in glossary()}


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def cells(path, kind=None):
    return [cell for cell in nbformat.read(path, 4).cells if kind in (None, cell.cell_type)]


def text(path, kind):
    return "\n".join(cell.source for cell in cells(path, kind))


def lessons(path):
    return [i for i, cell in enumerate(cells(path)) if "lesson" in cell.metadata.get("tags", ())]


@each(NOTEBOOKS)
def test_it_is_listed(path):
    assert f"book/{path.stem}\n" in (ROOT / "_toc.yml").read_text("utf-8")
    assert f"({path.name})" in (ROOT / "book/index.md").read_text("utf-8")


@each(NOTEBOOKS)
def test_its_figures_are_numbered_in_order_and_its_mentions_lead_to_them(path):
    texts = [cell.source for cell in cells(path, "markdown")]
    assert renumber(texts, chapter_of(path)) == texts, f"Run: python tools/captions.py {path}"


@each(NOTEBOOKS)
def test_each_figure_has_its_caption_and_each_caption_its_figure(path):
    numbered = bool(CAPTION.search(text(path, "markdown")))  # a page numbers all figures, or none
    for cell, after in pairwise(cells(path)):
        shown = (output.get("data", {}).get("text/html", "") for output in cell.get("outputs", ()))
        pictured = any("<img" in html for html in shown)
        captioned = bool(CAPTION.match(after.source))
        assert captioned == (pictured and numbered), f"after:\n{cell.source}"


@each(CHAPTERS)
def test_its_exercises_have_folded_solutions_that_run(path):
    found = cells(path)
    found = found[next(i for i, cell in enumerate(found) if "## Exercises" in cell.source) :]
    prose = "\n".join(cell.source for cell in found if cell.cell_type == "markdown")
    numbers = re.findall(r"^\*\*(\d+)\. ", prose, re.M)
    assert numbers == [str(k + 1) for k in range(prose.count("<summary>Solution</summary>"))]

    for cell in (cell for cell in found if cell.cell_type == "code"):
        assert "assert" in cell.source and not cell.outputs
        assert "hide-cell" in cell.metadata.tags and "nbval-skip" not in cell.metadata.tags
        assert cell.metadata.jupyter.source_hidden and cell.metadata.cellView == "form"
    for quoted in re.findall(r"```(?:python)?\n(.*?)```", prose, re.S):
        quoted = textwrap.dedent(quoted).strip()
        runs = quoted in text(path, "code") or quoted.startswith(("mtclib ", "python ", "torchrun"))
        assert runs, f"nbval runs only cells, and none holds:\n{quoted}"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@each([path for path in NOTEBOOKS if lessons(path)])
def test_its_lesson_holds_under_five_seeds(path, seed, tmp_path):
    notebook = nbformat.read(path, 4)
    del notebook.cells[lessons(path)[-1] + 1 :]
    (cell,) = (c for c in notebook.cells if c.cell_type == "code" and SEED.search(c.source))
    cell.source = SEED.sub(f"SEED = {seed}", cell.source)
    NotebookClient(notebook).execute(cwd=tmp_path)


@pytest.mark.parametrize("name", TERMS)
def test_the_glossary_links_to_a_chapter_that_uses_the_term(name):
    names, page = TERMS[name]
    prose = " ".join(text(ROOT / f"{page}.ipynb", "markdown").lower().split())
    assert any(other.lower() in prose for other in names)
