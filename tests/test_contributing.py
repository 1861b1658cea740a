"""The examples of CONTRIBUTING.md, followed in a copy of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_a_model_and_a_data_set_each_take_one_file_and_one_line(tmp_path):
    def python(*args):
        return subprocess.check_output([sys.executable, "-m", *args], cwd=tmp_path, text=True)

    shutil.copytree(ROOT / "mtclib", tmp_path / "mtclib")
    shutil.copy(ROOT / "tests/models/test_interface.py", tmp_path)
    guide = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    files = re.findall(r"Write `mtclib/(\w+)/(\w+)\.py`.*?```python\n(.*?)```", guide, re.S)
    page = (ROOT / "book/reference/own-model.md").read_text("utf-8")
    files.insert(0, ("models", "painter", re.findall(r"```python\n(.*?)```", page, re.S)[1]))
    for (part, name, source), table in zip(files, ("MODELS", "DATASETS"), strict=True):
        (tmp_path / f"mtclib/{part}/{name}.py").write_text(source)
        with (tmp_path / f"mtclib/{part}/__init__.py").open("a") as listing:
            listing.write(f"from mtclib.{part}.{name} import {name.title()}\n")
            listing.write(f"{table}['{name}'] = {name.title()}\n")
    with (tmp_path / "mtclib/evaluation/classifier.py").open("a") as file:
        file.write("OTHER_STEPS = 20\n")  # a poor judge will do

    assert "passed" in python("pytest", "test_interface.py", "-k", "painter")
    python("mtclib", "train", "painter", "bars", "-o", "run", "--steps", "5")
    scores = json.loads(python("mtclib", "evaluate", "run", "bars", "--json", "--pairs", "4"))
    assert {"accuracy/colour", "accuracy/way", "swap_skill"} <= scores.keys()
