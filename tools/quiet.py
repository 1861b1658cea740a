"""A Sphinx extension: take out what logs errors, or distracts or misleads a reader."""

import re
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx


def drop_thebe(app: Sphinx) -> None:
    """Thebe is loaded even when it is switched off, and declares ``THEBE_JS_URL`` twice."""
    for listeners in app.events.listeners.values():
        listeners[:] = [each for each in listeners if each.handler.__module__ != "sphinx_thebe"]


def drop_font_preloads(app: Sphinx, failure: Exception | None) -> None:
    """A page that is opened as a file may not preload fonts. Its style sheet loads them anyway."""
    for page in Path(app.outdir).rglob("*.html"):
        html = page.read_text("utf-8")
        page.write_text(re.sub(r'<link rel="preload" as="font"[^>]*>', "", html), "utf-8")


def drop_diagram_calls(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """A cell that only names a diagram shows just the diagram."""
    for part in list(doctree.findall(nodes.container)):
        if "cell_input" in part["classes"] and re.fullmatch(r"diagram\(.*\)\s*", part.astext()):
            part.parent.remove(part)


def label_solutions(app: Sphinx, doctree: nodes.document) -> None:
    """A cell that is folded whole is a solution. Other folded code keeps the usual label."""
    for cell in doctree.findall(nodes.container):
        if "tag_hide-cell" in cell["classes"]:
            cell["prompt_show"] = "Check the solution in code"


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", label_solutions)
    app.connect("doctree-resolved", drop_diagram_calls)
    app.connect("builder-inited", drop_thebe)
    app.connect("build-finished", drop_font_preloads)
