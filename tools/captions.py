"""Figures' numbers and captions: a command that numbers them, and a Sphinx extension.

python tools/captions.py NOTEBOOK...

A caption opens the markdown cell after its figure, as a quotation:

    > **Figure 3.7.** What to look for.

So it reads well wherever a notebook is opened, for any kind of output, and no run can change it.
A new figure may have any word for a number, as in "Figure 3.rings", also in the prose. The command
counts a chapter's captions in order, and corrects its prose. The site links the prose to them.
"""

import re
import sys
from pathlib import Path

import nbformat
from docutils import nodes
from sphinx.application import Sphinx

NUMBER = r"(?:\d+|A)\.\w+"  # the appendix is A
CAPTION = re.compile(rf"^> \*\*Figure ({NUMBER})\.\*\* \S", re.M)
MENTION = re.compile(rf"\b[Ff]igures?\s+{NUMBER}(?:(?:,|,? and| to| or)\s+{NUMBER})*")


def renumber(texts: list[str], chapter: str) -> list[str]:
    """A chapter's markdown cells, with its figures counted from 1."""
    old = [number for text in texts for number in CAPTION.findall(text)]
    if twice := sorted({number for number in old if old.count(number) > 1}):
        raise ValueError(f"More than one caption says Figure {twice[0]}.")

    def new(number: re.Match[str]) -> str:
        if number[0] not in old:
            raise ValueError(f"The prose names Figure {number[0]}, but no caption here does.")
        return f"{chapter}.{old.index(number[0]) + 1}"

    return [MENTION.sub(lambda mention: re.sub(NUMBER, new, mention[0]), text) for text in texts]


def chapter_of(path: Path) -> str:
    return path.name[:2].lstrip("0") if path.name[0].isdigit() else "A"


def link_figures(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Set each caption as one, and link each mention of a figure to it."""
    targets = {}
    for quotation in list(doctree.findall(nodes.block_quote)):
        if found := re.match(rf"Figure ({NUMBER})\. ", quotation.astext()):
            name = targets[f"Figure {found[1]}"] = nodes.make_id(found[0])
            caption = nodes.container("", *quotation.children, classes=["caption-of-figure"])
            figure = quotation.previous_sibling() or caption
            figure["ids"].append(name)
            quotation.replace_self(caption)
    for text in list(doctree.findall(nodes.Text)):
        parts = re.split(rf"(Figure {NUMBER})", text)
        if len(parts) > 1 and isinstance(text.parent, nodes.paragraph):
            linked = [
                nodes.reference("", part, refid=targets[part])
                if part in targets
                else nodes.Text(part)
                for part in parts
            ]
            text.parent.replace(text, linked)


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", link_figures)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        notebook = nbformat.read(path, 4)
        cells = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
        try:
            texts = renumber([cell.source for cell in cells], chapter_of(path))
        except ValueError as error:
            sys.exit(f"{path}: {error}")
        for cell, text in zip(cells, texts, strict=True):
            cell.source = text
        nbformat.write(notebook, path)
