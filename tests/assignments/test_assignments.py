"""Each assignment's checks tell right from wrong. nbval runs its source, with the experiment."""

import tomllib
from pathlib import Path

import nbformat
import pytest

from tools.assignments import (
    FOLDER,
    NAMES,
    SOLUTION,
    failures,
    source_of,
    stamped,
    student_copy,
    tags,
)

each = pytest.mark.parametrize("name", NAMES)


def read(name):
    return nbformat.read(source_of(name), 4)


@each
def test_the_solution_passes_also_when_the_checks_are_run_again(name):
    notebook = read(name)
    notebook.cells += [cell for cell in notebook.cells if "check" in tags(cell)]
    assert list(failures(notebook)) == []


@each
def test_a_blank_answer_fails(name):
    assert "still blank" in next(failures(nbformat.read(FOLDER / f"{name}.ipynb", 4)))


def answers(kind):
    for name in NAMES:
        text = (Path(__file__).parent / "answers" / f"{name}.toml").read_text("utf-8")
        for title, answer in tomllib.loads(text)[kind].items():
            yield pytest.param(name, *answer, id=f"{name}: {title}")


def failures_with(name, ours, theirs):
    notebook = read(name)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    (cell,) = (cell for cell in code if SOLUTION.search(cell.source) and ours in cell.source)
    cell.source = cell.source.replace(ours, theirs)
    return failures(notebook)


@pytest.mark.parametrize(("name", "ours", "theirs", "told"), list(answers("wrong")))
def test_a_wrong_answer_is_told_what_is_wrong(name, ours, theirs, told):
    first = next(failures_with(name, ours, theirs), None)
    assert first and told in first
    assert "AssertionError" in first or told.endswith("Error")  # the answer itself crashes


@pytest.mark.parametrize(("name", "ours", "theirs"), list(answers("right")))
def test_another_right_answer_passes(name, ours, theirs):
    assert list(failures_with(name, ours, theirs)) == []


@each
def test_the_students_copy_is_fresh_and_listed(name):
    notebook, hint = read(name), f"run: python tools/assignments.py release {name}"
    assert notebook == stamped(notebook), hint
    assert nbformat.read(FOLDER / f"{name}.ipynb", 4) == student_copy(notebook), hint
    assert f"book/assignments/{name}\n" in (FOLDER.parents[1] / "_toc.yml").read_text("utf-8")


@each
def test_it_has_code_to_write_and_an_experiment_to_interpret(name):
    cells = read(name).cells
    assert {c.cell_type for c in cells if SOLUTION.search(c.source)} == {"code", "markdown"}
    assert any("experiment" in tags(cell) for cell in cells)
