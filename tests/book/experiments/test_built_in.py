import shutil

from mtclib.book.experiments.catalogue import Experiment
from mtclib.book.experiments.execute import scored_clips, trained


def test_no_folder_replaces_an_experiments_data(videos, monkeypatch):
    monkeypatch.chdir(videos.parent)
    shutil.copytree(videos, "puppets")
    e = Experiment("puppets", {"size": 32, "validate_every": 0, "data.frames": 10}, 1)
    assert trained(e, videos.parent / "run", "cpu").history["data.name"] == "puppets"
    assert scored_clips(e).name == "puppets"
