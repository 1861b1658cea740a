"""Where data is: under a given root, under ``$MTCLIB_DATA``, or downloaded once and checked."""

import os
from importlib.resources import files
from pathlib import Path

from mtclib.data.cache import cache_folder, writable

ORIGINS = {
    "grid": "https://raw.githubusercontent.com/rizkiarm/LipNet/"
    "bec592aa1e66378bc7ab33f6110f1c8a431b3b9a/evaluation/samples/GRID/",
    "grid-unseen": "https://raw.githubusercontent.com/dr-pato/audio-visual-speech-inpainting/"
    "ac327c58bcf2654a5f7f57c12236f30e05dde5c8/docs/files/",
    "headpose": "https://raw.githubusercontent.com/intel-iot-devkit/sample-videos/"
    "57978890822836f2b4743852f04f62fc511757e4/",
    "london": "https://raw.githubusercontent.com/debruine/webmorphR.stim/"
    "fa8b78fda2d659bb74ce62fcd99c4407551d2a77/inst/neutral_front/",
    "lpc/sprites": "https://raw.githubusercontent.com/YingzhenLi/Sprites/"
    "3ce4048c5227802bd8f1888e293fd3afdba91c0c/",
    "lpc/universal": "https://raw.githubusercontent.com/jrconway3/Universal-LPC-spritesheet/"
    "2668274d5a96c91584172f2d299b90f0a8c0caac/",
    "mnist": "https://raw.githubusercontent.com/fgnt/mnist/"
    "ae608a02b796c9ee908c082585a5f006fe05258e/",
    "weizmann": "https://raw.githubusercontent.com/sergeytulyakov/mocogan/"
    "937a99de73a3385fe0c0d1cde65dfa8a2c4177ec/",
}
REMOTE_NAMES = {  # where they differ from ours
    "london_info.csv": "../../data-raw/london_info.csv",
    "s30_bwwy5n.mpg": "1600ms/m1_s30_bwwy5n/video.mpg",
    "s30_pbbm3n.mpg": "800ms/m1_s30_pbbm3n/video.mpg",
    "s30_pgbb4s.mpg": "1600ms/m2_s30_pgbb4s/video.mpg",
    "s30_pgbb5p.mpg": "800ms/m2_s30_pgbb5p/video.mpg",
    "s33_bwwy3s.mpg": "800ms/f1_s33_bwwy3s/video.mpg",
    "s33_lbaa7a.mpg": "800ms/f2_s33_lbaa7a/video.mpg",
    "s33_lwbi5s.mpg": "1600ms/f2_s33_lwbi5s/video.mpg",
    "s34_lbwh5n.mpg": "1600ms/f1_s34_lbwh5n/video.mpg",
}


class MissingDataError(FileNotFoundError):
    """A public file is not on this machine and could not be downloaded."""


def own_copy(name: str, root: str | Path | None) -> Path:
    """The reader's copy of a data set that cannot be downloaded."""
    local = os.environ.get("MTCLIB_DATA")
    path = Path(root or f"{local}/{name}").expanduser()
    if root and not path.exists():
        raise FileNotFoundError(f"{root} does not exist.")
    if not root and not (local and path.exists()):
        raise FileNotFoundError(
            f"mtclib cannot download {name}. Give your own copy as root (--set data.root=PATH), "
            f"or put it in $MTCLIB_DATA/{name}."
        )
    return path


DRAWN = ("puppets", "faces", "dsprites", "s-dsprites", "c-dsprites")  # these need no files
ARCHIVES = {"3dshapes": "3dshapes.h5", "mpi3d": "mpi3d_real.npz"}  # these are one file


def _checksums() -> dict[str, str]:
    lines = files("mtclib.data").joinpath("checksums.txt").read_text("utf-8").splitlines()
    return dict(line.split() for line in lines)


def public_names(collection: str) -> list[str]:
    """The files of a public collection."""
    prefix = f"{collection}/"
    return [name.removeprefix(prefix) for name in _checksums() if name.startswith(prefix)]


def public_file(collection: str, name: str, root: str | Path | None = None) -> Path:
    """Find ``collection/name`` under ``root`` if given, else ``$MTCLIB_DATA`` or the cache."""
    local = root or os.environ.get("MTCLIB_DATA")
    if local and (path := Path(local).expanduser() / collection / name).is_file():
        return path
    if root:
        raise MissingDataError(f"{path} does not exist. Leave out root to download it.")

    import pooch

    checksum = _checksums()[f"{collection}/{name}"]
    url, target = (
        ORIGINS[collection] + REMOTE_NAMES.get(name, name),
        cache_folder() / collection / name,
    )
    if not target.exists():
        writable(target.parent)
    try:
        return Path(pooch.retrieve(url, checksum, target.name, target.parent))
    except OSError as error:
        raise MissingDataError(
            f"Could not download {url} ({type(error).__name__}). Connect to the internet, or set "
            f"MTCLIB_DATA to a folder that holds {collection}/{name}."
        ) from error
