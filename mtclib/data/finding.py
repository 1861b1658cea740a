"""Find the videos in a folder, and account for everything else in it."""

from collections.abc import Callable
from pathlib import Path

from mtclib.video.decode import frame_files

Found = dict[Path, str | None]  # for each path, why it is left out, or None for a video

HIDDEN, RUN = "hidden", "a run folder"
RUN_MARKS = (".lock", "checkpoint.safetensors")  # on Windows a lock goes when it is released
USUAL_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".gif", ".webp"),
}


def by_suffix(path: Path) -> str | None:
    """Why a file is no video, going by its name alone. None if it is one."""
    return None if path.suffix.lower() in USUAL_SUFFIXES else "not a usual suffix for a video"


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
