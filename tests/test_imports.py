"""Imports point one way. A class that the table of models names in a string is not an import."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import mtclib

ROOT = Path(mtclib.__file__).parent
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"book"},
    {"trainer"},
    {"evaluation"},
    {"runs"},
    {"data"},  # the talking faces move as a warp does
    {"portrait"},
    {"video"},
    {"files", "text"},
    {"models"},
    {"model"},
    {"nn", "metrics"},
    {"checks"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
REACH_BACK = {"mtclib.model": ("prepare", "save")}  # the only functions that may import upwards


def walk(node, exempt):
    for child in ast.iter_child_nodes(node):
        never_run = isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"
        if not (never_run or (isinstance(child, ast.FunctionDef) and child.name in exempt)):
            yield child
            yield from walk(child, exempt)


def imported(path, exempt):
    """The package's modules that a file imports, at its top or inside a function."""
    for node in walk(ast.parse(path.read_text("utf-8")), exempt):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from {name if name in FILES else node.module for name in names} & FILES.keys()


FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"  # it only names the public interface
}
GRAPH = {name: set(imported(path, REACH_BACK.get(name, ()))) for name, path in FILES.items()}


def others(part):
    own = (GRAPH[name] for name in GRAPH if name.split(".")[1] == part)
    return {name.split(".")[1] for names in own for name in names} - {part}


@pytest.mark.parametrize("part", sorted({name.split(".")[1] for name in FILES}))
def test_a_part_imports_only_from_lower_layers(part):
    assert {other for other in others(part) if DEPTH[other] <= DEPTH[part]} == set()


@pytest.mark.parametrize("part", ["mtclib.metrics", "mtclib.book.toys"])
def test_the_mathematics_stands_alone(part):
    data = "mtclib.book.toys.discs"  # these have no answer
    own = [name for name in GRAPH if name.startswith(part) and name != data]
    used = {other for name in own for other in GRAPH[name]}
    assert {other for other in used if not other.startswith(part)} == set()


def test_no_modules_import_each_other():
    assert set(TopologicalSorter(GRAPH).static_order()) == set(FILES)  # it raises on a cycle
