"""Adding a model and a data set as CONTRIBUTING.md says, in a copy of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def example(page, heading):
    text = (ROOT / f"book/reference/{page}.md").read_text("utf-8")
    return re.search(rf"## {heading}\n.*?```python\n(.*?)```", text, re.S)[1]


@pytest.mark.slow
def test_a_model_and_a_data_set_each_take_one_file_and_one_line(tmp_path):
    def python(*args):
        return subprocess.check_output([sys.executable, "-m", *args], cwd=tmp_path, text=True)

    shutil.copytree(ROOT / "mtclib", tmp_path / "mtclib")
    shutil.copy(ROOT / "tests/models/test_interface.py", tmp_path)
    painter, bars = (
        example("own-model", "Write a whole model"),
        example("data", "A data set in code"),
    )
    (tmp_path / "mtclib/models/painter.py").write_text(painter)
    (tmp_path / "mtclib/data/bars.py").write_text(bars)
    with (tmp_path / "mtclib/models/__init__.py").open("a") as listing:
        listing.write("MODELS['painter'] = 'mtclib.models.painter:Painter'\n")
    with (tmp_path / "mtclib/data/__init__.py").open("a") as listing:
        listing.write("from mtclib.data.bars import Bars\nDATASETS['bars'] = Bars\n")
    with (tmp_path / "mtclib/data/clips.py").open("a") as file:
        file.write("Clips.classifier_steps = 20\n")  # a poor one will do

    assert "passed" in python("pytest", "test_interface.py", "-k", "painter")
    python("mtclib", "train", "painter", "bars", "-o", "run", "--steps", "5")
    scores = json.loads(python("mtclib", "evaluate", "run", "bars", "--json", "--pairs", "4"))
    assert {"accuracy/colour", "accuracy/way", "swap_skill"} <= scores.keys()
