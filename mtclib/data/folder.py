"""A folder of the reader's own videos. Chapter 14."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor

from mtclib.checks import check_choice, check_fps
from mtclib.data.cache import Decoded, digest, fingerprint
from mtclib.data.clips import Clip, Clips, random_window
from mtclib.data.download import own_copy
from mtclib.data.labels import Labels, column_name, plain, read_labels
from mtclib.data.splits import (
    LONG,
    check_fold,
    check_share,
    given_splits,
    known_splits,
    split_files,
    split_time,
)
from mtclib.video import DEFAULT_FPS
from mtclib.video.crop import CROPS
from mtclib.video.decode import MOVIES, duration, frame_rate, why_not_video
from mtclib.video.stills import ANIMATIONS, frame_files

Found = dict[Path, str | None]  # for each path, why it is left out, or None for a video

HIDDEN, RUN = "hidden", "a run folder"
RUN_MARKS = (".lock", "checkpoint.safetensors")  # on Windows a lock goes when it is released
TABLES = ("labels.csv", "labels.tsv")
CONTENT = ("person", "identity", "subject", "speaker", "actor", "character")
MOTION = ("action", "motion", "expression", "emotion", "gesture", "activity")
SWAP_FRAMES = 48


def by_suffix(path: Path) -> str | None:
    """Why a file is no video, going by its name alone. None if it is one."""
    usual = path.suffix.lower() in MOVIES | ANIMATIONS
    return None if usual else "not a usual suffix for a video"


def is_run(folder: Path) -> bool:
    """Whether it is a run folder, whose previews are no clips."""
    return any((folder / mark).exists() for mark in RUN_MARKS)


def scan(folder: Path, why_not: Callable[[Path], str | None], frames_first: bool = False) -> Found:
    """Every file at any depth. A subfolder of frames is one video, unless it also holds videos.

    Args:
        why_not: The reason to leave out a file, or None.
        frames_first: Take the frames, and not the videos, of a subfolder that holds both.
    """
    found = Found()
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            found[path] = HIDDEN
        elif not path.is_dir():
            found[path] = why_not(path) if path.exists() else "a broken link"
        elif path.is_symlink() and folder.resolve().is_relative_to(path.resolve()):
            found[path] = "a link to a folder above it"
        elif is_run(path):
            found[path] = RUN
        else:
            inside, frames = scan(path, why_not, frames_first), set(frame_files(path))
            videos = [video for video, reason in inside.items() if reason is None]
            if frames and not any(video.parent != path or not frames_first for video in videos):
                found[path] = None
                inside = {p: why or "beside frames" for p, why in inside.items() if p not in frames}
            found |= inside
    return found


def _names(text: str, separator: str) -> list[str]:
    return [column_name(name) for name in str(text).split(separator)]


class Folder(Clips):
    """One clip for each video, decoded once into the cache. The reference on data has the options.

    A clip's factors are its ``file``, and the class index of each label that it has.

    Attributes:
        labels: The labels of every clip, in whichever split, by its path below the root. A part of
            a long video is called ``PATH@BEGIN-END``, in seconds.
        splits: The split of every clip.
        fingerprints: What recognises every clip under another name.
        files: The clips of this split.
        left_out: For each file that is beside the clips and is not one, the reason.
    """

    name, fps, default_size = "folder", DEFAULT_FPS, 64
    from_files, default_test_share = True, 0.1
    origin, classifier_steps = "own", 500
    left_out: dict[str, str]
    filmed_fps: float | None = None  # the files' true rate, if their own clock is not trusted
    least_val = 2  # files or values in a validation split, because a swap needs two

    def __init__(
        self,
        split: str = "train",
        size: int | None = None,
        frames: int | None = None,
        root: str | Path | None = None,
        fps: float | None = None,
        crop: str | None = None,
        labels: str | Path | None = None,
        levels: str | None = None,
        content: str | None = None,
        motion: str | None = None,
        split_by: str | None = None,
        val_share: float = 0.1,
        test_share: float | None = None,
        fold: int = 0,
        filmed_fps: float | None = None,
    ) -> None:
        super().__init__(split, self.default_size if size is None else size, frames)
        self.fps, self.crop = self.fps if fps is None else fps, crop or self.crop
        test_share = self.default_test_share if test_share is None else test_share
        check_fps(self.fps)
        check_choice("crop", self.crop, CROPS)
        self.filmed_fps = self.filmed_fps if filmed_fps is None else filmed_fps or None
        if self.filmed_fps is not None:
            check_fps(self.filmed_fps)
        check_share("val_share", val_share)
        check_share("test_share", test_share)
        check_fold(fold)
        self.frames = frames
        self.options: dict[str, Any] = {"levels": levels, "content": content, "motion": motion}
        self.root, self.left_out = self.locate(root), {}
        if self.root.is_file():
            self.root, self.labels = self.root.parent, Labels({self.root.name: {}})
        else:
            self.labels, labels = dict(sorted(self.find().items())), labels or self._table()
        self._add_labels(labels, levels)
        self.classes = {
            name: tuple(sorted({row[name] for row in self.labels.values() if name in row}))
            for name in sorted({name for row in self.labels.values() for name in row})
        }
        self.content_factors = self._factors(content, CONTENT)  # type: ignore[misc]
        self.motion_factors = self._factors(motion, MOTION)  # type: ignore[misc]
        self.fingerprints = {file: self._fingerprint(file) for file in self.labels}
        self._parts: dict[str, tuple[str, range]] = {}  # each part's file and frames
        by = split_by and column_name(str(split_by))
        self.splits = self._split(by, val_share, test_share, fold)
        self.files = [file for file, part in self.splits.items() if part == self.split]
        self._decoded = self._decoder()

    def _decoder(self) -> Decoded:
        stop = None if self._parts else self.frames
        return Decoded(self.root, self.size, self.fps, self.filmed_fps, self.crop, stop)

    def locate(self, root: str | Path | None) -> Path:
        """The folder that holds the videos."""
        return own_copy(self.name, root)

    def find(self) -> Labels:
        """Every video's path below the root, with the labels that the layout gives it."""
        found = self.videos(why_not_video)
        if not found:
            others = f" It leaves out {self._left_out()}." if self._left_out() else ""
            raise ValueError(f"{self.root} holds no videos and no folders of frames.{others}")
        return {file: {} for file in found}

    def videos(
        self, why_not: Callable[[Path], str | None], frames_first: bool = False
    ) -> list[str]:
        """The paths below the root that :func:`scan` takes. The rest are left out."""
        scanned = scan(self.root, why_not, frames_first)
        found = {path.relative_to(self.root).as_posix(): why for path, why in scanned.items()}
        self.left_out = {file: why for file, why in found.items() if why}
        return [file for file, why in found.items() if not why]

    def _left_out(self) -> str:
        """Name the first few files that someone may have meant as clips."""
        expected = (HIDDEN, RUN)
        names = [f"{file} ({why})" for file, why in self.left_out.items() if why not in expected]
        more = f" and {len(names) - 10} more, which `mtclib inspect` lists" * (len(names) > 10)
        return ", ".join(names[:10]) + more

    def _table(self) -> Path | None:
        return next((p for p in sorted(self.root.iterdir()) if p.name.lower() in TABLES), None)

    def _add_labels(self, table: str | Path | None, levels: str | None) -> None:
        for file, row in self.labels.items() if levels else ():
            names, parts = _names(levels or "", "/"), file.split("/")
            if len(parts) < len(names):
                raise ValueError(f"{file} does not lie deep enough for levels={levels}.")
            parts[-1] = parts[-1] if (self.root / file).is_dir() else Path(file).stem
            row |= dict(zip(names, map(plain, parts), strict=False))
        if table:
            path = Path(str(table)).expanduser()
            for file, row in read_labels(path, list(self.labels)).items():
                self.labels[file] |= row
            self.left_out = {f: why for f, why in self.left_out.items() if self.root / f != path}

    def _factors(self, given: str | None, usual: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        names = _names(given, ",") if given else [name for name in usual if name in self.classes]
        for name in names:
            check_choice("label", name, self.classes or ["(this folder has no labels)"])
        return {name: self.classes[name] for name in names}

    def _fingerprint(self, file: str) -> str:
        try:
            return fingerprint(self.root / file)
        except OSError:  # check() reports it, with all the other unusable files
            return digest(file)

    def copies(self) -> list[list[str]]:
        """The groups of files, in whichever split, that have the same bytes."""
        same = defaultdict[str, list[str]](list)
        for file, mark in self.fingerprints.items():
            same[mark].append(file)
        return [files for files in same.values() if len(files) > 1]

    def _split(self, by: str | None, val: float, test: float, fold: int) -> dict[str, str]:
        """Each clip's split."""
        copies = self.copies()
        if by == "split" or (not by and "split" in self.classes):
            if fold:
                raise ValueError("The label split fixes one split, so it has no other folds.")
            return given_splits(self.labels, copies)
        lone = len(set(self.fingerprints.values())) == 1
        long = not by and lone and self._length(next(iter(self.labels))) >= LONG
        if not long and (by != "time" or by in self.classes):
            return split_files(self.labels, copies, by or "file", val, test, fold, self.least_val)
        return self._cut(val, test, fold)

    def _cut(self, val: float, test: float, fold: int) -> dict[str, str]:
        """Replace each long file by its parts, and give each clip's split."""
        cut = {"frames": self.frames, "val_share": val, "test_share": test, "fold": fold}
        self.options |= cut | {"split_by": "time"}  # so that evaluation cuts at the same places
        files, marks, splits = self.labels, self.fingerprints, {}
        self.labels, self.fingerprints = {}, {}
        for file, row in files.items():
            parts = split_time(self._length(file), self.frames, self.fps, val, test, fold)
            for frames, split in (parts or {range(0): "train"}).items():  # a short file stays whole
                at = f"@{frames.start / self.fps:.2f}-{frames.stop / self.fps:.2f}" * bool(frames)
                self.labels[file + at], self.fingerprints[file + at] = row, marks[file] + at
                splits[file + at] = split
                if frames:
                    self._parts[file + at] = file, frames
        return splits

    def _length(self, file: str) -> int:
        """A file's frames, without decoding them."""
        with suppress(ValueError, OSError):  # check() reports it
            seconds = duration(path := self.root / file, self.fps)
            if self.filmed_fps and path.is_file():
                seconds *= frame_rate(path) / self.filmed_fps
            return int(seconds * self.fps + 1e-6)
        return 0

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"files": digest([self.fingerprints[f] for f in self.files])}

    def provenance(self, trained: set[str]) -> dict[str, Any]:
        splits = {self.fingerprints[file]: split for file, split in self.splits.items()}
        trained = trained | {self.fingerprints[file] for file in self.files}
        trained |= {self.fingerprints[f] for f, split in self.splits.items() if split == "train"}
        options = {key: value for key, value in self.options.items() if value is not None}
        return {
            "data.splits": splits | dict.fromkeys(sorted(trained), "train"),
            "data.options": options,
        }

    def overlap(self, history: Mapping[str, Any]) -> int:
        met = known_splits(self.fingerprints, history.get("data.splits", {}))
        return sum(met[file] == "train" for file in self.files)

    def select(self, split: str | None, known: Mapping[str, str] | None = None) -> Self:
        """Another split, or every file for None.

        ``known`` gives the split of each fingerprint that a model has met, and replaces the
        folder's own. Any other file is new to that model, and so a test clip.
        """
        other = copy.copy(self)
        if known is not None:
            met = known_splits(self.fingerprints, known)
            other.splits = {file: part or "test" for file, part in met.items()}
        other.split = split or "all"
        other.files = [file for file, part in other.splits.items() if split in (part, None)]
        return other

    def keeping(self, splits: Mapping[str, str]) -> Self:
        """The same split of exactly these whole files, divided as ``splits`` says."""
        other = copy.copy(self)
        other.splits = {file: part for file, part in splits.items() if (self.root / file).exists()}
        other.labels = {file: self.labels.get(file, {}) for file in other.splits}
        other.fingerprints = {file: self._fingerprint(file) for file in other.splits}
        others = {self._parts.get(clip, (clip,))[0] for clip in self.labels} - splits.keys()
        other.left_out = {**self.left_out, **dict.fromkeys(sorted(others), "not in this run")}
        other.options = {key: self.options[key] for key in ("levels", "content", "motion")}
        other._parts = {}
        other._decoded = other._decoder()
        return other.select(None if self.split == "all" else self.split)

    def problems(self, least: int = 1) -> dict[str, str]:
        """Decode the files of every split, and say what is wrong with each unusable clip."""
        files = {clip: self._parts.get(clip, (clip,))[0] for clip in self.labels}
        failures, problems = self._decoded.failures(list(dict.fromkeys(files.values()))), {}
        for clip, file in files.items():
            if file in failures:
                problems[clip] = failures[file]
            elif (frames := len(self._pixels(clip))) < least:
                short = (
                    f"{self.root / file} has {frames} frames, but a training window needs {least}."
                )
                part = f"Each part of {short} Set data.frames to more."
                problems[clip] = part if clip in self._parts else short
        return problems

    def check(self, least: int = 1) -> None:
        if names := self._left_out():
            warnings.warn(f"Left out of {self.root}: {names}.", stacklevel=2)
        if problems := self.problems(least):
            head = f"{len(problems)} of {len(self.labels)} videos cannot be used:"
            raise ValueError("\n  ".join([head, *dict.fromkeys(problems.values())]))

    def _pixels(self, clip: str) -> Tensor:
        if clip not in self._parts:
            return self._decoded[clip]
        file, frames = self._parts[clip]
        return self._decoded[file][frames.start : frames.stop]

    def pixels(self, index: int) -> Tensor:
        """One clip as uint8 ``(T, 3, H, W)``, mapped from the cache and not read into memory."""
        return self._pixels(self.files[index])

    def factors(self, index: int) -> dict[str, Any]:
        """One clip's factors, without its frames."""
        file = self.files[index]
        classes = {name: self.classes[name].index(v) for name, v in self.labels[file].items()}
        return classes | {"file": file}

    def about(self, index: int) -> dict[str, str]:
        file = self.files[index]
        labels = {f"label_{name}": self.labels[file].get(name, "") for name in self.classes}
        return {"file": file, "split": self.split} | labels

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Clip:
        return Clip(self.pixels(index) / 255, self.factors(index))

    def excerpt(self, index: int, rng: np.random.RandomState) -> Clip:
        return Clip(random_window(self.pixels(index), SWAP_FRAMES, rng) / 255, self.factors(index))
