"""The papers' camera data sets, from the reader's own copy in its official layout.

They are tested on generated trees in those layouts. The real files have not been run.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from mtclib.data.download import public_file, public_names
from mtclib.data.folder import Folder, by_suffix
from mtclib.data.labels import Labels

EXPRESSIONS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise")


class Corpus(Folder):
    """A published collection."""

    classifier_steps = 2000

    def match(self, pattern: str, example: str) -> Labels:
        """The videos whose path ends as ``pattern`` says, labelled by its named groups."""
        above = self.root.resolve().name  # the root itself may be the first folder of the pattern
        files = self.videos(by_suffix, frames_first=True)
        matches = ((file, re.search(f"(?:^|/){pattern}$", f"{above}/{file}")) for file in files)
        found = {file: match.groupdict() for file, match in matches if match}
        if not found:
            raise ValueError(f"{self.root} holds nothing like {example}.")
        self.leave_out(set(files) - found.keys(), f"not like {example}")
        return found

    def leave_out(self, files: Iterable[str], reason: str) -> None:
        """Add to ``left_out``."""
        self.left_out = {**dict.fromkeys(sorted(files), reason), **self.left_out}


class CKPlus(Corpus):
    """The Extended Cohn-Kanade set (Lucey et al., 2010): grey faces in six expressions.

    Sequences without an emotion file, and those of contempt, are left out.
    """

    name, crop, default_test_share = "ckplus", "grey-face", 0.2
    filmed_fps = Folder.fps
    CODES = (1, 3, 4, 5, 6, 7)
    LEAST = 16  # a shorter sequence holds its last frame, the peak of the expression

    def find(self) -> Labels:
        takes = self.match(r"(?P<identity>S\d{3})/\d{3}", "cohn-kanade-images/S005/001/")
        names, emotions = dict(zip(self.CODES, EXPRESSIONS, strict=True)), {}
        for path in self.root.rglob("S*_emotion.txt"):
            try:
                emotions[path.parts[-3:-1]] = names.get(int(float(path.read_text("utf-8"))))
            except ValueError as error:
                raise ValueError(f"{path} does not hold one number.") from error
        found = {
            file: row | {"expression": emotion}
            for file, row in takes.items()
            if (emotion := emotions.get(Path(file).parts[-2:]))
        }
        if not found:
            raise ValueError(f"{self.root} has no labels. Unpack Emotion_labels.zip into it too.")
        self.left_out = {f: why for f, why in self.left_out.items() if "_emotion.txt" not in f}
        self.leave_out(takes.keys() - found.keys(), "contempt, or no emotion file")
        return found

    def _pixels(self, clip: str) -> Tensor:
        pixels, least = super()._pixels(clip), min(self.LEAST, self.frames or self.LEAST)
        if len(pixels) >= least:
            return pixels
        return pixels[torch.arange(least).clamp(max=len(pixels) - 1)]


class MUG(Corpus):
    """The MUG faces (Aifanti et al., 2010), in the six expressions that are not neutral."""

    name, fps, crop, default_test_share = "mug", 19.0, "face", 0.2
    filmed_fps = fps

    def find(self) -> Labels:
        expression = f"(?P<expression>{'|'.join(EXPRESSIONS)})"
        pattern = rf"(?P<identity>\d{{3}})/(?:session\d+/)?{expression}/[^/]+(?<!end)"
        example = "subjects3/001/anger/take000/"
        takes = self.match(pattern + r"(?:/[^/]+\.avi)?", example)  # a take may lack its frames
        twice = {file for file in takes if file.endswith(".avi") and file[:-4] in takes}
        self.leave_out(twice, "beside frames")
        return {file: row for file, row in takes.items() if file not in twice}


class CremaD(Corpus):
    """CREMA-D (Cao et al., 2014): 91 filmed actors, who say twelve sentences in six emotions."""

    name, fps, crop, default_test_share = "crema-d", 15.0, "face", 0.2
    BROKEN = ("1076_MTI_NEU_XX", "1076_MTI_SAD_XX", "1064_TIE_SAD_XX", "1064_IEO_DIS_MD")

    def find(self) -> Labels:
        names = {name[:3].upper(): name for name in (*EXPRESSIONS[:5], "neutral")}
        pattern = rf"(?P<identity>\d{{4}})_[A-Z]{{3}}_(?P<expression>{'|'.join(names)})_\w+\.flv"
        takes = self.match(pattern, "VideoFlash/1001_DFA_ANG_XX.flv")
        broken = {file for file in takes if Path(file).stem in self.BROKEN}
        self.leave_out(broken, "broken, by its authors' list")
        takes = {file: row for file, row in takes.items() if file not in broken}
        small = (self.root / file for file in takes if (self.root / file).stat().st_size < 1000)
        if pointers := [path for path in small if path.read_bytes().startswith(b"version https")]:
            raise ValueError(
                f"{len(pointers)} files, such as {pointers[0]}, are Git LFS pointers and not "
                "videos. Install Git LFS, and run `git lfs pull` in the clone."
            )
        return {file: row | {"expression": names[row["expression"]]} for file, row in takes.items()}


class MHAD(Corpus):
    """The colour videos of UTD-MHAD (Chen et al., 2015): 8 people in 27 actions."""

    name, fps, crop, default_size = "mhad", 30.0, "mhad", 96
    filmed_fps, default_test_share = fps, 0.2

    def find(self) -> Labels:
        pattern = r"a(?P<action>\d+)_s(?P<identity>\d+)_t\d+_color\.avi"
        return self.match(pattern, "RGB/a1_s1_t1_color.avi")


class TaiChi(Corpus):
    """Tai-Chi-HD (Siarohin et al., 2019), in its own train and test splits. It has no actions.

    Its files state 10 frames a second, but hold every frame of videos that had 24 to 30.
    """

    name, fps, filmed_fps = "taichi", 25.0, 25.0

    def find(self) -> Labels:
        pattern = r"(?P<split>train|test)/(?P<identity>[^/#]+)#\d+#\d+\.mp4"
        return self.match(pattern, "train/VIDEO#000000#000100.mp4")


class Grid(Corpus):
    """Ten talkers of the GRID corpus (Cooke et al., 2006), who each say one sentence."""

    name, crop, origin = "grid", "face", "public"
    least_val = 1  # the book's figures are those of seven training talkers

    def locate(self, root: str | Path | None) -> Path:
        return [public_file(self.name, name, root) for name in public_names(self.name)][-1].parent

    def find(self) -> Labels:
        return {name: {"identity": Path(name).stem} for name in public_names("grid")}


class GridUnseen(Grid):
    """Eight sentences by three more talkers, for a final score. Every clip is a test clip."""

    name, test_only = "grid-unseen", True

    def find(self) -> Labels:
        return {name: {"identity": name.partition("_")[0]} for name in public_names(self.name)}

    def _split(self, by: str | None, val: float, test: float, fold: int) -> dict[str, str]:
        return dict.fromkeys(self.labels, "test")
