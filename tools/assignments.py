"""Make the students' copies of the assignments, and run the checks of a filled-in copy.

python tools/assignments.py release [NAME...]
python tools/assignments.py check NOTEBOOK
"""

import argparse
import copy
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbformat import NotebookNode

FOLDER = Path(__file__).parents[1] / "book/assignments"
NAMES = sorted(path.stem for path in FOLDER.glob("source/*/*.ipynb"))
SOLUTION = re.compile(r"^( *).*BEGIN SOLUTION.*\n(?:.*\n)*?.*END SOLUTION.*$", re.M)
BLANKS = {  # nbgrader's own
    "code": r"\1# YOUR CODE HERE\n\1raise NotImplementedError()",
    "markdown": "YOUR ANSWER HERE",
}


def source_of(name: str) -> Path:
    return FOLDER / "source" / name / f"{name}.ipynb"


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def stamped(notebook: NotebookNode) -> NotebookNode:
    """Without outputs, and with nbgrader's metadata: a point for each check and written answer."""
    notebook = copy.deepcopy(notebook)
    for i, cell in enumerate(notebook.cells):
        solution = "BEGIN SOLUTION" in cell.source
        graded = "check" in tags(cell) or (solution and cell.cell_type == "markdown")
        points = {"points": cell.metadata.get("nbgrader", {}).get("points", 1)} if graded else {}
        cell.id = f"cell-{i}"
        cell.metadata.pop("nbgrader", None)
        if solution or graded:
            flags = {"grade": graded, "solution": solution, "locked": not solution, "task": False}
            cell.metadata.nbgrader = flags | points | {"grade_id": cell.id, "schema_version": 3}
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    notebook.nbformat_minor = 5
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    return notebook


def student_copy(notebook: NotebookNode) -> NotebookNode:
    """With a blank in place of each solution."""
    notebook = stamped(notebook)
    for cell in notebook.cells:
        cell.source = SOLUTION.sub(BLANKS[cell.cell_type], cell.source)
        if re.search("(BEGIN|END) SOLUTION", cell.source):
            raise ValueError(f"{cell.id} has BEGIN SOLUTION or END SOLUTION without the other.")
    return notebook


def failures(notebook: NotebookNode) -> Iterator[str]:
    """Run the code up to the last check, without the experiments, and say what each error was."""
    cells = [c for c in notebook.cells if c.cell_type == "code" and "experiment" not in tags(c)]
    checks = [i for i, cell in enumerate(cells) if "check" in tags(cell)]
    if not checks:
        raise ValueError("This notebook has no cell tagged `check`. Is it an assignment?")
    scope = {"__name__": "__main__"}
    for i, cell in enumerate(cells[: checks[-1] + 1]):
        try:
            exec(re.sub(r"^[%!].*", "", cell.source, flags=re.M), scope)  # less Colab's %pip
        except Exception as error:
            where = f"Check {checks.index(i) + 1}" if i in checks else f"Code cell {i + 1}"
            blank = isinstance(error, NotImplementedError)
            message = "the answer is still blank." if blank else error
            yield f"{where}: {type(error).__name__}: {message}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("release").add_argument("names", nargs="*", default=NAMES)
    commands.add_parser("check").add_argument("notebook")
    args = parser.parse_args()
    try:
        if args.command == "check":
            found = list(failures(nbformat.read(args.notebook, 4)))
            print("\n".join(found) or "All checks pass.")
            sys.exit(bool(found))
        for name in args.names:
            notebook = stamped(nbformat.read(source_of(name), 4))
            nbformat.write(student_copy(notebook), FOLDER / f"{name}.ipynb")
            nbformat.write(notebook, source_of(name))
            print(f"Wrote book/assignments/{name}.ipynb")
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
