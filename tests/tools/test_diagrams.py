import re
from pathlib import Path

import pytest

from mtclib.book.figures.display import DIAGRAMS, diagram_file
from tools.diagrams import Canvas, draw, names

BOOK = Path(__file__).parents[2] / "book"
HINT = "Run `python -m tools.diagrams`."


@pytest.mark.parametrize("name", names())
def test_a_shipped_diagram_is_current_and_legible(name):
    canvas = draw(name)
    assert canvas.faults() == [] and canvas.alt
    current = diagram_file(name).read_text("utf-8") == canvas.svg()
    assert current, HINT


def test_every_shipped_diagram_has_its_source_and_is_shown():
    assert sorted(path.stem for path in DIAGRAMS.glob("*.svg")) == names(), HINT
    pages = "".join(path.read_text("utf-8") for path in [*BOOK.glob("*.ipynb"), BOOK / "index.md"])
    shown = set(re.findall(r'(?:diagram\((?:\\n",\s+"\s+)?\\"|diagrams/)([\w-]+)', pages))
    assert [name for name in names() if not name.startswith(tuple(shown))] == []


def test_faults_are_found():
    canvas = Canvas(100, 100, "")
    canvas.text(50, 50, "one $x_k$")
    assert canvas.faults() == []
    canvas.text(60, 55, "two", size=8)
    canvas.node(90, 10)
    assert canvas.faults() == [
        "'two' is too small",
        "'a shape at 90, 10' crosses the edge",
        "'two' overlaps 'one $x_k$'",
    ]
