"""Data sets. A new one is a subclass of :class:`Clips` and a line in ``DATASETS``."""

import inspect
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mtclib.checks import BuiltIn, check_choice
from mtclib.data.clips import Clips
from mtclib.data.corpora import MHAD, MUG, CKPlus, CremaD, Grid, GridUnseen, TaiChi
from mtclib.data.download import own_copy
from mtclib.data.dsprites import CausalDSprites, MovingDSprites, SimpleDSprites
from mtclib.data.expressions import Expressions
from mtclib.data.faces import Faces, Talkers
from mtclib.data.factor_grids import MPI3D, Shapes3D
from mtclib.data.folder import Folder, is_run, scan
from mtclib.data.lpc import LPC
from mtclib.data.mnist import MovingMNIST
from mtclib.data.puppets import Puppets
from mtclib.data.sprites import Sprites
from mtclib.data.weizmann import Weizmann
from mtclib.video.decode import why_not_video

DATASETS: dict[str, type[Clips]] = {
    "puppets": Puppets,
    "expressions": Expressions,
    "s-dsprites": SimpleDSprites,
    "c-dsprites": CausalDSprites,
    "dsprites": MovingDSprites,
    "moving-mnist": MovingMNIST,
    "sprites": Sprites,
    "lpc": LPC,
    "weizmann": Weizmann,
    "grid": Grid,
    "grid-unseen": GridUnseen,
    "faces": Faces,
    "talkers": Talkers,
    "ckplus": CKPlus,
    "mug": MUG,
    "crema-d": CremaD,
    "mhad": MHAD,
    "taichi": TaiChi,
    "3dshapes": Shapes3D,
    "mpi3d": MPI3D,
}


def which(name: str | Path, options: Mapping[str, Any]) -> BuiltIn | Path:
    """Whether a name means a data set or a path. Where it could be either, a warning says which."""
    path, shared = Path(name), os.environ.get("MTCLIB_DATA")
    if name not in DATASETS:
        if not path.expanduser().exists():
            names = ", ".join(DATASETS)
            raise ValueError(f"{str(name)!r} is neither a folder nor one of: {names}.")
        return path
    # The data set's own files, and a run that was named after it, are no rivals.
    own = options.get("root") or (shared and Path(shared).expanduser().resolve() == Path.cwd())
    if isinstance(name, BuiltIn) or own or not path.is_dir() or is_run(path):
        return BuiltIn(name)
    if None in scan(path, why_not_video).values():
        warnings.warn(
            f"Using the videos in ./{name}, not the built-in data set. For that set, rename the "
            "folder or work in another.",
            stacklevel=1,
        )
        return path
    warnings.warn(f"Using the built-in {name}, because ./{name} holds no videos.", stacklevel=1)
    return BuiltIn(name)


def options_of(name: BuiltIn | Path) -> list[str]:
    """The options that :func:`dataset` takes for it."""
    if isinstance(name, Path):
        return [key for key in inspect.signature(Folder).parameters if key not in ("split", "root")]
    own = inspect.signature(kind := DATASETS[name]).parameters
    passes_on = any(option.kind is option.VAR_KEYWORD for option in own.values())
    options = {**(inspect.signature(kind.__mro__[1]).parameters if passes_on else {}), **own}
    return [k for k, option in options.items() if k != "split" and option.kind < option.VAR_KEYWORD]


def dataset(name: str | Path, split: str = "train", **options: Any) -> Clips:
    """Open a data set: a torch ``Dataset`` of :class:`Clip`.

    Args:
        name: A data set, such as ``puppets``, a folder of videos, or one long video. A folder
            that holds videos wins over a data set of its name, unless you give ``root``.
        split: ``train``, ``val`` or ``test``.
        options: ``size``, ``frames``, and the set's own, which the reference on data lists.

    Example:
        >>> dataset("puppets", split="test", frames=12)[0].video.shape
        torch.Size([12, 3, 64, 64])
    """
    name = which(name, options)
    if not isinstance(name, Path) and "root" not in options_of(name):
        options.pop("root", None)  # drawn, not read
    for key in options:
        check_choice(f"option of {name}", key, options_of(name))
    if isinstance(name, Path):
        return Folder(split, root=name, **options)
    return DATASETS[name](split=split, **options)


def needs(name: str) -> tuple[bool, str]:
    """Whether a data set can be had, and from where. It opens no file and no connection."""
    kind = DATASETS[name]
    if kind.origin == "drawn":
        return True, "drawn by mtclib"
    if kind.origin == "public":
        return True, "public files, from $MTCLIB_DATA or downloaded once"
    place = f"{name}/{kind.archive_name}".rstrip("/")
    try:
        return True, f"your own copy in {own_copy(place, None)}"
    except FileNotFoundError:
        return False, f"your own copy in $MTCLIB_DATA/{place}, which is not there"
