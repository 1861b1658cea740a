import json
import shutil

from mtclib import dataset
from mtclib.data.clips import SPLITS
from mtclib.data.description import summarise


def test_a_folder_is_counted_without_stopping_at_a_bad_file(videos):
    shutil.copy(videos / "0.mp4", videos / "3.mp4")
    (videos / "bad.mp4").write_text("cut")
    (videos / "notes.txt").write_text("Filmed in spring.")
    rows = "0,ana,train\n1,ben,test\n2,#N/A,test\n3,ana,train\nbad,ben,train\n"
    (videos / "labels.csv").write_text("file,person,split\n" + rows)
    found = json.loads(json.dumps(summarise([dataset(videos, s, fps=15) for s in SPLITS])))
    assert found["splits"] == {"train": 3, "val": 0, "test": 2}
    assert found["frames"] == {"train": 30, "val": 0, "test": 30}
    people = {"": {"test": 1}, "ana": {"train": 2}, "ben": {"train": 1, "test": 1}}
    assert found["labels"]["person"] == people and found["copies"] == [["0.mp4", "3.mp4"]]
    assert list(found["left_out"]) == ["notes.txt"]
    assert len(found["unusable"]) == 1 and "bad.mp4" in found["unusable"][0]


def test_a_drawn_set_has_labels_and_no_files():
    found = summarise([dataset("puppets", "val", frames=1, clips=5)])
    assert sum(counts["val"] for counts in found["labels"]["hat"].values()) == 5
    assert not any(found[key] for key in ("frames", "left_out", "unusable", "copies"))
