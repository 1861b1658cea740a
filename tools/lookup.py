"""A Sphinx extension: make search, and the index, lead to the place that explains a name.

Sphinx ranks an index entry above any other match. So each name in the glossary gets an entry on the
page that the glossary links to, and each command and flag gets one on the command line's page.
Each setting gets one at its row of a table.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms import SphinxTransform

ROOT = Path(__file__).parents[1]
GLOSSARY, COMMANDS = "book/reference/glossary", "book/reference/command-line"
DATA = "book/reference/data"
# What people search for that is no term of the field: the page, a phrase on it, and the words.
TOPICS = [
    (DATA, "Licences", ["licence", "license", "licences", "licenses"]),
    ("book/reference/install", "Install", ["install", "installation", "pip install", "CUDA"]),
    (COMMANDS, "torchrun", ["torchrun", "multi-GPU", "multi GPU", "several GPUs", "DDP"]),
    ("book/teaching", "Teaching", ["teaching", "syllabus", "course", "nbgrader"]),
]


class Term(NamedTuple):
    names: list[str]  # the entry's heading, then the other names that it gives after "Also:"
    page: str  # where its last link leads, as Sphinx names pages


def glossary() -> Iterator[Term]:
    path = ROOT / f"{GLOSSARY}.md"
    for entry in path.read_text("utf-8").split("\n## ")[1:]:
        heading, _, text = entry.partition("\n")
        others = re.findall(r"\*([^*]+)\*", " ".join(text.split()).partition("Also:")[2])
        link = re.findall(r"\]\(([^#)]+)", text)[-1]
        page = (path.parent / link).resolve().relative_to(ROOT).with_suffix("")
        yield Term([heading, *others], page.as_posix())


def explanation(document: nodes.document, names: list[str]) -> nodes.Element:
    """Where a name is first in bold; failing that, first in a heading, or in a paragraph."""
    pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})s?(?!\w)", re.I)
    searches = [(kind, pattern.fullmatch) for kind in (nodes.strong, nodes.title)]
    searches += [(kind, pattern.search) for kind in (nodes.strong, nodes.title, nodes.paragraph)]
    for kind, matches in searches:
        for node in document.findall(kind):
            if matches(" ".join(node.astext().split())):
                return node if kind is nodes.paragraph else node.parent
    return next(document.findall(nodes.section))


def commands(document: nodes.document) -> Iterator[tuple[list[str], nodes.Element]]:
    """Each command of the page's synopsis and each flag, with the place that describes it."""
    synopsis = next(document.findall(nodes.literal_block)).astext()
    for command in re.findall(r"^mtclib (\w+)", synopsis, re.M):
        sections = (s for s in document.findall(nodes.section) if s[0].astext() == command)
        names = [command, f"mtclib {command}"]
        yield names, next(sections, None) or explanation(document, names[1:])
    for flag in sorted(set(re.findall(r"--[a-z-]+", synopsis))):
        yield [flag], explanation(document, [flag])


def settings(document: nodes.document) -> Iterator[tuple[list[str], nodes.Element]]:
    """The names in the first column of each table of settings or options, with their row.

    One that is also a term, as ``chunk`` is, gets an equals sign, which ranks it below the term.
    """
    terms = {name.lower() for term in glossary() for name in term.names}
    for table in document.findall(nodes.table):
        heading, *rows = table.findall(nodes.row)
        if heading.astext().startswith(("Setting", "Option")):
            for row in rows:
                if names := [name.astext() for name in row[0].findall(nodes.literal)]:
                    yield [f"{name}=" if name in terms else name for name in names], row


class AddEntries(SphinxTransform):
    default_priority = 800  # before Sphinx collects the index

    def apply(self) -> None:
        page, document = self.env.docname, self.document
        places = [(t.names, explanation(document, t.names)) for t in glossary() if t.page == page]
        places += [(names, explanation(document, [h])) for p, h, names in TOPICS if p == page]
        if page == COMMANDS:
            places += commands(document)
        if page in (COMMANDS, DATA):
            places += settings(document)
        taken = set()
        for names, place in places:
            if not place["ids"]:
                anchor = f"term-{nodes.make_id(names[0])}"
                place["ids"].append(f"{anchor}-{len(taken)}" if anchor in taken else anchor)
                taken.add(place["ids"][0])
            entries = [("single", name, place["ids"][0], "main", None) for name in names]
            document += addnodes.index(entries=entries)
        if places:
            self.env.note_dependency(str(ROOT / f"{GLOSSARY}.md"))


def setup(app: Sphinx) -> None:
    app.add_transform(AddEntries)
